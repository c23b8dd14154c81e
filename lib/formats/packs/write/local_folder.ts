// The folder that is being pushed.
import { ContaError } from "../../../base/errors.ts";
import { Findings } from "../../../base/findings.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { counted, quote } from "../../../base/text.ts";
import { isExecutable, statIfAny } from "../../../disk/open_file.ts";
import { isTemporaryName } from "../../../disk/staging.ts";
import { isSafeName } from "../../../worktree/names.ts";
import { quoteRaw, requireText, textOf } from "../../../worktree/raw_names.ts";
import { walk, type WalkEntry } from "../../../worktree/walk.ts";
import { CHECKOUT_STATE, FILE_LIMIT, splitPath } from "../format/names.ts";

export interface LocalFolder {
  path: string;
  /** By name, in code point order, which is the order of their UTF-8 bytes. */
  files: Map<string, { size: number }>;
  dirs: Map<string, LocalFolder>;
}

/** Parents first, children by name. */
export function depthFirst<T extends { dirs: ReadonlyMap<string, T> }>(root: T): T[] {
  const order: T[] = [];
  const visit = (folder: T): void => {
    order.push(folder);
    folder.dirs.forEach(visit);
  };
  visit(root);
  return order;
}

/** Refuses, by name, all that the format cannot hold, and says what it will not keep. */
export function scanFolder(root: string, reporter: Reporter): LocalFolder {
  if (!statIfAny(root)?.isDirectory()) throw new ContaError(`${quote(root)} is not a folder`);
  const findings = new Findings();
  const executable: string[] = [];
  const top: LocalFolder = { path: "", files: new Map(), dirs: new Map() };
  const folders = new Map([["", top]]);
  const isConta = ({ name }: WalkEntry): boolean =>
    name === CHECKOUT_STATE || isTemporaryName(name);
  for (const entry of walk(root, isConta)) {
    const problem = problemWith(entry);
    if (problem) findings.problems.add(`${quoteRaw(entry.full)} ${problem}`);
    if (findings.problems.size > 0) continue;
    const path = requireText(entry.path);
    const [parent, name] = splitPath(path);
    if (entry.stats.isDirectory()) {
      const folder: LocalFolder = { path, files: new Map(), dirs: new Map() };
      folders.set(path, folder).get(parent)?.dirs.set(name, folder);
      continue;
    }
    folders.get(parent)?.files.set(name, { size: entry.stats.size });
    if (isExecutable(entry.stats)) executable.push(path);
  }
  findings.throwIfAny("A vault cannot hold that. Nothing was pushed: move it out of the folder.");

  const empty: string[] = [];
  // Children first, so that a folder of empty folders goes too.
  for (const { path, files, dirs } of [...folders.values()].slice(1).reverse()) {
    if (files.size + dirs.size > 0) continue;
    const [parent, name] = splitPath(path);
    folders.get(parent)?.dirs.delete(name);
    empty.push(path);
  }
  if (empty.length > 0) {
    reporter.warn(
      `empty folders are not kept: ${counted(empty.length, "folder")}, such as ${quote(empty[0])}`,
    );
  }
  if (executable.length > 0) {
    reporter.warn(
      `file modes are not kept: ${counted(executable.length, "executable")}, such as ${
        quote(executable[0])
      }`,
    );
  }
  return top;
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
