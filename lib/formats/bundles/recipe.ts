// A recipe names the pieces of a large file or a folder, in order, by hash and place.
import { totalSize } from "../../base/reporter.ts";
import { FieldReader, FieldWriter } from "./fields.ts";
import {
  BUNDLE_FIELD_BYTES,
  bundlesOf,
  FILE_LIMIT,
  type Kind,
  KINDS,
  type Piece,
  PIECE_FIELD_BYTES,
  readBundle,
  readPiece,
  writeBundle,
  writePiece,
} from "./piece.ts";

export interface Recipe {
  /** The pin. */
  hash: string;
  kind: Kind;
  size: number;
  pieces: Piece[];
}

export function formatRecipe({ hash, kind, size, pieces }: Recipe): Buffer<ArrayBuffer> {
  const bundles = bundlesOf(pieces);
  const numbers = new Map(bundles.map(({ name }, at) => [name, at]));
  const writer = new FieldWriter().hash(hash).number(KINDS.indexOf(kind), 1).number(size, 6);
  writer.number(bundles.length, 4);
  for (const bundle of bundles) writeBundle(writer, bundle);
  writer.number(pieces.length, 4);
  for (const piece of pieces) {
    writePiece(writer.number(numbers.get(piece.bundle.name) ?? 0, 4), piece);
  }
  return writer.written();
}

export function parseRecipe(bytes: Uint8Array): Recipe {
  const reader = new FieldReader(bytes, "a recipe");
  const [hash, kind, size] = [reader.hash(), reader.oneOf(KINDS), reader.number(6, FILE_LIMIT)];
  const bundles = reader.list(BUNDLE_FIELD_BYTES, () => readBundle(reader));
  const pieces = reader.list(
    4 + PIECE_FIELD_BYTES,
    () => readPiece(reader, bundles[reader.number(4, bundles.length - 1)]),
  );
  if (!reader.isAtEnd) throw reader.invalid("has bytes after its end");
  if (totalSize(pieces) !== size) throw reader.invalid("does not add up to its size");
  return { hash, kind, size, pieces };
}
