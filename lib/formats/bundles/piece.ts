// A piece is a small file, a stretch of a large one, or a recipe. docs/store-format.md has the bytes.
import { DataError } from "../../base/errors.ts";
import type { Span } from "../../net/headers.ts";
import { sha256Hex } from "../../streams/digests.ts";
import { unzstdPiece } from "../../streams/zstd_pieces.ts";
import { type FieldReader, type FieldWriter, HASH_BYTES } from "./fields.ts";

/** Of a bundle, and of a piece once it is decoded. */
export const BUNDLE_LIMIT = 32 * 1024 * 1024;
export const FILE_LIMIT = 2 ** 40;
/** A file up to this size is one piece, and a larger one has a recipe. */
export const UNCUT_BYTES = 1024 * 1024;

/** What a pin can stand for. The bytes of a folder are its tar. */
export const KINDS = ["file", "executable", "folder"] as const;
export type Kind = typeof KINDS[number];

const ENCODINGS = ["plain", "zstd"] as const;

export interface Bundle {
  /** Its SHA-256. */
  name: string;
  size: number;
}

export interface PieceContent {
  /** The SHA-256 and the size of what it decodes to. */
  hash: string;
  size: number;
  encoding: typeof ENCODINGS[number];
}

/** The span is that of its stored bytes in the bundle. */
export interface Piece extends PieceContent, Span {
  bundle: Bundle;
}

export const BUNDLE_FIELD_BYTES = HASH_BYTES + 4;
export const CONTENT_FIELD_BYTES = HASH_BYTES + 4 + 1;
export const PIECE_FIELD_BYTES = CONTENT_FIELD_BYTES + 8;

export function writeBundle(writer: FieldWriter, { name, size }: Bundle): void {
  writer.hash(name).number(size, 4);
}

export function readBundle(reader: FieldReader): Bundle {
  return { name: reader.hash(), size: reader.number(4, BUNDLE_LIMIT) };
}

export function writeContent(writer: FieldWriter, { hash, size, encoding }: PieceContent): void {
  writer.hash(hash).number(size, 4).number(ENCODINGS.indexOf(encoding), 1);
}

export function readContent(reader: FieldReader): PieceContent {
  const [hash, size] = [reader.hash(), reader.number(4, BUNDLE_LIMIT)];
  return { hash, size, encoding: reader.oneOf(ENCODINGS) };
}

/** Without its bundle, which recipes and catalogues each name in their own way. */
export function writePiece(writer: FieldWriter, piece: Piece): void {
  writeContent(writer, piece);
  writer.number(piece.start, 4).number(piece.end - piece.start, 4);
}

export function readPiece(reader: FieldReader, bundle: Bundle): Piece {
  const { hash, size, encoding } = readContent(reader);
  const start = reader.number(4, bundle.size);
  // It is never stored longer than it is, which bounds what a reader can be made to fetch.
  const end = start + reader.number(4, Math.min(size, bundle.size - start));
  return { hash, size, encoding, bundle, start, end };
}

/** It checks the size only. The hash of the whole file judges the rest. */
export function decodePiece(
  { size, encoding }: PieceContent,
  stored: Uint8Array<ArrayBuffer>,
): Uint8Array<ArrayBuffer> {
  const bytes = encoding === "zstd" ? unzstdPiece(stored, size) : stored;
  if (bytes?.length === size) return bytes;
  throw new DataError("a piece does not decode to its stated size");
}

export async function decodeAndCheck(
  piece: PieceContent,
  stored: Uint8Array<ArrayBuffer>,
): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = decodePiece(piece, stored);
  if (await sha256Hex(bytes) === piece.hash) return bytes;
  throw new DataError("a piece does not have its hash");
}

export function storedBytes(pieces: readonly Span[]): number {
  return pieces.reduce((sum, { start, end }) => sum + end - start, 0);
}

export function bundlesOf(pieces: readonly Piece[]): Bundle[] {
  const byName = new Map<string, Bundle>();
  for (const { bundle } of pieces) byName.set(bundle.name, bundle);
  return [...byName.values()];
}
