// What `add` will do. Planning changes no file of the project, so it is also the dry run.
import type { SeenRules } from "../clone/seen_rules.ts";
import { within } from "../pins/names.ts";
import { hiddenIgnoreFiles, lookAtRules } from "../files/rule_files.ts";
import { type Candidate, Search } from "../files/search.ts";
import { matcherFor } from "../pins/selection.ts";
import { parseFolder } from "../pins/settings.ts";
import { type Finding, remember, survey, type Workspace } from "../files/survey.ts";
import { takeStock } from "../files/take_stock.ts";
import { twinsAmong } from "../files/twins.ts";
import { choose } from "./choose.ts";
import { Claims } from "./claims.ts";
import { refuseEmptied } from "./emptied.ts";
import { refuseBadNames, refuseLfsPointers, refuseSecrets, refuseSingledOut } from "./guards.ts";
import { acceptLifted, refuseLifted } from "./lifted_rules.ts";
import { refuseIdlePatterns, warnOfSkipped } from "./skipped.ts";
import { targetsOf } from "./targets.ts";

export interface AddOptions {
  allowSecrets: boolean;
  allowIgnored: boolean;
  isDryRun: boolean;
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
  /** With the changes that --allow-ignored has accepted. */
  seen: SeenRules;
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
  remember(copy, findings);
  const seen = await takeStock(workspace, options);
  const search = new Search(workspace, (name) => states.get(name) === "right");
  const { folders, patterns } = targets.isAll ? project.settings : { folders: [], patterns: [] };
  const pinned = findings.filter(({ pin, found }) => pin && found).map(({ name }) => name);
  for (const name of [...targets.paths, ...folders, ...pinned]) search.at(name);
  search.matching([...targets.patterns, ...patterns]);
  // As with git, a change of case alone counts only if the file is named.
  const respelt: string[] = [];
  for (const [name, pin] of twinsAmong(workspace, search.found.keys())) {
    if (targets.paths.has(name)) respelt.push(pin);
    search.found.delete(targets.paths.has(name) ? pin : name);
  }

  lookAtRules(workspace, seen, search.ruleFiles);
  // Even if it stops: the rule that stops it now may be gone by the next run.
  if (!options.isDryRun) await seen.save();

  const needsGit = search.found.size + targets.paths.size > 0;
  const claims = new Claims(workspace, targets, needsGit ? search.tracked : new Set());
  const chosen = choose(workspace, { targets, claims, search, states });
  refuseIdlePatterns(workspace, targets, search);
  warnOfSkipped(workspace, targets, search, states);
  refuseBadNames(chosen);
  refuseSecrets(project, chosen, options.allowSecrets);
  // A file that is named alone is surely meant.
  const isSole = (name: string): boolean => targets.paths.size === 1 && targets.paths.has(name);
  const fresh = chosen.filter(({ name }) => !copy.held.has(name) && !isSole(name));
  const { prefix } = project.places;
  const lifted = { seen, prefix, samplesFor: (name: string) => claims.samplesFor(name) };
  // A run that looks at only some files does not speak for the others that a rule covered.
  if (options.allowIgnored && targets.isAll) acceptLifted(fresh, lifted);
  if (!options.allowIgnored) {
    refuseSingledOut(workspace, chosen, { targets, claims, search });
    refuseLifted(fresh, lifted);
  }
  if (options.isDryRun) refuseLfsPointers(project, chosen);
  const deleted = findings.filter(({ state }) => state === "deleted");
  await refuseEmptied(workspace, deleted, chosen, targets.paths);

  const names = chosen.map(({ name }) => name);
  return {
    changes: {
      added: names.filter((name) => !list.pins.has(name)),
      changed: names.filter((name) => list.pins.has(name)),
      removed: [...deleted.map(({ name }) => name), ...respelt],
    },
    chosen,
    findings,
    folders: claims.dataFolders.map(parseFolder),
    patterns: targets.patterns,
    toStage: hiddenIgnoreFiles(workspace, search, {
      folders: [...project.settings.folders, ...claims.dataFolders],
      patterns: [...project.settings.patterns, ...targets.patterns],
    }),
    seen,
  };
}
