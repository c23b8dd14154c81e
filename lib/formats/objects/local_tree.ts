// Files and folders on this machine, read as objects.
import { createHash } from "node:crypto";
import { lstatSync, openSync, type Stats } from "node:fs";
import { causeOf, ContaError } from "../../base/errors.ts";
import type { Task } from "../../base/reporter.ts";
import { fingerprint, OpenFile } from "../../disk/open_file.ts";
import { type Receipts, type Snapshot, snapshotOf } from "../../disk/receipts.ts";
import type { Digests } from "../../streams/digests.ts";
import {
  listFolder,
  quoteRaw,
  type RawName,
  rawName,
  readLink,
  systemPath,
} from "../../worktree/raw_names.ts";
import { digestTree, type TreeEntry } from "./tree.ts";

export interface LocalNode {
  /** Below the root. */
  path: RawName;
  full: RawName;
  stats: Stats;
}

/** Everything below `root`, depth first in byte order, without following links. */
export function* walk(root: string): Generator<LocalNode> {
  const top = rawName(root);
  const below = (folder: RawName): LocalNode[] =>
    listFolder(folder).map(({ name, stats }) => {
      const full = `${folder}/${name}`;
      return { path: full.slice(top.length + 1), full, stats };
    }).reverse();
  const pending = below(top);
  for (let node = pending.pop(); node; node = pending.pop()) {
    yield node;
    if (node.stats.isDirectory()) { for (const child of below(node.full)) pending.push(child); }
  }
}

export function isExecutable({ mode }: Stats): boolean {
  return (mode & 0o111) !== 0;
}

export function unsupported(path: RawName, stats: Stats): ContaError {
  const kind = stats.isSymbolicLink()
    ? "a symlink"
    : stats.isFIFO()
    ? "a FIFO"
    : stats.isSocket()
    ? "a socket"
    : "a device";
  const next = stats.isSymbolicLink() ? "be: name what it points to" : "hold: move it out";
  return new ContaError(`${quoteRaw(path)} is ${kind}, which an object cannot ${next}`);
}

export function* entriesOf(root: string, task?: Task): Generator<TreeEntry> {
  for (const { path, full, stats } of walk(root)) {
    if (stats.isDirectory()) {
      yield { kind: "directory", path };
    } else if (stats.isSymbolicLink()) {
      yield { kind: "symlink", path, target: readLink(full) };
    } else if (stats.isFile()) {
      yield {
        kind: "file",
        path,
        executable: isExecutable(stats),
        size: stats.size,
        content: contentOf(full, stats, task),
      };
    } else {
      throw unsupported(full, stats);
    }
  }
}

/** The bytes of a file that must stay as `stats` found it. */
export async function* contentOf(
  path: RawName,
  stats: Stats,
  task?: Task,
): AsyncGenerator<Uint8Array> {
  let fd: number;
  try {
    fd = openSync(systemPath(path), "r");
  } catch (error) {
    throw new ContaError(`cannot read ${quoteRaw(path)}: ${causeOf(error)}`);
  }
  using file = new OpenFile(systemPath(path).toString(), fd);
  if (fingerprint(file.stats) !== fingerprint(stats)) throw file.changed();
  for await (const chunk of file.chunks()) {
    task?.advance(chunk.length);
    yield chunk;
  }
  file.assertUnchanged();
}

/** One fingerprint for a whole folder, from `stat` alone, and the bytes in its files. */
export function surveyFolder(root: string): Snapshot & { size: number } {
  const hash = createHash("sha256");
  let [changedAtMs, size] = [0, 0];
  const add = (path: RawName, stats: Stats): void => {
    const snapshot = snapshotOf(stats);
    hash.update(`${path}\0${stats.mode} ${snapshot.fingerprint}\0`);
    changedAtMs = Math.max(changedAtMs, snapshot.changedAtMs);
    if (stats.isFile()) size += stats.size;
  };
  add("", lstatSync(root));
  for (const { path, stats } of walk(root)) add(path, stats);
  return { fingerprint: hash.digest("hex"), changedAtMs, size };
}

/** In the form that a receipt holds: `sha256` is the ObjectHash. */
export async function measureFolder(root: string, size: number, task?: Task): Promise<Digests> {
  return { sha1: "", sha256: await digestTree(entriesOf(root, task)), size };
}

/** The ObjectHash of a folder, which is read only if `stat` shows a change since its receipt. */
export async function folderHash(root: string, receipts: Receipts): Promise<string> {
  const survey = surveyFolder(root);
  return (await receipts.check(root, "tree", survey, () => measureFolder(root, survey.size)))
    .sha256;
}
