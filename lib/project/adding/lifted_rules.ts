// Stops `add` at files that were covered by an ignore rule, until git took that away.
import { posix } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { firstFew, printable, quote } from "../../base/text.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import type { Seen, SeenRules } from "../clone/seen_rules.ts";
import { RuleFile } from "../git/rules.ts";
import { foldersAbove } from "../pins/names.ts";
import type { Candidate } from "../files/search.ts";

interface Context {
  seen: SeenRules;
  /** From the top of git's working tree to the project. */
  prefix: string;
  samplesFor(name: string): string[];
}

/** `line` is absent for a file that was there before its folder's .contaignore. */
interface Hit {
  path: string;
  line?: string;
  name: string;
}

export function refuseLifted(files: readonly Candidate[], context: Context): void {
  const groups = Map.groupBy(hitsOn(files, context), ({ path, line }) => {
    if (line === undefined) return `git has brought ${path}, maybe in place of your own`;
    return `${path} has ${line.startsWith("!") ? "gained" : "lost"} the line ${line}`;
  });
  if (groups.size === 0) return;
  const lines = Array.from(
    groups,
    ([cause, [{ name }, ...others]]) =>
      printable(`${cause}: ${quote(name)}${others.length > 0 ? ` and ${others.length} more` : ""}`),
  );
  throw new ContaError(
    `the rules that may have kept these files private have changed:${firstFew(lines)}\n` +
      `Nothing was pinned. List them in ${IGNORE_FILE} or, to publish them, give --allow-ignored. ` +
      `With no path, that accepts the change for good.`,
  );
}

export function liftedAmong(files: readonly Candidate[], context: Context): Set<string> {
  return new Set(hitsOn(files, context).map(({ name }) => name));
}

/** The user has accepted the changes that concern these files, and no others. */
export function acceptLifted(files: readonly Candidate[], context: Context): void {
  for (let hits = hitsOn(files, context); hits.length > 0; hits = hitsOn(files, context)) {
    for (const [path, group] of Map.groupBy(hits, ({ path }) => path)) {
      const lines = new Set(group.map(({ line }) => line));
      const seen = context.seen.files.get(path) ?? { lines: [], doubts: [] };
      seen.doubts = seen.doubts.filter((line) => !lines.has(line));
      if (lines.has(undefined)) delete seen.arrivedAtMs;
    }
  }
}

function hitsOn(files: readonly Candidate[], { seen, prefix, samplesFor }: Context): Hit[] {
  const doubted = [...seen.files].filter(([, each]) => each.doubts.length > 0 || each.arrivedAtMs);
  if (doubted.length === 0) return [];
  const byFolder = Map.groupBy(
    doubted.map(([path, each]) => checkFor(path, each)),
    ({ folder }) => folder,
  );
  return files.flatMap((file) => {
    const whole = prefix + file.name;
    const samples = samplesFor(file.name).map((sample) => prefix + sample);
    const checks = [".", ...foldersAbove(whole)].flatMap((folder) => byFolder.get(folder) ?? []);
    return checks.flatMap(({ hitOn }) => hitOn(file, whole, samples) ?? []);
  });
}

function checkFor(
  path: string,
  { doubts, arrivedAtMs = 0 }: Seen,
): { folder: string; hitOn(file: Candidate, whole: string, samples: string[]): Hit | undefined } {
  const folder = posix.dirname(path);
  const matcherOf = (isNegation: boolean): RuleFile =>
    new RuleFile(
      folder === "." ? "" : `${folder}/`,
      doubts.map((text, line) => ({ path, line, text: text.replace(/^!/, "") }))
        .filter(({ line }) => doubts[line].startsWith("!") === isNegation),
      false,
    );
  const [lost, gained] = [matcherOf(false), matcherOf(true)];
  function hitOn({ name, stats }: Candidate, whole: string, samples: string[]): Hit | undefined {
    // As ever, git's rule for a whole folder counts for nothing.
    const rule = lost.verdictOn(whole, path.endsWith(IGNORE_FILE) ? [] : samples) ??
      gained.verdictOn(whole, []);
    if (typeof rule === "object") return { path, line: doubts[rule.line], name };
    return Math.max(stats.mtimeMs, stats.ctimeMs) < arrivedAtMs ? { path, name } : undefined;
  }
  return { folder, hitOn };
}
