// A rebase goes through many versions of the list, and only those at which it stops are ever seen.
import { join } from "node:path";
import { readBytesIfAny } from "../../disk/read.ts";

const STOPS = /^(e|edit|b|break|x|exec)$/;
/** These change no file, so no hook runs for them. */
const IDLE = /^(l|label|d|drop|noop|u|update-ref)$/;

/** Whether a rebase, a `git am`, or a cherry-pick or revert of several has another commit to apply at once. */
export function hasMoreCommits(gitFolder: string): boolean {
  const read = (name: string): string => textIn(gitFolder, name) ?? "";
  return isRebasePassing(gitFolder) || stepsIn(read("sequencer/todo")).length > 1 ||
    Number(read("rebase-apply/next")) < Number(read("rebase-apply/last"));
}

/** What a stopped rebase, cherry-pick or revert has yet to apply, as commits or ranges. */
export function pendingRevisions(gitFolder: string): string[] {
  const todo = rebaseFile(gitFolder, "git-rebase-todo") ?? textIn(gitFolder, "sequencer/todo");
  const start = textIn(gitFolder, "rebase-apply/orig-head")?.trim();
  return start ? [`HEAD..${start}`] : commitsIn(todo ?? "");
}

/** Those that the steps of a rebase's or a cherry-pick's list name. */
export function commitsIn(todo: string): string[] {
  const steps = todo.matchAll(/^[ \t]*([a-z-]+)[ \t]+(?:-[cC][ \t]+)?([^\s-]\S*)/gm);
  return [...steps].filter(([, step]) => !IDLE.test(step) && !/^(x|exec)$/.test(step))
    .map(([, , commit]) => commit);
}

/** The commit at which the present rebase began. */
export function rebaseStart(gitFolder: string): string | undefined {
  return rebaseFile(gitFolder, "orig-head")?.trim();
}

/** Whether a rebase means to go straight on to another commit. A conflict can still stop it. */
export function isRebasePassing(gitFolder: string): boolean {
  const todo = rebaseFile(gitFolder, "git-rebase-todo");
  if (todo === undefined || rebaseFile(gitFolder, "stopped-sha") !== undefined) return false;
  return goesOn(rebaseFile(gitFolder, "done") ?? "", todo);
}

/** By the text of the rebase's two lists. The step in progress is the last of those `done`. */
export function goesOn(done: string, todo: string): boolean {
  const next = stepsIn(todo).find((step) => !IDLE.test(step));
  if (next === undefined || STOPS.test(stepsIn(done).at(-1) ?? "")) return false;
  // An "edit" stops only after its own commit is in place.
  return !STOPS.test(next) || /^e(dit)?$/.test(next);
}

function stepsIn(text: string): string[] {
  return text.match(/^[a-z-]+/gm) ?? [];
}

function rebaseFile(gitFolder: string, name: string): string | undefined {
  return textIn(gitFolder, `rebase-merge/${name}`);
}

function textIn(gitFolder: string, name: string): string | undefined {
  return readBytesIfAny(join(gitFolder, name))?.toString();
}
