// git gives a driver three files, and takes the result from the second.
import { writeFileSync } from "node:fs";
import { ContaError, ignoring } from "../../../base/errors.ts";
import { firstFew, printable } from "../../../base/text.ts";
import { readOwnText } from "../../../disk/read.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { gitIfAny } from "../run.ts";
import { mergeLists, withMergedLists } from "../../pins/merge.ts";
import { LIMITS } from "../../pins/own_files.ts";
import { NEW_SETTINGS } from "../../pins/settings_edit.ts";

export function driveListMerge(paths: readonly string[]): void {
  const [base, ours, theirs] = paths.map((path) => readOwnText(path, LIMITS[LIST_FILE]) ?? "");
  const merged = ignoring(ContaError, () => mergeLists(base, ours, theirs));
  if (!merged) return mergeAsText(paths);
  writeFileSync(paths[1], merged.format());
  if (merged.conflicts.size === 0) return;
  throw new ContaError(
    `both sides changed the pin of:${firstFew([...merged.conflicts.keys()].map(printable))}\n` +
      'Settle each with "conta restore --ours PATH" or "conta restore --theirs PATH".',
  );
}

export function driveSettingsMerge(paths: readonly string[]): void {
  const texts = paths.map((path) => readOwnText(path, LIMITS[SETTINGS_FILE]) ?? "");
  // Where both sides made the file, the one that conta starts from stands in for their ancestor.
  texts[0] ||= NEW_SETTINGS;
  ignoring(ContaError, () => withMergedLists(texts))?.forEach((text, at) =>
    writeFileSync(paths[at], text)
  );
  mergeAsText(paths);
}

function mergeAsText([base, ours, theirs]: readonly string[]): void {
  const labels = ["-L", "ours", "-L", "base", "-L", "theirs"];
  if (gitIfAny(".", "merge-file", ...labels, ours, base, theirs) !== undefined) return;
  throw new ContaError("both sides changed the same lines: resolve the conflict by hand");
}
