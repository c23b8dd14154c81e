// Each parser that conta has of its own, with valid inputs to start from.
import assert from "node:assert/strict";
import { ContaError, DataError, ignoring } from "../../lib/base/errors.ts";
import { Findings } from "../../lib/base/findings.ts";
import { decodeText } from "../../lib/disk/read.ts";
import { parseMultistatus } from "../../lib/backends/dav_listing.ts";
import {
  catalogueOf,
  type Entry,
  formatBlock,
  headSizeOf,
  parseBlock,
  parseHead,
} from "../../lib/formats/bundles/catalogue.ts";
import {
  formatList,
  formatMarker,
  parseList,
  parseMarker,
} from "../../lib/formats/bundles/documents.ts";
import { decodePiece, type Piece } from "../../lib/formats/bundles/piece.ts";
import { formatRecipe, parseRecipe } from "../../lib/formats/bundles/recipe.ts";
import { Index, parseMeta } from "../../lib/formats/index/published.ts";
import { formatShard, parseShard } from "../../lib/formats/index/sources.ts";
import { decodeObject } from "../../lib/formats/objects/decode.ts";
import { formatEnvelope } from "../../lib/formats/objects/envelope.ts";
import { readTar, writeTar } from "../../lib/formats/objects/tar.ts";
import { digestTree } from "../../lib/formats/objects/tree.ts";
import { localMember, readDirectory, ZipWriter } from "../../lib/formats/packs/format/zip.ts";
import { resolveReference } from "../../lib/net/location.ts";
import { parseNetrc } from "../../lib/net/netrc.ts";
import { parseSections } from "../../lib/net/s3/profiles.ts";
import { parseRegistry } from "../../lib/project/import/pooch.ts";
import { PinDocument } from "../../lib/project/pins/document.ts";
import { parsePins } from "../../lib/project/pins/list.ts";
import { LIST_KEYS } from "../../lib/project/pins/settings.ts";
import { withList } from "../../lib/project/pins/settings_edit.ts";
import { parsePage } from "../../lib/backends/s3_listing.ts";
import { type ByteStream, collect } from "../../lib/streams/bytes.ts";
import { ZSTD } from "../../lib/streams/codecs.ts";
import { zstdPiece } from "../../lib/streams/zstd_pieces.ts";
import { sha256 } from "../support/blobs.ts";

export interface Target {
  seeds(): Uint8Array[] | Promise<Uint8Array[]>;
  parse(input: Buffer<ArrayBuffer>): unknown;
}

const [SHA1, SHA256] = ["ab".repeat(20), "cd".repeat(32)];
const texts = (...seeds: string[]) => (): Uint8Array[] => seeds.map((seed) => Buffer.from(seed));
const streamOf = (input: Uint8Array): ByteStream => ReadableStream.from([new Uint8Array(input)]);

const LIST =
  `# top\n\n#url https://h.test/a\n${SHA256}  a b\r\n\\object:${SHA256} *c\\nd\nSHA2-256(e/f)= ${SHA256}\n`;
const RECORD =
  `{"sha1": "${SHA1}", "sha256": "${SHA256}", "description": "x 10", "first_indexed_at": "2026-01-01T00:00:00Z"`;

const BUNDLE = { name: SHA256, size: 5000 };
const PIECE: Piece = {
  hash: SHA256,
  size: 100,
  encoding: "zstd",
  bundle: BUNDLE,
  start: 10,
  end: 60,
};
const ENTRIES: Entry[] = [
  { hash: SHA256, kind: "file", size: 100, piece: PIECE, needs: [] },
  { hash: "ef".repeat(32), kind: "folder", size: 9000, piece: PIECE, needs: [BUNDLE] },
];

function sampleTar(): Promise<Buffer> {
  return collect(writeTar([
    { kind: "directory", path: "folder" },
    {
      kind: "file",
      path: `folder/${"n".repeat(120)}`,
      executable: true,
      size: 3,
      content: streamOf(Buffer.from("abc")),
    },
    { kind: "symlink", path: "link", target: "t".repeat(110) },
  ]));
}

/** Without this, nearly every change to a header would be refused for its checksum alone. */
function withChecksums(tar: Buffer): Buffer {
  for (let at = 0; at + 512 <= tar.length; at += 512) {
    const block = tar.subarray(at, at + 512);
    if (block.toString("latin1", 257, 262) !== "ustar") continue;
    const sum = block.fill(" ", 148, 156).reduce((total, byte) => total + byte, 0);
    block.write(`${sum.toString(8).padStart(6, "0")}\0 `, 148);
  }
  return tar;
}

export const TARGETS: Record<string, Target> = {
  pins: {
    seeds: texts(
      LIST,
      `[{"description": "a", "hash": "conta:${SHA1}"}]`,
      `-----BEGIN PGP SIGNED MESSAGE-----\nHash: x\n\n${LIST}-----BEGIN PGP SIGNATURE-----\n-----END PGP SIGNATURE-----\n`,
    ),
    parse(input) {
      const text = decodeText(input, "list");
      parsePins(text, "list");
      const formatted = PinDocument.parse(text).format();
      // What conta writes it must read, so a refusal here is a fault too.
      assert.doesNotThrow(() => PinDocument.parse(formatted), ContaError);
    },
  },
  index: {
    seeds: texts(
      `{"shards": {"s": {"url": "https://h.test/{sha1}"}, "t": {"url": "../{sha1}"}}, "entries": [${RECORD}, ` +
        `"shards": [{"id": "s", "size": {"raw": 9, "gz": 3}}, {"id": "t"}]}]}`,
      `[\n${RECORD}, "size": {"raw": 9, "gz": 3}, "more": [1.5e3, null]}\n]`,
      `{"format": 1, "index": {"location": "generated/index.json", "sha256": "${SHA256}"}}`,
    ),
    parse(input) {
      formatShard(parseShard(input.toString(), "shard", new Findings()));
      ignoring(
        ContaError,
        () => resolveReference(parseMeta(input).location, new URL("https://h.test/")),
      );
      const index = new Index(input, false);
      for (const entry of [...index.entries(), ...index.find(SHA1)]) {
        index.copiesOf(entry, new URL("https://h.test/"));
      }
    },
  },
  tar: {
    seeds: async () => [await sampleTar()],
    parse: (input) => digestTree(readTar(streamOf(withChecksums(input)))),
  },
  cbor: {
    async seeds() {
      const tar = await sampleTar();
      const frame = await collect(streamOf(tar).pipeThrough(ZSTD.encoder(0)));
      const common = { executable: false, decodedSize: tar.length };
      return [
        Buffer.concat([
          formatEnvelope({
            ...common,
            kind: "directory",
            compression: "zstd",
            payloadSize: frame.length,
          }),
          frame,
        ]),
        Buffer.concat([
          formatEnvelope({
            ...common,
            kind: "file",
            compression: "identity",
            decodedSize: 2,
            payloadSize: 2,
          }),
          Buffer.from("hi"),
        ]),
      ];
    },
    parse: (input) => decodeObject(streamOf(input), sha256("hi")),
  },
  zip: {
    seeds() {
      const chunks: Uint8Array[] = [];
      const zip = new ZipWriter((bytes) => void chunks.push(bytes));
      for (const name of ["bare/data/one", "two"]) zip.add(name, Buffer.from(name));
      zip.finish();
      return [Buffer.concat(chunks)];
    },
    async parse(input) {
      ignoring(ContaError, () => localMember(input, 0));
      await readDirectory(input.length, ({ start, end }) => {
        if (start >= end || start < 0 || end > input.length) {
          throw new DataError("a range lies outside the file");
        }
        return Promise.resolve(input.subarray(start, end));
      });
    },
  },
  listing: {
    seeds: texts(
      "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>" +
        "<Contents><Key>o/a&amp;&#98;</Key><Size>12</Size></Contents></ListBucketResult>",
    ),
    parse: (input) => parsePage(input.toString(), "o/"),
  },
  recipe: {
    seeds: () => [formatRecipe({ hash: SHA256, kind: "file", size: 200, pieces: [PIECE, PIECE] })],
    parse: parseRecipe,
  },
  block: {
    seeds: () => [formatBlock(ENTRIES)],
    parse(input) {
      ignoring(DataError, () => parseBlock(input, new Set([0])));
      parseBlock(input);
    },
  },
  catalogue: {
    seeds: async () => [await catalogueOf(ENTRIES, [SHA256])],
    parse(input) {
      // Mutation would hardly ever get past the head's own hash, so that is made to fit.
      const end = Math.min(headSizeOf(input), input.length) - 32;
      if (end > 0) input.write(sha256(input.subarray(0, end)), end, "hex");
      for (const block of parseHead(input, input.length).blocks) {
        parseBlock(decodePiece(block, input.subarray(block.start, block.end)));
      }
    },
  },
  piece: {
    seeds: () => [zstdPiece(Buffer.from(LIST.repeat(50))) ?? new Uint8Array()],
    parse: (input) => decodePiece({ hash: "", size: 50 * LIST.length, encoding: "zstd" }, input),
  },
  documents: {
    seeds: () => [
      formatList(new Map([[SHA256, 100]])),
      formatMarker(SHA256.slice(32)),
      Buffer.from(
        "<D:multistatus><D:response><D:href>/a%20b</D:href><D:getcontentlength>1</D:getcontentlength></D:response></D:multistatus>",
      ),
    ],
    parse(input) {
      for (const parse of [parseMultistatus, parseMarker, parseList]) parse(input.toString());
    },
  },
  netrc: {
    seeds: texts(
      '# c\nmachine h.test login me password "a\\"b"\nmacdef m\nx\n\ndefault login a password b\n',
    ),
    parse: (input) => parseNetrc(input.toString()),
  },
  settings: {
    seeds: texts(
      'folders = [\n  "a", # c\n]\nindex = ["i"]\n[[store]]\nurl = "s3://b/p"\nendpoint = "http://h.test"\n',
      `[profile a]\nregion = r # c\ns3 =\n  endpoint_url = x\n`,
      `"a b" md5:${"0".repeat(32)} http://h.test/a\n`,
    ),
    parse(input) {
      parseSections(input.toString());
      ignoring(ContaError, () => parseRegistry(input.toString(), "registry"));
      for (const key of LIST_KEYS) withList(input.toString(), key, ["b"]);
    },
  },
};
