// Tells the user what `add` did not take, though they may have expected it to.
import { ContaError } from "../../base/errors.ts";
import { firstFew, printable, quote } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import { foldersAbove, within } from "../pins/names.ts";
import type { Search } from "../files/search.ts";
import { matcherFor } from "../pins/selection.ts";
import type { Workspace } from "../files/survey.ts";
import type { Targets } from "./targets.ts";

/** A mistyped path with a "[" in it must not become a pattern for good. */
export function refuseIdlePatterns(
  { project, list }: Workspace,
  targets: Targets,
  search: Search,
): void {
  for (const pattern of targets.patterns) {
    const matches = matcherFor([pattern]);
    const isInUse = search.found.keys().some(matches) || list.pins.keys().some(matches);
    if (isInUse || project.settings.patterns.includes(pattern)) continue;
    const tracked = search.tracked.values().find(matches);
    const next = tracked
      ? `git tracks ${quote(tracked)}: to pin it instead, run "git rm --cached" on it first.`
      : unsearchedIn(search) || "Check its spelling.";
    throw new ContaError(
      `the pattern ${quote(pattern)} matches no file that can be pinned. ${next}`,
    );
  }
}

function unsearchedIn({ unsearched }: Search): string {
  if (unsearched.size === 0) return "";
  return "A pattern reaches into a folder that git ignores only if it starts with that folder:" +
    firstFew([...unsearched].map((name) => `${printable(name)}/`));
}

export function warnOfSkipped(
  { project, list, services: { reporter } }: Workspace,
  targets: Targets,
  search: Search,
  states: ReadonlyMap<string, unknown>,
): void {
  // A pattern's search meets every submodule, and nobody expects it to go in.
  const isExpected = within([...targets.paths, ...project.settings.folders]);
  const pinnedIn = new Set(search.nested.size > 0 ? states.keys().flatMap(foldersAbove) : []);
  for (const folder of search.nested) {
    if (!pinnedIn.has(folder) && (!isExpected(folder) || search.tracked.has(folder))) continue;
    const next = pinnedIn.has(folder)
      ? '"conta rm --keep" unpins what is pinned in it'
      : `${IGNORE_FILE} can name it`;
    reporter.warn(
      `skipped ${quote(folder)}, which is a project or git repository of its own: ${next}`,
    );
  }
  for (const name of targets.paths) {
    if (search.found.has(name) || states.has(name)) continue;
    const isFolder = lstatIfAny(project.path(name))?.isDirectory();
    if (isFolder !== false && search.verdictOn(name, true) !== "ignored") continue;
    reporter.warn(`skipped ${quote(name)}: it is git's own file, or ${IGNORE_FILE} names it`);
  }
  const listed = [...states.keys()].filter((name) =>
    list.pins.has(name) && search.verdictOn(name, false) === "ignored"
  );
  if (listed.length > 0) {
    reporter.warn(
      `${IGNORE_FILE} names these, so no edit of them is taken. But they are pinned, and a push ` +
        `sends them, until "conta rm --keep" unpins them:${firstFew(listed.map(printable))}`,
    );
  }
  if (targets.patterns.length > 0 && search.unsearched.size > 0) {
    reporter.note(unsearchedIn(search));
  }
}
