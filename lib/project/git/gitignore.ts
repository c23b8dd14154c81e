// Keeps git from seeing pinned files: one line for each folder, pattern or lone file.
import { newlineOf } from "../../base/text.ts";
import { foldersAbove, within } from "../pins/names.ts";

export const GITIGNORE = ".gitignore";

/** A pattern for exactly this name. A line cannot hold a line end, so "?" stands for one. */
export function literalPattern(name: string): string {
  return `/${name.replace(/[\\*?[]| $/g, "\\$&").replace(/[\r\n]/g, "?")}`;
}

function linesOf(text: string): Set<string> {
  return new Set(text.replace(/^\ufeff/, "").split(/\r?\n/));
}

/** `text` with a line for each of `names` that no line of that form covers yet. */
export function withIgnored(text: string, names: Iterable<string>): string {
  const lines = linesOf(text);
  const added: string[] = [];
  const has = (name: string): boolean => lines.has(literalPattern(name));
  const hasFolder = (name: string): boolean => has(name) || lines.has(`${literalPattern(name)}/`);
  for (const name of names) {
    // A folder's name ends in "/".
    if (has(name) || foldersAbove(name).some(hasFolder)) continue;
    lines.add(literalPattern(name));
    added.push(literalPattern(name));
  }
  return withLines(text, added);
}

/** `text` with those of `lines` that it lacks. */
export function withLines(text: string, lines: readonly string[]): string {
  const added = [...new Set(lines).difference(linesOf(text))].map((line) => line + newlineOf(text));
  if (added.length === 0) return text;
  return text.replace(/[^\n]$/, `$&${newlineOf(text)}`) + added.join("");
}

export function withoutLines(text: string, lines: readonly string[]): string {
  const gone = new Set(lines);
  return text.split(/(?<=\n)/).filter((line) => !gone.has(line.replace(/\r?\n$/, ""))).join("");
}

export function withoutIgnored(text: string, names: readonly string[]): string {
  return withoutLines(text, names.map(literalPattern));
}

/** The lines that conta keeps for a project's folders, its patterns and its other pins. */
export function ownLines(
  folders: readonly string[],
  patterns: Iterable<string>,
  pins: Iterable<string>,
): Set<string> {
  const isInFolder = within(folders);
  const lone = [...pins].filter((name) => !isInFolder(name));
  return new Set([
    ...patterns,
    ...[...folders.map((name) => `${name}/`), ...lone].map(literalPattern),
  ]);
}
