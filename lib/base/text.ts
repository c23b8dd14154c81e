import { ignoring } from "./errors.ts";

/** Shows controls and direction overrides as escapes, so foreign text cannot steer a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => character === "\n" ? "\\n" : unicodeEscape(character),
  );
}

export function unicodeEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Foreign text inside a message. A URL that was given in the wrong place may hold a secret. */
export function quote(text: string): string {
  const isUrl = /^\s*[a-z][a-z0-9+.-]*:\/\//i.test(text);
  return `"${printable(isUrl ? withoutLogin(withoutQueryValues(text)) : text)}"`;
}

/** One word for a POSIX shell. Self-contained, because the explorer page embeds it. */
export function shellWord(text: string): string {
  return /^[\w./:@%+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

export function withoutLogin(url: string): string {
  return url.replace(/\/\/[^/]*@/, "//");
}

/** Any value in a query or a fragment may be a secret, and so may a word that stands alone there. */
export function withoutQueryValues(url: string): string {
  return url.replace(
    /[?#].*/s,
    (rest) =>
      rest.replace(/([?&#])([^&#]*)/g, (whole, separator: string, part: string) => {
        if (/^#bytes=[\d-]*$/.test(whole)) return whole;
        // Base64 ends in "=", which would make a bare token pass for a name.
        return separator + (/^[^=]*=(?=[^=])/.exec(part)?.[0] ?? "");
      }),
  );
}

/** The line ending that an edit of `text` should use. */
export function newlineOf(text: string): string {
  return text.includes("\r\n") ? "\r\n" : "\n";
}

export function indented(lines: readonly string[]): string {
  return lines.map((line) => `\n  ${line}`).join("");
}

const LINES_SHOWN = 20;

/** Like `indented`, but only the first few of a long list. */
export function firstFew(lines: readonly string[]): string {
  const rest = lines.length - LINES_SHOWN;
  return indented(rest > 1 ? [...lines.slice(0, LINES_SHOWN), `and ${rest} more`] : lines);
}

/** The line on which git has left a conflict, if it has. */
export function conflictLine(text: string): number | undefined {
  const at = text.search(/^(<{7}|>{7})( |\r?$)/m);
  return at < 0 ? undefined : text.slice(0, at).split("\n").length;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** Self-contained, because the explorer page embeds it. */
export function formatSize(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let power = 0;
  while (bytes >= 1023.95 * 1024 ** power && power < units.length - 1) power++;
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

export function formatDuration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  return seconds < 600 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}

/** UTC to the second, as the index and the URL cache both write it. */
export function formatTimestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");
}

/** Python's string order. `<` compares UTF-16 units, which puts U+10000 before U+E000. */
export function compareCodePoints(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/** Undefined if `text` is not JSON. */
export function parseJsonIfValid(text: string): unknown {
  return ignoring(SyntaxError, () => JSON.parse(text));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Anything but a list counts as an empty one. */
export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function stringsIn(value: unknown): string[] {
  return listOf(value).filter((item) => typeof item === "string");
}

export function isCount(value: unknown): value is number {
  return typeof value === "number" && Number.isSafeInteger(value) && value >= 0;
}

export function isHex(value: unknown, digits: number): value is string {
  return typeof value === "string" && value.length === digits && /^[0-9a-f]*$/.test(value);
}
