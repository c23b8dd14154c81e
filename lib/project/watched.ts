// A line in `folders` or `patterns` may come with any commit, and name files that are private here.
// So a bare `add` follows it only once this copy knows that it catches nothing that was here before.
import { resolve } from "node:path";
import { ContaError, ignoring } from "../base/errors.ts";
import { lstatIfAny } from "../disk/open_file.ts";
import { readBytesIfAny } from "../disk/read.ts";
import { LIST_FILE, SETTINGS_FILE } from "./find.ts";
import { gitIfAny, isInGit, ownFileIn } from "./git.ts";
import { PinDocument } from "./pin_document.ts";
import type { Project } from "./project.ts";
import { Search } from "./search.ts";
import { LIST_KEYS, type ListKey, parseSettings } from "./settings.ts";
import type { Workspace } from "./survey.ts";

/** Brings `copy.watched` up to date with the settings. */
export function updateWatched(workspace: Workspace): void {
  const { project, copy } = workspace;
  for (const key of LIST_KEYS) {
    const named = new Set(project.settings[key]);
    // A line that goes and comes back is judged anew.
    const watched = copy.watched[key] = copy.watched[key].intersection(named);
    for (const entry of named.difference(watched)) {
      // Where git is missing or a folder cannot be read, nothing is known.
      if (ignoring(ContaError, () => mayWatch(workspace, key, entry))) watched.add(entry);
    }
  }
}

function mayWatch(workspace: Workspace, key: ListKey, entry: string): boolean {
  const { project, copy } = workspace;
  if (!isInGit(project.root)) return true;
  const search = new Search(workspace, (name) => copy.held.has(name));
  if (key === "folders") search.at(entry);
  else search.matching([entry]);
  const strays = [...search.found.keys(), ...search.leftOut].filter((name) =>
    !search.tracked.has(name)
  );
  if (strays.length === 0) return true;

  const isNamedIn = (commit: string): boolean | undefined => {
    const text = ownFileIn(project.root, commit, SETTINGS_FILE);
    return text === undefined ? undefined : parseSettings(text, project.root)[key].includes(entry);
  };
  // What git brings it also stages, so a line that the index lacks was written by the user.
  if (!(isNamedIn("") ?? search.tracked.has(SETTINGS_FILE))) return true;
  const first = firstCheckout(project);
  return first !== undefined && isNamedIn(first.commit) === true && strays.every(first.isBefore);
}

/** Those of `names` that the clone came with a pin for, and that were made since, as by a CI job. */
export function remadeSinceClone(project: Project, names: readonly string[]): Set<string> {
  if (names.length === 0 || !isInGit(project.root)) return new Set(names);
  const first = firstCheckout(project);
  if (!first) return new Set();
  const text = ownFileIn(project.root, first.commit, LIST_FILE) ?? "";
  const pins = ignoring(ContaError, () => PinDocument.parse(text).pins);
  return new Set(names.filter((name) => pins?.has(name) && first.isBefore(name)));
}

/** The commit with which this working tree began, if git's log still goes back that far. */
function firstCheckout(
  project: Project,
): { commit: string; isBefore(name: string): boolean } | undefined {
  const path = gitIfAny(project.root, "rev-parse", "--git-path", "logs/HEAD");
  const log = path && readBytesIfAny(resolve(project.root, path))?.toString("latin1", 0, 4096);
  const [, commit, seconds] =
    /^0+ (\w+) [^\n>]*> (\d+) \S+(?:\t(?!initial pull)|\n)/.exec(log ?? "") ?? [];
  if (!commit) return undefined;
  // git can also check out into a folder that is in use.
  const isBefore = (name: string): boolean =>
    Number(seconds) * 1000 <= (lstatIfAny(project.path(name))?.ctimeMs ?? 0) + CLOCK_LAG_MS;
  return { commit, isBefore };
}

/** A file's times come from a coarser clock than git's. */
const CLOCK_LAG_MS = 1000;
