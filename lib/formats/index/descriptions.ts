// Lists of {"description", "hash"}: a checkout's metadata.json, and the existing users' pin lists.
import { visit } from "jsonc-parser";
import { ContaError } from "../../base/errors.ts";
import { printable } from "../../base/text.ts";
import { formatJson, parseJson } from "./json.ts";

export interface Described {
  line: number;
  /** Undefined where the field is missing or not a string. */
  description: string | undefined;
  hash: string | undefined;
}

export function parseDescriptions(text: string, file: string): Described[] {
  const { value, lines } = parseJson(text, file);
  if (!Array.isArray(value)) {
    throw new ContaError(`${printable(file)}:1: must be an array of {"description", "hash"}`);
  }
  return value.map((item) => {
    const [description, hash] = ["description", "hash"].map((key) => {
      const field = item instanceof Map ? item.get(key) : undefined;
      return typeof field === "string" ? field : undefined;
    });
    return { line: lines.get(item) ?? 1, description, hash };
  });
}

/** `text` with the "hash" of the items at these positions replaced, and all else as it is. */
export function withHashes(text: string, hashes: ReadonlyMap<number, string>): string {
  const pieces: string[] = [];
  let copied = 0;
  visit(text, {
    onLiteralValue(_value, offset, length, _line, _column, pathOf) {
      const [index, key, deeper] = pathOf();
      const hash = typeof index === "number" && key === "hash" && deeper === undefined &&
        hashes.get(index);
      if (!hash) return;
      pieces.push(text.slice(copied, offset), `"${hash}"`);
      copied = offset + length;
    },
  });
  return pieces.join("") + text.slice(copied);
}

/** Splices new lines in before the last `]`, so the lines that people keep by hand stay as they are. */
export function appendDescriptions(
  text: string,
  added: readonly { description: string; hash: string }[],
): string {
  if (added.length === 0) return text;
  const close = text.lastIndexOf("]");
  const before = text.slice(0, close).trimEnd();
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const hashAt = before.lastIndexOf('"hash"');
  const column = hashAt < 0
    ? 0
    : [...before.slice(before.lastIndexOf("\n", hashAt) + 1, hashAt)].length;
  const lines = added.map(({ description, hash }) => {
    const start = `{"description": ${formatJson(description)},`;
    return `${start}${" ".repeat(Math.max(1, column - [...start].length))}"hash": "${hash}"}`;
  });
  const comma = before.endsWith("[") ? "" : ",";
  const after = text.slice(close + 1) || newline;
  return `${before}${comma}${newline}${lines.join(`,${newline}`)}${newline}]${after}`;
}
