// The ignore rules that this copy has seen. A switch to an older branch, or anyone's commit, can take
// a rule away or undo it with a "!", and `add` would then publish what it kept private.
import { join, posix } from "node:path";
import { ContaError, DiskError, ignoring } from "../../base/errors.ts";
import { isCount, isRecord, listOf, parseJsonIfValid, stringsIn } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny, requireOwnFile } from "../../disk/read.ts";
import { writeStampFile } from "../../disk/stamps.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import { gitIfAny, gitNames, isInGit } from "../git/run.ts";
import { readRules, ruleLines } from "../git/rules.ts";
import { GITIGNORE } from "../git/gitignore.ts";
import { foldersAbove } from "../pins/names.ts";
import { type Places, prepare, RECORD_LIMIT } from "./places.ts";

export const RULES_FILE = "rules.json";

/** Of one .contaignore or .gitignore. */
export interface Seen {
  /** Its lines at the last look. */
  lines: string[];
  /** Those that it had before git took them away, and the "!" lines that git has brought. */
  doubts: string[];
  /** When git put it into a data folder. It may have replaced the user's own there, without a word. */
  arrivedAtMs?: number;
}

/** What is known of a file after a look at it. `staged` is what git's index has. */
export function nextSeen(before: Seen, lines: string[], staged: readonly string[]): Seen {
  const [now, gits] = [lines, staged].map((each) => new Set(each));
  const isNegation = (line: string): boolean => line.startsWith("!");
  // git changes its index along with the file, so where the two differ the user has been at work.
  const taken = before.lines.filter((line) => !isNegation(line) && !gits.has(line));
  // The last line that matches decides, so a "!" also undoes a rule by moving past it.
  const [was, is] = [before.lines, lines].map((each) =>
    new Map(each.map((line, at) => [line, at]))
  );
  const hasMoved = (line: string): boolean =>
    before.lines.slice(was.get(line)).some((later) =>
      !isNegation(later) && (is.get(later) ?? Infinity) < (is.get(line) ?? 0)
    );
  const brought = lines.filter((line) =>
    isNegation(line) && gits.has(line) && (!was.has(line) || hasMoved(line))
  );
  const doubts = new Set([...before.doubts, ...taken, ...brought]);
  const isOpen = (line: string): boolean => isNegation(line) === now.has(line);
  return { ...before, lines, doubts: [...doubts].filter(isOpen) };
}

/** By each file's path from the top of git's working tree. */
export function parseSeen(text: string): Map<string, Seen> {
  return new Map(
    listOf(parseJsonIfValid(text)).filter(isRecord).map(({ path, lines, doubts, arrivedAtMs }) => [
      String(path),
      {
        lines: stringsIn(lines),
        doubts: stringsIn(doubts),
        ...isCount(arrivedAtMs) && { arrivedAtMs },
      },
    ]),
  );
}

export function formatSeen(files: ReadonlyMap<string, Seen>): string {
  return JSON.stringify(Array.from(files, ([path, seen]) => ({ path, ...seen })));
}

export class SeenRules {
  readonly files: Map<string, Seen>;
  /** Whether this copy has not looked before. */
  readonly isFirst: boolean;
  readonly #path: string;
  #text: string | undefined;

  constructor(private readonly places: Places) {
    this.#path = join(places.copy, RULES_FILE);
    requireOwnFile(this.#path, RECORD_LIMIT);
    this.#text = readBytesIfAny(this.#path)?.toString();
    this.isFirst = this.#text === undefined;
    this.files = parseSeen(this.#text ?? "");
  }

  /** For a first look that comes after git has changed the files: starts from those of `commit`. */
  recall(commit: string): void {
    const { top } = this.places;
    const names = [IGNORE_FILE, GITIGNORE].map((name) => `:(glob)**/${name}`);
    const args = ["diff", "--name-only", "--no-renames", "-z", commit, "--", ...names];
    for (const path of ignoring(ContaError, () => gitNames(top, args)) ?? []) {
      const lines = ruleLines(gitIfAny(top, "cat-file", "blob", `${commit}:${path}`) ?? "");
      if (lines.length > 0) this.files.set(path, { lines, doubts: [] });
    }
  }

  /**
   * Reads the files at and above the project's root, those that it knows, and `names`. `ownLines` are
   * conta's own in .gitignore, and `isHidden` says of a name whether git ignores the folder around it.
   */
  look(
    names: Iterable<string>,
    ownLines: ReadonlySet<string>,
    isHidden: (name: string) => boolean,
  ): void {
    const { top, prefix } = this.places;
    if (!isInGit(top)) return;
    const paths = new Set([
      ...["", ...foldersAbove(prefix)].map((folder) => posix.join(folder, GITIGNORE)),
      ...[IGNORE_FILE, ...names].map((name) => prefix + name),
      ...this.files.keys(),
    ]);
    for (const path of paths) {
      const isUsers = (line: string): boolean => path !== prefix + GITIGNORE || !ownLines.has(line);
      const lines = readRules(join(top, path)).map(({ text }) => text).filter(isUsers);
      const known = this.files.get(path);
      if ((known?.lines ?? []).join("\n") === lines.join("\n")) continue;
      const staged = ignoring(ContaError, () => gitIfAny(top, "cat-file", "blob", `:${path}`));
      // What a clone has from the start counts as accepted, like its stores.
      const before = known ?? { lines: this.isFirst ? lines : [], doubts: [] };
      const seen = nextSeen(before, lines, ruleLines(staged ?? ""));
      const hasArrived = !known && staged !== undefined && path.endsWith(IGNORE_FILE) &&
        isHidden(path.slice(prefix.length));
      if (hasArrived) seen.arrivedAtMs = Math.floor(lstatIfAny(join(top, path))?.mtimeMs ?? 0);
      this.files.set(path, { ...seen, doubts: seen.doubts.filter(isUsers) });
    }
  }

  /** It takes no lock, so that `status` can save too. Two commands at once have seen the same. */
  async save(): Promise<void> {
    const text = formatSeen(this.files);
    if (text === this.#text || !isInGit(this.places.top)) return;
    if (!ignoring(DiskError, () => prepare(this.places, "copy"))) return;
    await writeStampFile(this.#path, Buffer.from(text));
    this.#text = text;
  }
}
