// How `diff`, `log` and `ls` show a version of a file.
import { formatSize, printable } from "../base/text.ts";
import { formatReference, type Reference } from "../client/reference.ts";
import type { Change } from "../project/diff.ts";

export type Sizes = ReadonlyMap<string, number>;

export function hashesIn(changes: readonly Change[]): string[] {
  return changes.flatMap(({ before, after }) => [before?.hex ?? [], after?.hex ?? []].flat());
}

export function sizeText(reference: Reference | undefined, sizes: Sizes): string {
  if (!reference) return "";
  const size = sizes.get(reference.hex);
  return size === undefined ? "?" : formatSize(size);
}

export function pathText({ path, from }: Change): string {
  return printable(from === undefined ? path : `${from} -> ${path}`);
}

/** For --json. A version that does not exist is null, and so is a size that is not known. */
export function changeAsJson<T extends Change>(change: T, sizes: Sizes): object {
  const [before, after] = [change.before, change.after].map((reference) =>
    reference ? { ref: formatReference(reference), size: sizes.get(reference.hex) ?? null } : null
  );
  return { ...change, before, after };
}
