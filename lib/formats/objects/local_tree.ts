// Files and folders on this machine, read as objects.
import { ContaError } from "../../base/errors.ts";
import type { Task } from "../../base/reporter.ts";
import type { Cache } from "../../cache/cache.ts";
import { fingerprint, isExecutable, OpenFile } from "../../disk/open_file.ts";
import type { Stats } from "../../platform/native.ts";
import type { Digests } from "../../streams/digests.ts";
import { quoteRaw, type RawName, readLink, systemPath } from "../../worktree/raw_names.ts";
import { surveyFolder } from "../../worktree/survey.ts";
import { walk, type WalkEntry } from "../../worktree/walk.ts";
import { executablesIn } from "./executables.ts";
import { digestTree, type TreeEntry } from "./tree.ts";

export function unsupported(path: RawName, stats: Stats): ContaError {
  if (stats.isSymbolicLink()) {
    return new ContaError(
      `${quoteRaw(path)} is a symlink, which an object cannot be: name what it points to`,
    );
  }
  let kind = "a device";
  if (stats.isFIFO()) kind = "a FIFO";
  if (stats.isSocket()) kind = "a socket";
  return new ContaError(`${quoteRaw(path)} is ${kind}, which an object cannot hold: move it out`);
}

export function entriesIn(cache: Cache, root: string, task?: Task): Generator<TreeEntry> {
  return entriesOf(walk(root), executablesIn(() => cache, root), task);
}

export function* entriesOf(
  walked: Iterable<WalkEntry>,
  executables: ReadonlySet<RawName>,
  task?: Task,
  onOpen?: (file: OpenFile) => void,
): Generator<TreeEntry> {
  for (const { path, full, stats } of walked) {
    if (stats.isDirectory()) {
      yield { kind: "directory", path };
    } else if (stats.isSymbolicLink()) {
      yield { kind: "symlink", path, target: readLink(full) };
    } else if (stats.isFile()) {
      using file = openUnchanged(full, stats);
      onOpen?.(file);
      const content = file.stream({ task });
      yield {
        kind: "file",
        path,
        executable: isExecutable(stats) || executables.has(path),
        size: stats.size,
        content,
      };
    } else {
      throw unsupported(full, stats);
    }
  }
}

/** Opens a file that must still be as `stats` found it. */
export function openUnchanged(path: RawName, stats: Stats): OpenFile {
  const file = OpenFile.open(systemPath(path));
  if (fingerprint(file.stats) === fingerprint(stats)) return file;
  file[Symbol.dispose]();
  throw file.changed();
}

/** In the form that a receipt holds: `sha256` is the ObjectHash. */
export async function measureFolder(
  cache: Cache,
  root: string,
  size: number,
  task?: Task,
  onOpen?: (file: OpenFile) => void,
): Promise<Digests> {
  const entries = entriesOf(walk(root), executablesIn(() => cache, root), task, onOpen);
  return { sha1: "", sha256: await digestTree(entries), size };
}

/** The ObjectHash of a folder. Unless `isFresh`, it is read only if `stat` shows a change since its receipt. */
export async function folderHash(
  root: string,
  cache: Cache,
  { isFresh, onOpen }: { isFresh?: boolean; onOpen?: (file: OpenFile) => void } = {},
): Promise<string> {
  const survey = surveyFolder(root);
  const measure = (): Promise<Digests> =>
    measureFolder(cache, root, survey.size, undefined, onOpen);
  return (await cache.receipts[isFresh ? "renew" : "check"](root, "tree", survey, measure)).sha256;
}
