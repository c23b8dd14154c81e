import { codeOf } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { letSignalsKill } from "../disk/cleanup.ts";
import { diskError, writeAll } from "../disk/write.ts";

/** The reader has all it wants, as `head` does. That ends the command, and is no failure. */
export class ClosedPipe extends Error {}

/** By descriptor, because `process.stdout` is slower and loses what is queued on exit. */
export function writeOut(bytes: Uint8Array): void {
  letSignalsKill();
  try {
    writeAll(1, bytes);
  } catch (error) {
    throw codeOf(error) === "EPIPE" ? new ClosedPipe() : diskError({ label: "to stdout" }, error);
  }
}

export function printLines(lines: readonly string[]): void {
  writeOut(new TextEncoder().encode(lines.map((line) => `${line}\n`).join("")));
}

/** The controls that JSON allows bare are escaped too, for the sake of terminals. */
export function printJson(value: unknown): void {
  printLines([JSON.stringify(value, null, 2).split("\n").map(printable).join("\n")]);
}

/** Pads the columns of `rows` to one width each. Those in `right` are aligned to the right. */
export function alignColumns(rows: readonly string[][], right: readonly number[] = []): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, at) => widths[at] = Math.max(widths[at] ?? 0, cell.length));
  }
  const pad = (cell: string, at: number, row: string[]): string => {
    if (right.includes(at)) return cell.padStart(widths[at]);
    return at === row.length - 1 ? cell : cell.padEnd(widths[at]);
  };
  return rows.map((row) => row.map(pad).join("  "));
}
