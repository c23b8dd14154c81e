// Sorts the files that `add` has found, and says why it leaves one or stops at it.
import { posix } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { counted, firstFew, printable, quote, shellWord } from "../../base/text.ts";
import { isInside, relativeName } from "../../disk/paths.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import { CONFLICT_ADVICE } from "../advice.ts";
import { SETTINGS_FILE } from "../find.ts";
import { foldersAbove, isAtOrBelow, within } from "../pins/names.ts";
import { matcherFor } from "../pins/selection.ts";
import type { Candidate, Search } from "../files/search.ts";
import type { State, Workspace } from "../files/survey.ts";
import { remadeSinceClone } from "../files/watched.ts";
import type { Claims } from "./claims.ts";
import type { Targets } from "./targets.ts";
import { type Verdict, verdictOn } from "./verdict.ts";

interface Context {
  targets: Targets;
  claims: Claims;
  search: Search;
  states: ReadonlyMap<string, State>;
}

export function choose(workspace: Workspace, context: Context): Candidate[] {
  const { reporter } = workspace.services;
  const { search, claims } = context;
  const verdicts = Map.groupBy(search.found.values(), judge(workspace, context));
  const given = (verdict: Verdict): Candidate[] => verdicts.get(verdict) ?? [];
  /** Less what git would ignore anyway, such as a compiler's leavings. */
  const unclaimed = (verdict: Verdict): Candidate[] =>
    given(verdict).filter(({ name, stats }) =>
      stats.isFile() && !search.tracked.has(name) &&
      !search.rules.singlingOut(name, false, claims.samplesFor(name))
    );

  const [tracked] = given("tracked");
  if (tracked) {
    throw new ContaError(
      `git tracks ${quote(tracked.name)}. To pin it instead, run "git rm --cached" on it first.`,
    );
  }
  if (given("conflict").length > 0) {
    throw new ContaError(
      `these have changed here, and so have their pins:${namesOf(given("conflict"))}\n` +
        `Nothing was pinned. ${CONFLICT_ADVICE}.`,
    );
  }
  const [chosen, unasked] = [given("pin"), given("unasked")].map((some) =>
    some.filter((candidate) => isPinnable(workspace, candidate))
  );
  refuseUnasked(workspace, unasked);
  refuseAmbiguous(workspace, unclaimed("ambiguous"));
  if (claims.mixedFolders.size > 0) {
    const inUse = [...chosen.map(({ name }) => name), ...context.states.keys()];
    const untracked = given("git's").filter(({ name }) => !search.tracked.has(name));
    reportMixed(workspace, claims.mixedFolders, { inUse, untracked, left: unclaimed("git's") });
  }
  if (given("stale").length > 0) {
    reporter.warn(
      `left out ${counted(given("stale").length, "file")} from an earlier version of the list. ` +
        `"conta sync" updates them, and naming one pins it as it is:${namesOf(given("stale"))}`,
    );
  }
  return chosen;
}

/** `inUse` is what is conta's. `left` are those of the `untracked` files that git will see. */
function reportMixed(
  workspace: Workspace,
  mixed: ReadonlyMap<string, string>,
  { inUse, untracked, left }: { inUse: string[]; untracked: Candidate[]; left: Candidate[] },
): void {
  const used = new Set(inUse.flatMap(foldersAbove));
  const leftIn = Map.groupBy(
    left,
    ({ name }) => foldersAbove(name).find((each) => mixed.has(each)),
  );
  for (const [folder, source] of mixed) {
    const why = `git tracks ${quote(source)}, so ${quote(folder)} is not only data`;
    const next = (files: readonly Candidate[]): string =>
      `Name the files that are, or a pattern for them: ${exampleFor(workspace, folder, files)}`;
    if (!used.has(folder)) {
      throw new ContaError(
        `${why}. Nothing was pinned.\n${
          next(untracked)
        }\nIf all of it is data, run "git rm -r --cached" on it first.`,
      );
    }
    const files = leftIn.get(folder);
    if (!files) continue;
    workspace.services.reporter.warn(
      `${why}. These are left to git:${namesOf(files)}\n${next(files)}`,
    );
  }
}

function refuseUnasked(workspace: Workspace, files: readonly Candidate[]): void {
  if (files.length === 0) return;
  const { folders, patterns } = workspace.project.settings;
  const [{ name }] = files;
  const folder = foldersAbove(name).find((each) => folders.includes(each));
  const pattern = patterns.find((each) => matcherFor([each])(name));
  const operand = folder === undefined && pattern ? pattern : pathOf(workspace, folder ?? name);
  throw new ContaError(
    `a commit has made these the project's, but they may have been here before, and private:${
      namesOf(files)
    }\n` +
      `Nothing was pinned. Move them away, or list them in ${IGNORE_FILE}. To publish them, give ` +
      `their folder, pattern or path: conta add ${printable(shellWord(operand))}`,
  );
}

function judge(
  { project, list }: Workspace,
  { targets, claims, search, states }: Context,
): (candidate: Candidate) => Verdict {
  const isTracked = within(search.found.size > 0 ? search.tracked : []);
  const remade = remadeSinceClone(
    project,
    [...search.found.keys()].filter((name) =>
      states.get(name) === "different" && claims.on(name) !== "asked"
    ),
  );
  return ({ name }) =>
    verdictOn({
      state: states.get(name),
      isNamed: targets.paths.has(name),
      isTracked: isTracked(name),
      isUnmerged: list.conflicts.has(name),
      claim: remade.has(name) ? "asked" : claims.on(name),
      isHidden: claims.isHidden(name),
    });
}

function isPinnable({ project, services }: Workspace, { name, stats }: Candidate): boolean {
  if (stats.isFile() || stats.isDirectory()) return true;
  if (stats.isSymbolicLink() && !isInside(project.path(name), project.root)) {
    throw new ContaError(
      `${
        quote(name)
      } is a link that leaves the project. Nothing was pinned: remove it, or list it in ${IGNORE_FILE}.`,
    );
  }
  const why = stats.isSymbolicLink() ? 'a link, which "git add -f" can keep' : "not a regular file";
  services.reporter.warn(`skipped ${quote(name)}: ${why}`);
  return false;
}

function refuseAmbiguous(workspace: Workspace, files: readonly Candidate[]): void {
  if (files.length === 0) return;
  const example = exampleFor(workspace, posix.dirname(files[0].name), files);
  throw new ContaError(
    `these lie among files that git tracks, so they could be data or source code:${
      namesOf(files)
    }\n` +
      `Nothing was pinned. Name those that are data, or a pattern for them: ${example}\n` +
      `The others need "git add -f", until you take their folder out of ${SETTINGS_FILE} and .gitignore.`,
  );
}

/** A command that would pin the largest of `files` in `folder`, and those like it. */
function exampleFor(workspace: Workspace, folder: string, files: readonly Candidate[]): string {
  const [largest] = files.filter(({ name }) => isAtOrBelow(name, folder))
    .sort((a, b) => b.stats.size - a.stats.size);
  const extension = posix.extname(largest?.name ?? "a.bin");
  const operand = extension
    ? `${pathOf(workspace, folder)}/**/*${extension}`
    : pathOf(workspace, largest.name);
  return `conta add ${printable(shellWord(operand))}`;
}

function pathOf({ project }: Workspace, name: string): string {
  return relativeName(".", project.path(name)) || ".";
}

function namesOf(files: readonly Candidate[]): string {
  return firstFew(files.map(({ name }) => printable(name)));
}
