// The user's work that no pin has yet.
import { compareCodePoints, firstFew, printable } from "../../base/text.ts";
import { within } from "../pins/names.ts";
import { Search } from "./search.ts";
import { type Finding, isModified, saveStamps, survey, type Workspace } from "./survey.ts";
import { twinsAmong } from "./twins.ts";

/** The files in the project's folders, or that match its patterns, which neither it nor git has. */
export function searchForNew(
  workspace: Workspace,
  findings: readonly Finding[],
): { search: Search; names: string[] } {
  const { folders, patterns } = workspace.project.settings;
  const accounted = new Set(
    findings.filter(({ found, state }) => found && state !== "released").map(({ name }) => name),
  );
  const search = new Search(workspace, (name) => accounted.has(name));
  for (const folder of folders) search.at(folder);
  search.matching(patterns);
  for (const name of twinsAmong(workspace, search.found.keys()).keys()) search.found.delete(name);
  const unpinned = [...search.found.values()].filter(({ stats }) => stats.isFile());
  const isTracked = within(unpinned.length > 0 ? search.tracked : []);
  return { search, names: unpinned.map(({ name }) => name).filter((name) => !isTracked(name)) };
}

/** The modified files and the new ones. */
export async function unaddedFiles(workspace: Workspace): Promise<string[]> {
  const findings = await surveyAll(workspace);
  return [...modifiedAmong(findings), ...searchForNew(workspace, findings).names];
}

/** At a commit or a push, which the user may take to include them. */
export async function warnOfEdits(workspace: Workspace): Promise<void> {
  const names = modifiedAmong(await surveyAll(workspace));
  if (names.length === 0) return;
  workspace.services.reporter.warn(
    `these are edited and not added, so no commit has them ("conta add" pins them):${
      firstFew(names.map(printable))
    }`,
  );
}

export async function surveyAll(workspace: Workspace): Promise<Finding[]> {
  const findings = await survey(workspace);
  await saveStamps(workspace);
  return findings;
}

function modifiedAmong(findings: readonly Finding[]): string[] {
  return findings.filter(isModified).map(({ name }) => name).sort(compareCodePoints);
}
