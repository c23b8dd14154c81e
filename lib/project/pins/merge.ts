// Merges a project's two files, for git's driver and for reading what git has left in conflict.
import { PinDocument, type Side } from "./document.ts";
import { LIST_KEYS, parseSettings } from "./settings.ts";
import { withList } from "./settings_edit.ts";

/** Merges by path, so that two pins on neighbouring lines do not conflict. */
export function mergeLists(baseText: string, ourText: string, theirText: string): PinDocument {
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

  for (const name of conflicts) {
    const [our, their] = [ours.pins.get(name), theirs.pins.get(name)];
    const comments = merged.pins.get(name)?.comments;
    merged.conflicts.set(name, their && { ...their, comments });
    if (our) merged.pins.set(name, { ...our, comments });
    else merged.pins.delete(name);
  }
  return merged;
}

/** `text` with that side in place of each conflict. A conflict that is cut short keeps its markers. */
export function sideOf(text: string, side: Side): string {
  const conflict =
    /^<{7}(?: .*)?\r?\n([^]*?)^(?:\|{7}(?: .*)?\r?\n[^]*?^)?={7}\r?\n([^]*?)^>{7}(?: .*)?(?:\r?\n|$)/gm;
  return text.replace(/^\ufeff/, "").replace(conflict, side === "ours" ? "$1" : "$2");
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
