// A project's .contaignore and .gitignore files, which git brings, changes and takes away.
import { posix } from "node:path";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import type { SeenRules } from "../clone/seen_rules.ts";
import { isInGit } from "../git/run.ts";
import { samplesOfFolder } from "../git/rules.ts";
import { ownLines } from "../git/gitignore.ts";
import { within } from "../pins/names.ts";
import type { Search } from "./search.ts";
import { matcherFor } from "../pins/selection.ts";
import type { ListKey } from "../pins/settings.ts";
import type { Workspace } from "./survey.ts";

export type Lists = Record<ListKey, readonly string[]>;

export function hiddenBy({ folders, patterns }: Lists): (name: string) => boolean {
  const [isInFolder, isMatched] = [within(folders), matcherFor(patterns)];
  return (name) => isInFolder(name) || isMatched(name);
}

/** Brings `seen` up to date, with the files `names` too. The caller saves it. */
export function lookAtRules(
  { project: { settings }, list, copy }: Workspace,
  seen: SeenRules,
  names: Iterable<string>,
): void {
  seen.look(
    names,
    ownLines(settings.folders, copy.watched.patterns, list.pins.keys()),
    hiddenBy(settings),
  );
}

/** Each .contaignore that teammates would never get, because git ignores the data around it. */
export function hiddenIgnoreFiles({ project }: Workspace, search: Search, lists: Lists): string[] {
  if (!isInGit(project.root)) return [];
  const isHidden = hiddenBy(lists);
  return [...search.ruleFiles].filter((name) =>
    name.endsWith(IGNORE_FILE) && isHidden(name) && !search.tracked.has(name) &&
    // One that a rule of its own ignores is meant to be private.
    !search.rules.singlingOut(name, false, samplesOfFolder(posix.dirname(name)))
  );
}
