import { compareCodePoints, isRecord } from "../../../base/text.ts";

/** Index packs sort keys by code point, and commits by UTF-16 unit (RFC 8785). */
export type KeyOrder = "code points" | "utf-16";

/** The form that is signed and hashed: keys sorted, no whitespace. A `Map` is written as an object. */
export function canonicalJson(value: unknown, order: KeyOrder = "code points"): string {
  if (Array.isArray(value)) return `[${value.map((item) => canonicalJson(item, order)).join(",")}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  const entries: [string, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
  const fields = entries.filter(([, item]) => item !== undefined)
    .sort(([a], [b]) => order === "code points" ? compareCodePoints(a, b) : a < b ? -1 : 1)
    .map(([key, item]) => `${JSON.stringify(key)}:${canonicalJson(item, order)}`);
  return `{${fields.join(",")}}`;
}

/** Python's default form, on whose exact bytes a tree's id depends. */
export function spacedJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(spacedJson).join(", ")}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  return `{${
    Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${spacedJson(item)}`).join(
      ", ",
    )
  }}`;
}
