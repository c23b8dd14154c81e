// A line in `folders` or `patterns` may come with any commit, and name files that are private here.
// So a bare `add` follows it only once this copy knows that it catches nothing that was here before.
import { ContaError, ignoring } from "../../base/errors.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny } from "../../disk/read.ts";
import { LIST_FILE, SETTINGS_FILE } from "../find.ts";
import { GitError, gitPath, isInGit, ownFileIn } from "../git/run.ts";
import { GitRules, samplesOfFolder } from "../git/rules.ts";
import { ownLines } from "../git/gitignore.ts";
import { baseOf, sampleOf } from "../pins/patterns.ts";
import { PinDocument } from "../pins/document.ts";
import type { Project } from "../project.ts";
import { Search } from "./search.ts";
import { LIST_KEYS, type ListKey, parseSettings, type ProjectSettings } from "../pins/settings.ts";
import type { Workspace } from "./survey.ts";

/** Brings `copy.watched` up to date with the settings. `seenLines` are .gitignore's at the last look. */
export function updateWatched(workspace: Workspace, seenLines: readonly string[]): void {
  const { project, list, copy } = workspace;
  const search = new Search(workspace, (name) => copy.held.has(name));
  const history = new History(project);
  let rules: GitRules | undefined;

  /** Whether following it would publish what git was told to ignore, such as `kaggle.json`. */
  function undoesRule(pattern: string): boolean {
    const { folders, patterns } = project.settings;
    rules ??= new GitRules(project.places, ownLines(folders, patterns, list.pins.keys()));
    return seenLines.includes(pattern) ||
      rules.singlingOut(sampleOf(pattern), false, samplesOfFolder(baseOf(pattern))) !== undefined;
  }
  function mayWatch(key: ListKey, entry: string): boolean {
    if (!isInGit(project.root)) return true;
    search.found.clear();
    search.passedOver.clear();
    if (key === "folders") search.at(entry);
    else search.matching([entry]);
    const strays = [...search.found.keys(), ...search.passedOver].filter((name) =>
      !search.tracked.has(name)
    );
    if (strays.length === 0 && (key === "folders" || !undoesRule(entry))) return true;
    // What git brings it also stages, so a line that the index lacks was written by the user.
    if (!(history.names("", key, entry) ?? search.tracked.has(SETTINGS_FILE))) return true;
    const first = copy.dropped.has(entry) ? null : history.first;
    return first !== null && history.names(first.commit, key, entry) === true &&
      strays.every(first.predates);
  }

  for (const key of LIST_KEYS) {
    const named = new Set(project.settings[key]);
    // A line that goes and comes back is judged anew.
    copy.dropped = copy.dropped.union(copy.watched[key].difference(named));
    const watched = copy.watched[key] = copy.watched[key].intersection(named);
    for (const entry of named.difference(watched)) {
      // Where git is missing or a folder cannot be read, nothing is known.
      if (ignoring(ContaError, () => mayWatch(key, entry))) watched.add(entry);
    }
  }
}

/** Asks git each thing once, however many folders there are. */
class History {
  readonly #settings = new Map<string, ProjectSettings | undefined>();
  #first: Checkout | null | undefined;

  constructor(private readonly project: Project) {}

  get first(): Checkout | null {
    if (this.#first === undefined) this.#first = firstCheckout(this.project) ?? null;
    return this.#first;
  }

  /** Whether the settings in `commit`, or in the index for "", have that line. Undefined if it has none. */
  names(commit: string, key: ListKey, entry: string): boolean | undefined {
    const { root } = this.project;
    return this.#settings.getOrInsertComputed(commit, () => {
      const text = ownFileIn(root, commit, SETTINGS_FILE);
      return text === undefined ? undefined : parseSettings(text, root);
    })?.[key].includes(entry);
  }
}

/** Those of `names` that the clone came with a pin for, and that were made since, as by a CI job. */
export function remadeSinceClone(project: Project, names: readonly string[]): Set<string> {
  if (names.length === 0 || !isInGit(project.root)) return new Set(names);
  const first = firstCheckout(project);
  if (!first) return new Set();
  const text = ownFileIn(project.root, first.commit, LIST_FILE) ?? "";
  const pins = ignoring(ContaError, () => PinDocument.parse(text).pins);
  return new Set(names.filter((name) => pins?.has(name) && first.predates(name)));
}

interface Checkout {
  commit: string;
  /** Whether it is older than that file. */
  predates(name: string): boolean;
}

/** The one with which this working tree began, if git's log still goes back that far. */
function firstCheckout(project: Project): Checkout | undefined {
  const path = ignoring(GitError, () => gitPath(project.root, "logs/HEAD"));
  const log = path && readBytesIfAny(path)?.toString("latin1", 0, 4096);
  const [, commit, seconds] =
    /^0+ (\w+) [^\n>]*> (\d+) \S+(?:\t(?!initial pull)|\n)/.exec(log ?? "") ?? [];
  if (!commit) return undefined;
  // git can also check out into a folder that is in use.
  const predates = (name: string): boolean =>
    Number(seconds) * 1000 <= (lstatIfAny(project.path(name))?.ctimeMs ?? 0) + CLOCK_LAG_MS;
  return { commit, predates };
}

/** A file's times come from a coarser clock than git's. */
const CLOCK_LAG_MS = 1000;
