// The rules by which git ignores files. git itself names only the one that decides, which in a data
// folder is the line for the whole folder, so they are read here.
import { join, resolve } from "node:path";
import ignoreRules from "ignore";
import { ContaError, ignoring } from "../../base/errors.ts";
import { lstatIfAny, statIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny, requireSize } from "../../disk/read.ts";
import { RULES_LIMIT } from "../../worktree/ignored.ts";
import type { Places } from "../clone/places.ts";
import { gitIfAny, gitPath, isInGit } from "./run.ts";
import { GITIGNORE } from "./gitignore.ts";
import { foldersAbove } from "../pins/names.ts";
import { ANY_NAME } from "../pins/patterns.ts";

export interface Rule {
  path: string;
  line: number;
  text: string;
}

type Matcher = ReturnType<typeof ignoreRules>;

/** Samples of a whole folder, for `GitRules.singlingOut`. */
export function samplesOfFolder(folder: string): string[] {
  const sample = folder ? `${folder}/${ANY_NAME}` : ANY_NAME;
  return [sample, `${sample}/${ANY_NAME}`];
}

/** Without comments and blank lines. */
export function ruleLines(text: string): string[] {
  return rulesIn(text, "").map((rule) => rule.text);
}

function rulesIn(text: string, path: string): Rule[] {
  return text.replace(/^\ufeff/, "").split(/\r\n|[\r\n]/)
    .map((text, at) => ({ path, line: at + 1, text }))
    .filter(({ text }) => !/^(#|\s*$)/.test(text));
}

/** In the working tree, git follows no link to such a file. */
export function readRules(path: string, stat = lstatIfAny): Rule[] {
  const stats = stat(path);
  if (!stats?.isFile()) return [];
  requireSize(path, stats.size, RULES_LIMIT);
  return rulesIn(readBytesIfAny(path)?.toString() ?? "", path);
}

/** One file of rules, whose paths start from `base`. */
export class RuleFile {
  /** By the lines that each leaves out. */
  readonly #without = new Map<string, Matcher>();
  readonly #bySamples = new Map<string, Matcher>();

  constructor(
    readonly base: string,
    private readonly rules: readonly Rule[],
    private readonly ignorecase: boolean,
  ) {}

  /** The rule that ignores `path`, or "wanted" for one with "!". Those that ignore a sample are left out. */
  verdictOn(path: string, samples: readonly string[]): Rule | "wanted" | undefined {
    const matcher = this.#bySamples.getOrInsertComputed(
      samples.join("\0"),
      () => this.#sparing(samples),
    );
    const { ignored, unignored, rule } = matcher.test(path.slice(this.base.length));
    if (ignored) return this.rules[Number(rule?.mark)];
    return unignored ? "wanted" : undefined;
  }

  #sparing(samples: readonly string[]): Matcher {
    const below = samples.filter((sample) => sample.startsWith(this.base));
    for (const dropped: number[] = [];;) {
      const matcher = this.#without.getOrInsertComputed(
        dropped.join(),
        () =>
          ignoreRules({ ignorecase: this.ignorecase, allowRelativePaths: true }).add(
            this.rules.map(({ text }, at) => ({ pattern: text, mark: `${at}` }))
              .filter((_rule, at) => !dropped.includes(at)),
          ),
      );
      const hit = below.map((sample) => matcher.test(sample.slice(this.base.length)))
        .find(({ ignored }) => ignored);
      if (!hit?.rule) return matcher;
      dropped.push(Number(hit.rule.mark));
    }
  }
}

export class GitRules {
  readonly #byFolder = new Map<string, RuleFile[]>();
  readonly #ignorecase: boolean;
  readonly #outside: RuleFile[];

  /** `ownLines` are those that conta keeps in the project's .gitignore. */
  constructor(
    private readonly places: Pick<Places, "top" | "prefix">,
    private readonly ownLines: ReadonlySet<string>,
  ) {
    const { top } = places;
    const ask = (question: () => string | undefined): string | undefined =>
      isInGit(top) ? ignoring(ContaError, question) : undefined;
    const setting = (...args: string[]): string | undefined =>
      ask(() => gitIfAny(top, "config", ...args));
    this.#ignorecase = setting("--bool", "core.ignoreCase") === "true";
    const usual = process.env.XDG_CONFIG_HOME
      ? `${process.env.XDG_CONFIG_HOME}/git`
      : "~/.config/git";
    this.#outside = [
      ask(() => gitPath(top, "info/exclude")),
      setting("--path", "--default", `${usual}/ignore`, "core.excludesFile"),
    ].flatMap((path) => path ? this.#read(resolve(top, path), "", statIfAny) : []);
  }

  /**
   * The rule by which git ignores `name`, or a folder above it. `samples` stand for all that the user
   * has asked for, and a rule that ignores one of them singles nothing out. `isWanted` overrules git.
   * Where one file's "!" lets in a folder that another file ignores, this errs towards ignoring.
   */
  singlingOut(
    name: string,
    isFolder: boolean,
    samples: readonly string[],
    isWanted: (name: string, isFolder: boolean) => boolean = () => false,
  ): Rule | undefined {
    const { prefix } = this.places;
    const fromTop = samples.map((sample) => prefix + sample);
    for (const level of [...foldersAbove(name), name]) {
      const isLevelFolder = isFolder || level !== name;
      const rule = this.#ruleFor(prefix + level, isLevelFolder, fromTop);
      if (rule) {
        return isWanted(level, isLevelFolder) || isWanted(name, isFolder) ? undefined : rule;
      }
    }
  }

  #ruleFor(path: string, isFolder: boolean, samples: readonly string[]): Rule | undefined {
    for (const file of this.#filesFor(path.slice(0, path.lastIndexOf("/") + 1))) {
      const verdict = file.verdictOn(isFolder ? `${path}/` : path, samples);
      if (verdict) return verdict === "wanted" ? undefined : verdict;
    }
  }

  /** Those that apply in `folder`, which is "" or ends in a slash. The first that has a word to say decides. */
  #filesFor(folder: string): RuleFile[] {
    return this.#byFolder.getOrInsertComputed(folder, () => [
      ...this.#read(join(this.places.top, folder, GITIGNORE), folder),
      ...folder ? this.#filesFor(folder.replace(/[^/]*\/$/, "")) : this.#outside,
    ]);
  }

  #read(path: string, base: string, stat = lstatIfAny): RuleFile[] {
    const isProjects = path === join(this.places.top, this.places.prefix, GITIGNORE);
    const rules = readRules(path, stat).filter(({ text }) =>
      !isProjects || !this.ownLines.has(text)
    );
    return rules.length > 0 ? [new RuleFile(base, rules, this.#ignorecase)] : [];
  }
}
