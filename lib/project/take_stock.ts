// After git may have changed the settings or the ignore rules: notes what `add` will need to know.
import { ContaError, ignoring } from "../base/errors.ts";
import { IGNORE_FILE } from "../worktree/ignored.ts";
import { gitNames, isInGit } from "./git.ts";
import { lookAtRules } from "./rule_files.ts";
import type { Workspace } from "./survey.ts";
import { updateWatched } from "./watched.ts";

export async function takeStock(workspace: Workspace): Promise<void> {
  const { project: { root }, copy } = workspace;
  const before = copy.watched.folders;
  updateWatched(workspace);
  if (!isInGit(root)) return;
  // `sync` works where git is not installed.
  const listed = (...args: string[]): string[] =>
    ignoring(ContaError, () => gitNames(root, ["ls-files", "-z", ...args])) ?? [];
  const seen = lookAtRules(workspace, listed("--", `:(glob)**/${IGNORE_FILE}`));
  await seen.save();

  const dropped = [...before.difference(copy.watched.folders)].map((name) => `:(literal)${name}`);
  if (dropped.length === 0) return;
  const exposed = listed("--others", "--exclude-standard", "--", ...dropped)
    .filter((name) => !copy.held.has(name));
  if (exposed.length === 0) return;
  await (await import("./uncovered.ts")).coverPrivateFiles(workspace, exposed, seen);
}
