// The table at the end of a bundle. No read needs it: it is what catalogues can be made again from.
import { FieldWriter } from "./fields.ts";
import { CONTENT_FIELD_BYTES, type PieceContent, writeContent } from "./piece.ts";

const MARK = "CONTAB01";

/** A "part" belongs to a large file. The next two are whole small files. */
const ROLES = ["part", "file", "executable", "recipe"] as const;
export type Role = typeof ROLES[number];

export interface Row extends PieceContent {
  role: Role;
  storedSize: number;
}

export function tableSize(rows: number): number {
  return rows * (CONTENT_FIELD_BYTES + 5) + 4 + MARK.length;
}

export function formatTable(rows: readonly Row[]): Uint8Array {
  const writer = new FieldWriter();
  for (const row of rows) {
    writeContent(writer, row);
    writer.number(row.storedSize, 4).number(ROLES.indexOf(row.role), 1);
  }
  return writer.number(rows.length, 4).bytes(Buffer.from(MARK)).written();
}
