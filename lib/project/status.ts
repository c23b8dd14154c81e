import { DiskError, ignoring } from "../base/errors.ts";
import { compareCodePoints, quote } from "../base/text.ts";
import { prepare } from "./clone/places.ts";
import { SeenRules } from "./clone/seen_rules.ts";
import { within } from "./pins/names.ts";
import { hiddenIgnoreFiles, lookAtRules } from "./files/rule_files.ts";
import { Search } from "./files/search.ts";
import { type State, survey, type Workspace } from "./files/survey.ts";

export interface Status {
  modified: string[];
  new: string[];
  missing: string[];
  /** Untouched files whose pin has changed, and those that have none any more. */
  outdated: string[];
  leftover: string[];
  unpushed: string[];
}

export async function statusOf(
  workspace: Workspace,
  isUnpushed: (hash: string) => boolean,
): Promise<Status> {
  const { project, list, copy, services: { reporter } } = workspace;
  const findings = await survey(workspace);
  const inState = (...states: State[]): string[] =>
    findings.filter(({ state }) => states.includes(state)).map(({ name }) => name);

  const accounted = new Set(
    findings.filter(({ found, state }) => found && state !== "released").map(({ name }) => name),
  );
  const search = new Search(workspace, (name) => accounted.has(name));
  for (const folder of project.settings.folders) search.at(folder);
  search.matching(project.settings.patterns);
  const unpinned = [...search.found.values()].filter(({ stats }) => stats.isFile())
    .map(({ name }) => name);
  const leftover = inState("leftover");
  const isTracked = within(unpinned.length + leftover.length > 0 ? search.tracked : []);
  for (const name of hiddenIgnoreFiles(workspace, search, project.settings)) {
    reporter.warn(
      `git does not have ${quote(name)}, so nor do your teammates: "conta add" stages it`,
    );
  }
  const seen = new SeenRules(project.places);
  lookAtRules(workspace, seen, search.ruleFiles);
  await seen.save();

  if (copy.stamps.hasChanged && ignoring(DiskError, () => prepare(project.places, "copy"))) {
    await copy.stamps.save((name) => list.pins.has(name) || copy.held.has(name));
  }
  const sorted = (names: string[]): string[] => names.sort(compareCodePoints);
  return {
    modified: sorted(inState("edited", "different")),
    new: sorted(unpinned.filter((name) => !isTracked(name))),
    missing: sorted(inState("missing", "deleted")),
    outdated: sorted(inState("outdated")),
    leftover: sorted(leftover.filter((name) => !isTracked(name))),
    unpushed: sorted(
      [...list.pins].filter(([, pin]) => isUnpushed(pin.reference.hex)).map(([name]) => name),
    ),
  };
}
