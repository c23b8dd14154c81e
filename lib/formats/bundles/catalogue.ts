// A catalogue says where each file's piece lies. Its entries are in blocks, by the first bits of
// their hashes, so that one lookup reads the head and one block.
import { createHash } from "node:crypto";
import { totalSize } from "../../base/reporter.ts";
import type { Span } from "../../net/headers.ts";
import { zstdPiece } from "../../streams/zstd_pieces.ts";
import { FieldReader, FieldWriter, HASH_BYTES } from "./fields.ts";
import {
  type Bundle,
  BUNDLE_FIELD_BYTES,
  CONTENT_FIELD_BYTES,
  FILE_LIMIT,
  type Kind,
  KINDS,
  type Piece,
  PIECE_FIELD_BYTES,
  type PieceContent,
  readBundle,
  readContent,
  readPiece,
  UNCUT_BYTES,
  writeBundle,
  writeContent,
  writePiece,
} from "./piece.ts";

const MARK = "CONTAC01";
const SALT_BYTES = 16;
export const CATALOGUE_LIMIT = 256 * 1024 * 1024;
const HEAD_LIMIT = 16 * 1024 * 1024;
/** Of all its blocks together. */
const DECODED_LIMIT = 1024 * 1024 * 1024;
const MOST_BITS = 16;
/** About what a block decodes to. */
const BLOCK_BYTES = 64 * 1024;
const BEFORE_NEEDS = HASH_BYTES + 1 + 6 + BUNDLE_FIELD_BYTES + PIECE_FIELD_BYTES;

export interface Entry {
  /** The pin. */
  hash: string;
  kind: Kind;
  size: number;
  /** The file itself or, if it `needs` any bundles, its recipe. */
  piece: Piece;
  /** Those that the recipe names, so that they can be checked without reading it. */
  needs: Bundle[];
}

export function hasRecipe({ needs }: Entry): boolean {
  return needs.length > 0;
}

export function bundlesNeeded({ piece, needs }: Entry): Bundle[] {
  return [piece.bundle, ...needs];
}

export type Block = PieceContent & Span;

export interface Head {
  entries: number;
  /** Catalogues that were merged into this one, and that a reader of it can pass over. */
  replaces: string[];
  bits: number;
  blocks: Block[];
}

/** The first 32 bits of a hash, by which entries are ordered into blocks. */
export function prefixOf(hash: string): number {
  return parseInt(hash.slice(0, 8), 16);
}

export function blockNumberOf(hash: string, bits: number): number {
  return Math.floor(prefixOf(hash) / 2 ** (32 - bits));
}

/** For a catalogue whose blocks decode to `bytes` in all. */
export function bitsFor(bytes: number): number {
  return Math.min(MOST_BITS, Math.max(0, Math.ceil(Math.log2(bytes / BLOCK_BYTES))));
}

export function formatBlock(entries: readonly Entry[]): Buffer<ArrayBuffer> {
  const writer = new FieldWriter();
  for (const { hash, kind, size, piece, needs } of entries) {
    writer.hash(hash).number(KINDS.indexOf(kind), 1).number(size, 6);
    writeBundle(writer, piece.bundle);
    writePiece(writer, piece);
    writer.number(needs.length, 4);
    for (const bundle of needs) writeBundle(writer, bundle);
  }
  return writer.written();
}

/** With `prefixes`, it passes over the entries whose hashes start otherwise. */
export function parseBlock(bytes: Uint8Array, prefixes?: ReadonlySet<number>): Entry[] {
  const reader = new FieldReader(bytes, "a catalogue's block");
  const entries: Entry[] = [];
  while (!reader.isAtEnd) {
    const isWanted = !prefixes || prefixes.has(reader.number(4));
    if (prefixes) reader.position -= 4;
    if (isWanted) {
      entries.push(readEntry(reader));
      continue;
    }
    reader.skip(BEFORE_NEEDS);
    reader.skip(reader.number(4) * BUNDLE_FIELD_BYTES);
  }
  return entries;
}

function readEntry(reader: FieldReader): Entry {
  const [hash, kind, size] = [reader.hash(), reader.oneOf(KINDS), reader.number(6, FILE_LIMIT)];
  const piece = readPiece(reader, readBundle(reader));
  const needs = reader.list(BUNDLE_FIELD_BYTES, () => readBundle(reader));
  if (needs.length === 0 && (kind === "folder" || size !== piece.size || size > UNCUT_BYTES)) {
    throw reader.invalid("has an entry that is not its piece, and has no recipe");
  }
  return { hash, kind, size, piece, needs };
}

/** `entriesIn` is asked for each block in turn, so that a merge holds few entries at once. */
export async function formatCatalogue(
  bits: number,
  replaces: readonly string[],
  entriesIn: (block: number) => readonly Entry[] | Promise<readonly Entry[]>,
): Promise<Buffer<ArrayBuffer>> {
  const rows = new FieldWriter();
  const blocks: Uint8Array[] = [];
  let count = 0;
  for (let number = 0; number < 2 ** bits; number++) {
    const entries = await entriesIn(number);
    const plain = formatBlock(entries);
    const frame = zstdPiece(plain);
    const stored = frame ?? plain;
    const encoding = frame ? "zstd" : "plain";
    writeContent(rows, { hash: sha256Of(plain), size: plain.length, encoding });
    rows.number(stored.length, 4);
    blocks.push(stored);
    count += entries.length;
  }
  // With the salt, no catalogue is ever written again under a name that another has replaced.
  const fields = new FieldWriter().bytes(crypto.getRandomValues(new Uint8Array(SALT_BYTES)));
  fields.number(count, 4).number(replaces.length, 4);
  for (const name of replaces) fields.hash(name);
  fields.number(bits, 1).bytes(rows.written());

  const size = MARK.length + 4 + fields.length + HASH_BYTES;
  const head = new FieldWriter().bytes(Buffer.from(MARK)).number(size, 4).bytes(fields.written());
  return Buffer.concat([head.hash(sha256Of(head.written())).written(), ...blocks]);
}

/** An entry with no recipe has this size. */
const ENTRY_BYTES = BEFORE_NEEDS + 4;

export function catalogueOf(
  entries: readonly Entry[],
  replaces: readonly string[] = [],
): Promise<Buffer<ArrayBuffer>> {
  const needs = entries.reduce((sum, { needs }) => sum + needs.length, 0);
  const bits = bitsFor(entries.length * ENTRY_BYTES + needs * BUNDLE_FIELD_BYTES);
  const byBlock = Map.groupBy(entries, ({ hash }) => blockNumberOf(hash, bits));
  return formatCatalogue(bits, replaces, (number) => byBlock.get(number) ?? []);
}

/** From the first bytes of a catalogue. */
export function headSizeOf(start: Uint8Array): number {
  const reader = new FieldReader(start, "a catalogue");
  reader.expect(MARK);
  return reader.number(4, HEAD_LIMIT);
}

/** `start` holds at least the head of a catalogue that has `fileSize` bytes. */
export function parseHead(start: Uint8Array, fileSize: number): Head {
  const headSize = headSizeOf(start);
  const reader = new FieldReader(start.subarray(0, headSize), "a catalogue");
  reader.skip(MARK.length + 4 + SALT_BYTES);
  const entries = reader.number(4, CATALOGUE_LIMIT);
  const replaces = reader.list(HASH_BYTES, () => reader.hash());
  const bits = reader.number(1, MOST_BITS);
  if (2 ** bits * CONTENT_FIELD_BYTES > headSize) throw reader.invalid("is cut short");
  let end = headSize;
  const blocks = Array.from({ length: 2 ** bits }, () => {
    const content = readContent(reader);
    return { ...content, start: end, end: end += reader.number(4, content.size) };
  });
  const isIntact = sha256Of(start.subarray(0, reader.position)) === reader.hash();
  if (!isIntact || !reader.isAtEnd) throw reader.invalid("has a damaged head");
  if (end !== fileSize || end > CATALOGUE_LIMIT) throw reader.invalid("has the wrong size");
  if (totalSize(blocks) > DECODED_LIMIT) throw reader.invalid("decodes to over 1 GiB");
  return { entries, replaces, bits, blocks };
}

function sha256Of(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}
