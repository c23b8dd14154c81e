// The folder that is being pushed.
import { ContaError } from "../../../base/errors.ts";
import { Findings } from "../../../base/findings.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { counted, quote } from "../../../base/text.ts";
import { isExecutable, statIfAny } from "../../../disk/open_file.ts";
import type { Stats } from "../../../platform/native.ts";
import { ignoredBelow } from "../../../worktree/ignored.ts";
import { isSafeName } from "../../../worktree/names.ts";
import { quoteRaw, requireText, textOf } from "../../../worktree/raw_names.ts";
import { walk, type WalkEntry } from "../../../worktree/walk.ts";
import { FILE_LIMIT } from "../format/names.ts";

export interface LocalFile {
  /** Below the folder. */
  path: string;
  stats: Stats;
}

/** Refuses, by name, all that the format cannot hold, and says what it will not keep. */
export function scanFolder(root: string, reporter: Reporter): LocalFile[] {
  if (!statIfAny(root)?.isDirectory()) throw new ContaError(`${quote(root)} is not a folder`);
  const findings = new Findings();
  const entries = [...walk(root, ignoredBelow(root))];
  for (const entry of entries) {
    const problem = problemWith(entry);
    if (problem) findings.problems.add(`${quoteRaw(entry.full)} ${problem}`);
  }
  findings.throwIfAny("A vault cannot hold that. Nothing was pushed: move it out of the folder.");

  const warnOf = (what: string, kind: string, found: WalkEntry[]): void => {
    if (found.length === 0) return;
    reporter.warn(
      `${what} are not kept: ${counted(found.length, kind)}, such as ${quoteRaw(found[0].path)}`,
    );
  };
  const files = entries.filter(({ stats }) => stats.isFile());
  // The walk gives a folder's first child right after it.
  const empty = entries.filter(({ path, stats }, at) =>
    stats.isDirectory() && !entries[at + 1]?.path.startsWith(`${path}/`)
  );
  warnOf("empty folders", "folder", empty);
  warnOf("file modes", "executable", files.filter(({ stats }) => isExecutable(stats)));
  return files.map(({ path, stats }) => ({ path: requireText(path), stats }));
}

function problemWith({ name, stats }: WalkEntry): string | undefined {
  if (textOf(name) === undefined || !isSafeName(name)) {
    return "has a name that is not UTF-8, or has a backslash";
  }
  if (stats.isSymbolicLink()) return "is a symlink";
  if (stats.isDirectory()) return undefined;
  if (!stats.isFile()) return "is not a regular file";
  if (stats.size > FILE_LIMIT) return "is over 256 MiB, the most that one file may be";
}
