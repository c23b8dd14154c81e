// `conta status`: how the files differ from the list.
import { compareCodePoints, quote } from "../base/text.ts";
import { SeenRules } from "./clone/seen_rules.ts";
import { searchForNew } from "./files/changes.ts";
import { hiddenIgnoreFiles, lookAtRules } from "./files/rule_files.ts";
import { isModified, saveStamps, type State, survey, type Workspace } from "./files/survey.ts";
import { LIST_FILE } from "./find.ts";
import { within } from "./pins/names.ts";

export interface Status {
  /** git has left two pins for them, or they are `modified` and their pin has changed too. */
  conflicted: string[];
  modified: string[];
  new: string[];
  missing: string[];
  /** Untouched files whose pin has changed, and those that have none any more. */
  outdated: string[];
  leftover: string[];
  unpushed: string[];
}

/** Of the names at or below `roots`. */
export async function statusOf(
  workspace: Workspace,
  isUnpushed: (hash: string) => boolean,
  roots: readonly string[],
): Promise<Status> {
  const { project, list, services: { reporter } } = workspace;
  const isAsked = within(roots);
  const findings = await survey(workspace, isAsked);
  const inState = (...states: State[]): string[] =>
    findings.filter(({ state }) => states.includes(state)).map(({ name }) => name);

  const { search, names: unpinned } = searchForNew(workspace, findings);
  const leftover = inState("leftover");
  const isTracked = within(leftover.length > 0 ? search.tracked : []);
  for (const name of hiddenIgnoreFiles(workspace, search, project.settings)) {
    reporter.warn(
      `git does not have ${quote(name)}, so nor do your teammates: "conta add" stages it`,
    );
  }
  if (list.isUnmerged && list.conflicts.size === 0) {
    reporter.warn(`${LIST_FILE} has git's markers, but no path conflicts: "conta add" merges it`);
  }
  const seen = new SeenRules(project.places);
  lookAtRules(workspace, seen, search.ruleFiles);
  await seen.save();
  await saveStamps(workspace);

  const sorted = (names: Iterable<string>): string[] =>
    [...names].filter(isAsked).sort(compareCodePoints);
  return {
    conflicted: sorted(new Set([...list.conflicts.keys(), ...inState("conflicted")])),
    modified: sorted(findings.filter(isModified).map(({ name }) => name)),
    new: sorted(unpinned),
    missing: sorted(inState("missing", "deleted")),
    outdated: sorted(inState("outdated")),
    leftover: sorted(leftover.filter((name) => !isTracked(name))),
    unpushed: sorted(
      list.pins.entries().filter(([, pin]) => isUnpushed(pin.reference.hex)).map(([name]) => name),
    ),
  };
}
