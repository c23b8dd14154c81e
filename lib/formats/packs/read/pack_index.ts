import type * as v from "valibot";
import { DataError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { sha256Hex } from "../../../streams/digests.ts";
import { canonicalJson } from "../format/canonical_json.ts";
import type { Cipher } from "../format/cipher.ts";
import {
  ENVELOPE_AT,
  HEADER_LIMIT,
  HEADER_MEMBER,
  HEADER_STEP,
  MAGIC,
  MAGIC_AT,
  MEMBER_LIMIT,
} from "../format/index_layout.ts";
import {
  type At,
  type Commit,
  conform,
  decode,
  IndexHeader,
  NewerSchemaError,
  parseJson,
} from "../format/schemas.ts";
import { localMember } from "../format/zip.ts";
import { type Commits, unsigned } from "./commits.ts";
import type { VaultHost } from "./host.ts";
import type { Listing, Pack } from "./listing.ts";
import type { PackSpan } from "./object_store.ts";

/** What it takes to read and check an index pack. */
export interface IndexSource {
  host: VaultHost;
  cipher: Cipher;
  listing: Listing;
  commits: Commits;
}

/** An index pack whose header has been verified against its commit and its signature. */
export class PackIndex {
  private constructor(
    private readonly source: IndexSource,
    readonly pack: Pack,
    readonly header: IndexHeader,
    /** Whether this signer is accepted is for the caller to decide. */
    readonly signer: string,
  ) {}

  static async open(source: IndexSource, pack: Pack, commit: Commit): Promise<PackIndex> {
    const { stored, header } = await source.host.verifying(pack, async () => {
      const stored = parseJson(
        await source.cipher.openDeflated(await headerEnvelope(source.host, pack), "the header"),
        "the header",
      );
      const header = conform(IndexHeader, stored, "the header");
      const kindFits = pack.folder === "archive" || pack.folder === `${header.kind}s`;
      const facts = ({ parents, tree_id, timestamp_ms }: Commit | IndexHeader): string =>
        [parents, tree_id, timestamp_ms].join(" ");
      if (!kindFits || header.commit_id !== commit.id || facts(header) !== facts(commit)) {
        throw new DataError("the header disagrees with its commit");
      }
      return { stored, header };
    });
    // The spec and upstream's code order keys differently, which matters only for rare names.
    const texts = (["code points", "utf-16"] as const).values().map((order) =>
      canonicalJson(unsigned(stored, "signature"), order)
    );
    const signer = await source.commits.signerOf(
      `the index ${pack.path}`,
      header.author_key_id,
      header.signature,
      texts,
    );
    return new PackIndex(source, pack, header, signer);
  }

  has(name: string): boolean {
    return this.header.members.has(name);
  }

  /** Those of `names` that this index has, each checked against its hash before it is parsed. */
  async members<Schema extends v.GenericSchema>(
    names: readonly string[],
    schema: Schema,
  ): Promise<Map<string, v.InferOutput<Schema>>> {
    const wanted = names.flatMap((name) => {
      const [, start, length, sha256] = this.header.members.get(name) ?? [];
      if (start === undefined || length === undefined) return [];
      if (length > MEMBER_LIMIT) {
        throw new DataError(`${this.pack.path}: the member ${quote(name)} is over 256 MiB`);
      }
      return [{ name, start, end: start + length, sha256 }];
    });
    const members = new Map<string, v.InferOutput<Schema>>();
    await this.source.host.readEach(this.pack, wanted, true, async ({ name, sha256 }, envelope) => {
      const what = `the member ${quote(name)}`;
      const bytes = await this.source.cipher.openDeflated(envelope, what);
      if (await sha256Hex(bytes) !== sha256) throw new DataError(`${what} does not match its hash`);
      members.set(name, decode(schema, bytes, what));
    });
    return members;
  }

  async member<Schema extends v.GenericSchema>(
    name: string,
    schema: Schema,
  ): Promise<v.InferOutput<Schema> | undefined> {
    return (await this.members([name], schema)).get(name);
  }

  /** Undefined if the pack that `at` points into is no longer listed. */
  locate(at: At | null | undefined): PackSpan | undefined {
    const pack = at && this.source.listing.dataPack(this.header.data_packs[at[0]] ?? "");
    return at && pack ? { pack, start: at[1], end: at[1] + at[2] } : undefined;
  }
}

async function headerEnvelope(host: VaultHost, pack: Pack): Promise<Buffer<ArrayBuffer>> {
  // A header is under a quarter of its pack, so this guess usually saves a second request.
  const guess = Math.ceil(
    Math.min(4096 + Math.max(0, pack.size - HEADER_STEP) / 4, 512 * 1024, pack.size),
  );
  const start = await host.read(pack, { start: 0, end: guess });
  const member = localMember(start, 0);
  if (member?.name !== HEADER_MEMBER || member.start !== MAGIC_AT || start.length < ENVELOPE_AT) {
    throw new DataError(`does not start with ${HEADER_MEMBER}`);
  }
  const magic = start.subarray(MAGIC_AT, MAGIC_AT + MAGIC.length);
  if (!magic.equals(MAGIC)) {
    const isNewer = magic.toString("latin1").startsWith("SGIX\0") && magic[5] > 1;
    throw isNewer ? new NewerSchemaError("has a newer format") : new DataError("has a wrong magic");
  }
  const end = ENVELOPE_AT + start.readUInt32BE(ENVELOPE_AT - 4);
  if (end > member.end || member.end - member.start > HEADER_LIMIT) {
    throw new DataError("the header has a wrong length");
  }
  const rest = end > guess ? [await host.read(pack, { start: guess, end })] : [];
  return Buffer.concat([start.subarray(ENVELOPE_AT, end), ...rest]);
}
