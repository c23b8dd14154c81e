// Looks for the files of a project that could be pinned.
import { existsSync } from "node:fs";
import { posix, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Stats } from "../../platform/native.ts";
import { IGNORE_FILE, isOwnName, verdictsBelow } from "../../worktree/ignored.ts";
import { isGitFolderName } from "../../worktree/names.ts";
import { rawName, requireText, textOf } from "../../worktree/raw_names.ts";
import { childrenOf } from "../../worktree/walk.ts";
import { LIST_FILE, SETTINGS_FILE } from "../find.ts";
import { trackedFiles } from "../git/run.ts";
import { GitRules, samplesOfFolder } from "../git/rules.ts";
import { GITIGNORE, ownLines } from "../git/gitignore.ts";
import { foldersAbove, within } from "../pins/names.ts";
import { isNestedRoot } from "./nested.ts";
import { baseOf, sampleOf } from "../pins/patterns.ts";
import { matcherFor } from "../pins/selection.ts";
import { TreeView, type Workspace } from "./survey.ts";

export interface Candidate {
  name: string;
  stats: Stats;
}

/** Git's own, which it must go on seeing. */
const GIT_FILES = [".gitignore", ".gitattributes", ".gitmodules", ".gitkeep"];

/** Narrows a search. Both take a name. */
interface Filter {
  takes(file: string): boolean;
  enters(folder: string): boolean;
}

export class Search {
  /** All but folders. A folder that is pinned as one object is a candidate itself. */
  readonly found = new Map<string, Candidate>();
  /** Each .contaignore and .gitignore below the root, in the folders that it has entered. */
  readonly ruleFiles = new Set<string>();
  /** Other projects and repositories. */
  readonly nested = new Set<string>();
  /** Those, and the stores and caches, that it has not looked into. */
  readonly passedOver = new Set<string>();
  /** The folders that git ignores, in which no pattern was looked for. */
  readonly unsearched = new Set<string>();
  /** What .contaignore says of a name. */
  readonly verdictOn: ReturnType<typeof verdictsBelow>;
  readonly #tree: TreeView;
  readonly #foreign: Set<string>;
  readonly #entered = new Set<string>();
  #tracked: Set<string> | undefined;
  #rules: GitRules | undefined;

  /** `isSettled` spares a look at the names that the caller has dealt with. */
  constructor(
    private readonly workspace: Workspace,
    private readonly isSettled: (name: string) => boolean = () => false,
  ) {
    const { project, services } = workspace;
    this.#tree = new TreeView(project);
    this.verdictOn = verdictsBelow(project.root);
    this.#foreign = new Set([
      services.cache.root,
      ...project.settings.stores.flatMap(({ url }) =>
        url.protocol === "file:" ? resolve(fileURLToPath(url)) : []
      ),
    ]);
  }

  /** These two start git, which most searches can do without. */
  get tracked(): Set<string> {
    return this.#tracked ??= trackedFiles(this.workspace.project.root);
  }

  get rules(): GitRules {
    const { project: { places, settings }, list, copy } = this.workspace;
    // A pattern that only a commit has named must not cancel the user's rule of the same text.
    return this.#rules ??= new GitRules(
      places,
      ownLines(settings.folders, copy.watched.patterns, list.pins.keys()),
    );
  }

  /** Takes all that is at or below `name`. */
  at(name: string, filter?: Filter): void {
    if (name === "") return this.#list("", filter);
    const stats = this.isSettled(name) ? undefined : this.#tree.stat(name);
    if (!stats || !foldersAbove(name).every((folder) => this.#enter(folder))) return;
    this.#visit(name, stats, filter);
  }

  /** Takes what matches, but not from a folder that git ignores, such as a virtual environment. */
  matching(patterns: readonly string[]): void {
    const { project, list } = this.workspace;
    const isDataFolder = within(project.settings.folders);
    const holdsDataFolder = new Set(project.settings.folders.flatMap(foldersAbove));
    for (const [base, group] of Map.groupBy(patterns, baseOf)) {
      const samples = [...samplesOfFolder(base), ...group.map(sampleOf)];
      const enters = (folder: string): boolean => {
        const isSearched = isDataFolder(folder) || holdsDataFolder.has(folder) ||
          !this.rules.singlingOut(folder, true, samples, this.isWanted);
        if (!isSearched && !list.pins.has(folder)) this.unsearched.add(folder);
        return isSearched;
      };
      this.at(base, { takes: matcherFor(group), enters });
    }
  }

  /** Whether a "!" line in a .contaignore says that this is data, whatever git's rules say. */
  isWanted = (name: string, isFolder: boolean): boolean =>
    this.verdictOn(name, isFolder) === "wanted";

  #visit(name: string, stats: Stats, filter: Filter | undefined): void {
    const base = posix.basename(name);
    const isNotData = GIT_FILES.includes(base) || isGitFolderName(base) || isOwnName(base) ||
      name === SETTINGS_FILE || name === LIST_FILE;
    if (isNotData) return;
    if (this.#foreign.has(this.workspace.project.path(name))) return void this.passedOver.add(name);
    const isEntered = stats.isDirectory() && !this.#isOneObject(name);
    if (!isEntered && filter && !filter.takes(name)) return;
    if (this.verdictOn(name, stats.isDirectory()) === "ignored") return;
    if (!isEntered) this.found.set(name, { name, stats });
    else if ((!filter || filter.enters(name)) && this.#enter(name)) this.#list(name, filter);
  }

  #list(folder: string, filter: Filter | undefined): void {
    const isSkipped = (path: string): boolean => {
      const name = textOf(path);
      // Among source code, a stray name that is not UTF-8 is no concern of conta's.
      if (name === undefined) return filter !== undefined && !filter.takes(path);
      // Most of what a pattern's search meets is in git.
      return this.isSettled(name) || (filter !== undefined && this.tracked.has(name));
    };
    const path = rawName(this.workspace.project.path(folder));
    for (const child of childrenOf(path, folder && rawName(`${folder}/`), isSkipped)) {
      this.#visit(requireText(child.path), child.stats, filter);
    }
  }

  /** Notes what a folder has. False if it is not this project's. */
  #enter(folder: string): boolean {
    const { project } = this.workspace;
    if (!this.#entered.has(folder) && this.#tree.stat(folder)?.isDirectory()) {
      const names = [IGNORE_FILE, GITIGNORE].map((name) => `${folder}/${name}`);
      if (isNestedRoot(project, folder)) this.nested.add(folder);
      else for (const name of names) if (existsSync(project.path(name))) this.ruleFiles.add(name);
    }
    this.#entered.add(folder);
    if (this.nested.has(folder)) this.passedOver.add(folder);
    return !this.nested.has(folder);
  }

  #isOneObject(name: string): boolean {
    const { list, copy } = this.workspace;
    return copy.held.has(name)
      ? copy.held.get(name)?.isFolder === true
      : list.pins.get(name)?.reference.kind === "object";
  }
}
