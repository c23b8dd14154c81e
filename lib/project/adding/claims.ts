// Which folder or pattern makes a file conta's, in one run of `add`.
import { lstatIfAny } from "../../disk/open_file.ts";
import { samplesOfFolder } from "../git/rules.ts";
import { foldersAbove, within } from "../pins/names.ts";
import { sampleOf } from "../pins/patterns.ts";
import { matcherFor } from "../pins/selection.ts";
import type { Workspace } from "../files/survey.ts";
import type { Targets } from "./targets.ts";
import { amongSources, type Facts, isNote } from "./verdict.ts";

export class Claims {
  /** The named folders that hold only data. They join the project's folders. */
  readonly dataFolders: string[] = [];
  /** The others, each with a file in it that git tracks. */
  readonly mixedFolders = new Map<string, string>();
  readonly isHidden: (name: string) => boolean;
  readonly #folders: Set<string>;
  readonly #isAsked: (name: string) => boolean;
  readonly #isNamed: (name: string) => boolean;
  readonly #isAmongSources: ReturnType<typeof amongSources>;
  readonly #patterns: { sample: string; isAsked: boolean; matches(name: string): boolean }[];

  constructor(
    private readonly workspace: Workspace,
    private readonly targets: Targets,
    tracked: ReadonlySet<string>,
  ) {
    const { project, list, copy: { watched } } = workspace;
    const { folders, patterns } = project.settings;
    const named = [...targets.paths].filter((name) =>
      !list.pins.has(name) && lstatIfAny(project.path(name))?.isDirectory()
    );
    this.isHidden = within(folders);
    const isInPlay = within([...folders, ...named]);
    const sources = [...tracked].filter((name) =>
      isInPlay(name) && !isNote(name) && lstatIfAny(project.path(name))?.isFile()
    );
    const sourceIn = new Map(
      sources.flatMap((name) => foldersAbove(name).map((each) => [each, name])),
    );
    for (const folder of named) {
      const source = this.isHidden(folder) ? undefined : sourceIn.get(folder);
      if (source) this.mixedFolders.set(folder, source);
      else this.dataFolders.push(folder);
    }
    this.#folders = new Set([...folders, ...this.dataFolders]);
    this.#isAsked = within([...watched.folders, ...this.dataFolders]);
    this.#isNamed = within(targets.paths);
    this.#isAmongSources = sources.length > 0
      ? amongSources(sources, list.pins.keys())
      : () => false;
    this.#patterns = [...new Set([...patterns, ...targets.patterns])].map((pattern) => ({
      sample: sampleOf(pattern),
      isAsked: watched.patterns.has(pattern) || targets.patterns.includes(pattern),
      matches: matcherFor([pattern]),
    }));
  }

  on(name: string): Facts["claim"] {
    const patterns = this.#patterns.filter(({ matches }) => matches(name));
    const isPinned = this.workspace.list.pins.has(name);
    if (isPinned && this.#isNamed(name)) return "asked";
    const home = foldersAbove(name).findLast((folder) => this.#folders.has(folder));
    // A pattern does not vouch for it: without that folder, git's rules might have kept it out.
    if (home !== undefined && !this.#isAsked(name)) return "unasked";
    if (patterns.some(({ isAsked }) => isAsked)) return "asked";
    if (home !== undefined && (isPinned || !this.#isAmongSources(name, home))) return "asked";
    return isPinned || patterns.length > 0 ? "unasked" : undefined;
  }

  /** Paths that stand for all that was asked for together with `name`. See `GitRules.singlingOut`. */
  samplesFor(name: string): string[] {
    const { paths } = this.targets;
    const isWhole = (folder: string): boolean =>
      paths.has(name) || paths.has(folder) || this.#folders.has(folder);
    const patterns = this.#patterns.filter(({ matches, isAsked }) => isAsked && matches(name));
    return [
      ...samplesOfFolder(foldersAbove(name).findLast(isWhole) ?? ""),
      ...patterns.map(({ sample }) => sample),
    ];
  }
}
