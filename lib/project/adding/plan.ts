// What `add` will do. Planning writes nothing, so it is also the dry run.
import { ContaError } from "../../base/errors.ts";
import { firstFew, printable, quote } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import { foldersAbove, within } from "../names.ts";
import { type Candidate, Search } from "../search.ts";
import { matcherFor } from "../selection.ts";
import { parseFolder } from "../settings.ts";
import { type Finding, remember, survey, type Workspace } from "../survey.ts";
import { updateWatched } from "../watched.ts";
import { choose } from "./choose.ts";
import { Claims } from "./claims.ts";
import { refuseEmptied } from "./emptied.ts";
import { refuseBadNames, refuseOnceLeftOut, refuseSecrets, refuseSingledOut } from "./guards.ts";
import { type Targets, targetsOf } from "./targets.ts";

export interface AddOptions {
  allowSecrets: boolean;
  allowIgnored: boolean;
}

/** By name. */
export interface Changes {
  added: string[];
  changed: string[];
  removed: string[];
}

export interface Plan {
  changes: Changes;
  /** The files behind `added` and `changed`. */
  chosen: Candidate[];
  findings: Finding[];
  /** For the settings. */
  folders: string[];
  patterns: string[];
  /** Each .contaignore that git has to be made to track. */
  toStage: string[];
}

/** Fails on whatever the user must settle first. It updates `workspace.copy` without saving it. */
export async function planAdd(
  workspace: Workspace,
  operands: readonly string[],
  options: AddOptions,
): Promise<Plan> {
  const { project, list, copy } = workspace;
  const targets = targetsOf(workspace, operands);
  const [isBelow, isMatched] = [within(targets.paths), matcherFor(targets.patterns)];
  // Whoever names a file has just changed it, even if no timestamp shows that.
  for (const name of targets.paths) copy.stamps.forget(name);
  const findings = await survey(
    workspace,
    (name) => targets.isAll || isBelow(name) || isMatched(name),
  );
  const states = new Map(findings.map(({ name, state }) => [name, state]));
  const search = new Search(workspace, (name) => states.get(name) === "right");
  const { folders, patterns } = targets.isAll ? project.settings : { folders: [], patterns: [] };
  const pinned = findings.filter(({ pin, found }) => pin && found).map(({ name }) => name);
  for (const name of [...targets.paths, ...folders, ...pinned]) search.at(name);
  search.matching([...targets.patterns, ...patterns]);

  remember(copy, findings);
  updateWatched(workspace);
  const needsGit = search.found.size + targets.paths.size > 0;
  const claims = new Claims(workspace, targets, needsGit ? search.tracked : new Set());
  const chosen = choose(workspace, { targets, claims, search, states });
  refuseIdlePatterns(workspace, targets, search);
  warnOfSkipped(workspace, targets, search, states);
  refuseBadNames(chosen);
  refuseSecrets(project, chosen, options.allowSecrets);
  if (!options.allowIgnored) {
    refuseOnceLeftOut(workspace, chosen, targets.paths);
    refuseSingledOut(workspace, chosen, { targets, claims, search });
  }
  const deleted = findings.filter(({ state }) => state === "deleted");
  await refuseEmptied(workspace, deleted, chosen, targets.paths);
  rememberLeftOut(workspace, search, chosen, targets.paths);

  const names = chosen.map(({ name }) => name);
  return {
    changes: {
      added: names.filter((name) => !list.pins.has(name)),
      changed: names.filter((name) => list.pins.has(name)),
      removed: deleted.map(({ name }) => name),
    },
    chosen,
    findings,
    folders: claims.dataFolders.map(parseFolder),
    patterns: targets.patterns,
    toStage: search.hiddenIgnoreFiles([...project.settings.folders, ...claims.dataFolders]),
  };
}

/** A mistyped path with a "[" in it must not become a pattern for good. */
function refuseIdlePatterns({ project, list }: Workspace, targets: Targets, search: Search): void {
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

function warnOfSkipped(
  { project, services: { reporter } }: Workspace,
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
    if (!search.leftOut.has(name) && lstatIfAny(project.path(name))?.isDirectory() !== false) {
      continue;
    }
    reporter.warn(`skipped ${quote(name)}: it is git's own file, or ${IGNORE_FILE} names it`);
  }
  if (targets.patterns.length > 0 && search.unsearched.size > 0) {
    reporter.note(unsearchedIn(search));
  }
}

/** A name is forgotten once it is gone, or has been let through with all that is in it. */
function rememberLeftOut(
  { project, copy }: Workspace,
  { leftOut }: Search,
  chosen: readonly Candidate[],
  named: ReadonlySet<string>,
): void {
  const earlier = copy.leftOut.difference(leftOut);
  const passed = new Set(
    earlier.size === 0
      ? []
      : chosen.flatMap(({ name }) => named.has(name) ? name : [name, ...foldersAbove(name)]),
  );
  const kept = earlier.values().filter((name) =>
    !passed.has(name) && lstatIfAny(project.path(name))
  );
  copy.leftOut = leftOut.union(new Set(kept));
}
