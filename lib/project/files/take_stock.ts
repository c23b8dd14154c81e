// After git may have changed the settings or the ignore rules: notes what `add` will need to know.
import { ContaError, ignoring } from "../../base/errors.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import { SeenRules } from "../clone/seen_rules.ts";
import { SETTINGS_FILE } from "../find.ts";
import { gitNames, isInGit, ownFileIn } from "../git/run.ts";
import { GITIGNORE } from "../git/gitignore.ts";
import { lookAtRules } from "./rule_files.ts";
import { parseSettings } from "../pins/settings.ts";
import type { Workspace } from "./survey.ts";
import { updateWatched } from "./watched.ts";

export interface StockOptions {
  /** The commit that a hook has come from. It stands in for what a copy has never seen. */
  previous?: string;
  isDryRun?: boolean;
}

export async function takeStock(
  workspace: Workspace,
  { previous, isDryRun }: StockOptions = {},
): Promise<SeenRules> {
  const { project: { root, places, settings }, copy } = workspace;
  const seen = new SeenRules(places);
  let before: Record<"folders" | "patterns", Iterable<string>> = { ...copy.watched };
  if (seen.isFirst && previous) {
    seen.recall(previous);
    const earlier = (): typeof before =>
      parseSettings(ownFileIn(root, previous, SETTINGS_FILE) ?? "", root);
    before = ignoring(ContaError, earlier) ?? before;
  }
  updateWatched(workspace, seen.files.get(places.prefix + GITIGNORE)?.lines ?? []);
  if (!isInGit(root)) return seen;
  // `sync` works where git is not installed.
  const args = ["ls-files", "-z", "--", `:(glob)**/${IGNORE_FILE}`];
  lookAtRules(workspace, seen, ignoring(ContaError, () => gitNames(root, args)) ?? []);
  if (isDryRun) return seen;
  await seen.save();

  const folders = [...new Set(before.folders).difference(new Set(settings.folders))];
  const patterns = [...new Set(before.patterns).difference(new Set(settings.patterns))];
  if (folders.length + patterns.length > 0) {
    await (await import("./uncovered.ts")).coverPrivateFiles(
      workspace,
      { folders, patterns },
      seen,
    );
  }
  return seen;
}
