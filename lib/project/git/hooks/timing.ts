// Whether a hook has come in the middle of a command that goes through several commits.
import { join } from "node:path";
import type { Places } from "../../clone/places.ts";
import { WorkingCopy } from "../../clone/working_copy.ts";
import { LIST_FILE } from "../../find.ts";
import { readOwnFile } from "../../pins/own_files.ts";
import type { GitCommand } from "../command.ts";
import { gitIfAny, gitNames, ownFileIn } from "../run.ts";
import { hasMoreCommits, isRebasePassing, rebaseStart } from "../sequence.ts";

/** Whether a rebase is about to replace this version, so that nothing would see its files. */
export function isPassing(places: Places, event: string, command: GitCommand): boolean {
  const { git, top, prefix } = places;
  if (!git || isByHand(command) || !isRebasePassing(git.own)) return false;
  if (event !== "post-index-change") return true;
  const changes = gitNames(top, ["diff-index", "-z", "--cached", "--name-status", "HEAD"]);
  const withStatus = (status: string): string[] =>
    changes.filter((_path, at) => at % 2 === 1 && changes[at - 1] === status);
  // It stops after all at a conflict, and may at a commit that has become empty.
  if (changes.length === 0 || withStatus("U").length > 0) return false;
  // git has put a file of its own in a pinned one's place, and a later commit may remove it.
  const added = withStatus("A").filter((path) => path.startsWith(prefix));
  const held = added.length > 0 ? new WorkingCopy(places).held : undefined;
  if (added.some((path) => held?.has(path.slice(prefix.length)))) return false;
  // As after an abort.
  const start = ownFileIn(top, rebaseStart(git.own) ?? "", LIST_FILE, prefix);
  return start !== readOwnFile(join(top, prefix), LIST_FILE);
}

/** Between commits git has the index in memory, and would take a new date of conta.toml for an edit. */
export function isLastWord({ git, top }: Places, command: GitCommand): boolean {
  if (!git) return false;
  return !hasMoreCommits(git.own) || isByHand(command) ||
    Boolean(gitIfAny(top, "ls-files", "--unmerged"));
}

/** These come only once git has stopped, though it may not have planned to. */
function isByHand({ name, options }: GitCommand): boolean {
  return ["checkout", "switch", "restore", "reset", "stash"].includes(name) ||
    options.includes("--abort");
}
