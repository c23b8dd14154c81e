// git's merge driver for a project's two files.
import { PinDocument, pinLines } from "./document.ts";
import { LIST_KEYS, parseSettings } from "./settings.ts";
import { withList } from "./settings_edit.ts";

export interface Merged {
  text: string;
  /** The paths that both sides changed. */
  conflicts: string[];
}

/** Merges by path, so that two pins on neighbouring lines do not conflict. */
export function mergeLists(baseText: string, ourText: string, theirText: string): Merged {
  const [base, ours, theirs] = [baseText, ourText, theirText].map((text) =>
    PinDocument.parse(text)
  );
  const merged = new PinDocument();
  merged.newline = ours.newline;
  merged.header = mergeLines(base.header, ours.header, theirs.header);
  merged.footer = mergeLines(base.footer, ours.footer, theirs.footer);

  const conflicts = new Set<string>();
  for (const name of new Set([...ours.pins.keys(), ...theirs.pins.keys()])) {
    const [before, our, their] = [base, ours, theirs].map(({ pins }) => pins.get(name));
    const [beforeHash, ourHash, theirHash] = [before, our, their].map((pin) => pin?.reference.hex);
    if (new Set([beforeHash, ourHash, theirHash]).size === 3) conflicts.add(name);
    const takesTheirs = ourHash === theirHash ? our?.url === before?.url : ourHash === beforeHash;
    const pin = conflicts.has(name) ? our ?? their : takesTheirs ? their : our;
    const comments = mergeLines(before?.comments ?? [], our?.comments ?? [], their?.comments ?? []);
    if (pin) merged.pins.set(name, { ...pin, comments });
  }
  // One side may have a file where the other now has a folder.
  for (const pair of merged.nested()) for (const name of pair) conflicts.add(name);

  const text = merged.format((name, pin) =>
    !conflicts.has(name) ? pinLines(name, pin) : [
      "<<<<<<< ours",
      ...pinLines(name, ours.pins.get(name)),
      "=======",
      ...pinLines(name, theirs.pins.get(name)),
      ">>>>>>> theirs",
    ]
  );
  return { text, conflicts: [...conflicts] };
}

/** Keeps what either side added, and drops what either removed. */
function mergeLines(
  base: readonly string[],
  ours: readonly string[],
  theirs: readonly string[],
): string[] {
  const kept = ours.filter((line) => theirs.includes(line) || !base.includes(line));
  return [...kept, ...theirs.filter((line) => !base.includes(line) && !ours.includes(line))];
}

/** The three versions of conta.toml, each with the merged `folders` and `patterns`, which leaves git the rest. */
export function withMergedLists(texts: readonly string[]): string[] {
  let results = [...texts];
  for (const key of LIST_KEYS) {
    const [base, ours, theirs] = texts.map((text) => parseSettings(text, "/")[key]);
    const merged = mergeLines(base, ours, theirs);
    // From none, so that the order is the same in all three.
    results = results.map((text) => withList(withList(text, key, []), key, merged));
  }
  return results;
}
