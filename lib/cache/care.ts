// `cache verify` and `cache prune`, over the items that each format lists.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { mapAll } from "../base/concurrency.ts";
import { causeOf, ContaError, DataError, ignore, throwIfAny } from "../base/errors.ts";
import type { Reporter, Task } from "../base/reporter.ts";
import { isHex, printable, quote } from "../base/text.ts";
import { removeFile, removeIfPossible } from "../disk/cleanup.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { lockFile } from "../disk/lock.ts";
import { lstatIfAny, namesIn, statIfAny } from "../disk/open_file.ts";
import { StagedTree } from "../disk/staging.ts";
import { isAbandoned, sweep } from "../disk/temporaries.ts";
import type { Cache } from "./cache.ts";

/** Something in the cache that is kept or removed whole. */
export interface Item {
  /** What its last use is recorded under. */
  key: string;
  paths: string[];
  size: number;
  /** Held by whoever is writing it. */
  lock: { path: string; keepFile?: boolean };
  /** Rehashes it, whatever its receipt says. */
  isSound(task?: Task): Promise<boolean>;
  /** Stands in for its last use until one is recorded. By default it is the mtime. */
  writtenAtMs?: number;
  /** Set where the name alone does not show that the file is conta's. */
  mayBeForeign?: boolean;
  /** Whether it was added to a project and never pushed, and so may be the only copy. */
  isUnpushed?(): boolean;
}

/** How the existing clients name a file that they are downloading. */
const THEIR_PARTIAL = /^([0-9a-f]{40}(\.gz)?|index-1\.json)\.partial\.\d+-[0-9a-f]{8}$/;

async function isSound(item: Item, task?: Task): Promise<boolean> {
  return await item.isSound(task).catch(ignore(DataError)) ?? false;
}

/** False if another process is working on it. */
async function remove(cache: Cache, item: Item, dryRun = false): Promise<boolean> {
  const { path: lockPath, keepFile } = item.lock;
  const mayBeBusy = statIfAny(lockPath) !== undefined;
  using lock = mayBeBusy
    ? await lockFile(lockPath, { patienceMs: 0, keepFile: keepFile || dryRun })
    : undefined;
  if (mayBeBusy && !lock) return false;
  for (const path of dryRun ? [] : item.paths) {
    // Half a folder must never stand under its final name.
    using trash = statIfAny(path)?.isDirectory()
      ? await StagedTree.create(cache.prepare("tmp"))
      : undefined;
    trash?.discard(path);
    try {
      removeFile(path);
    } catch (error) {
      throw new ContaError(`cannot remove ${quote(path)}: ${causeOf(error)}`);
    }
  }
  return true;
}

/** Resolves to a line for each damaged item. */
export async function verifyCache(
  cache: Cache,
  items: readonly Item[],
  reporter: Reporter,
): Promise<string[]> {
  using task = reporter.task("verifying the cache", items.reduce((sum, { size }) => sum + size, 0));
  const lines = await mapAll(items, filesAtOnce(4 * availableParallelism()), async (item) => {
    // One that was pruned meanwhile is not damaged.
    if (!statIfAny(item.paths[0]) || await isSound(item, task)) return [];
    const line = (outcome: string): string[] => [`${printable(item.paths[0])}: ${outcome}`];
    if (item.mayBeForeign) return line("left alone, as it may not be conta's");
    if (item.isUnpushed?.()) return line("kept, as it was never pushed");
    return line(await remove(cache, item) ? "removed" : "being replaced by another process");
  });
  return lines.flat();
}

export interface PruneOptions {
  maxBytes: number;
  maxAgeMs: number;
  dryRun: boolean;
  /** Also remove what was never pushed. */
  force: boolean;
}

export async function pruneCache(
  cache: Cache,
  items: readonly Item[],
  { maxBytes, maxAgeMs, dryRun, force }: PruneOptions,
  reporter: Reporter,
): Promise<{ removed: Item[]; kept: Item[] }> {
  const queue: { item: Item; usedAt: number }[] = [];
  for (const item of items) {
    if (item.mayBeForeign && !await isSound(item)) continue;
    const usedAt = statIfAny(cache.path("used", item.key))?.mtimeMs ?? item.writtenAtMs ??
      statIfAny(item.paths[0])?.mtimeMs ?? 0;
    queue.push({ item, usedAt });
  }
  queue.sort((a, b) => a.usedAt - b.usedAt);

  let bytes = queue.reduce((sum, { item }) => sum + item.size, 0);
  const [removed, kept, errors]: [Item[], Item[], unknown[]] = [[], [], []];
  for (const { item, usedAt } of queue) {
    const due = maxBytes === 0 || bytes > maxBytes || Date.now() - usedAt > maxAgeMs;
    const gone = due && (force || !item.isUnpushed?.()) &&
      await remove(cache, item, dryRun).catch((error: unknown) => void errors.push(error));
    (gone ? removed : kept).push(item);
    if (!gone) continue;
    bytes -= item.size;
    if (!dryRun) reporter.detail(`removed ${printable(item.paths[0])}`);
  }
  if (!dryRun) await sweepRecords(cache, new Set(kept.map(({ key }) => key)), maxBytes === 0);
  throwIfAny(errors);
  return { removed, kept };
}

/** Removes dead temporaries, and the records about things that are gone. */
async function sweepRecords(
  cache: Cache,
  keys: ReadonlySet<string>,
  indexesToo: boolean,
): Promise<void> {
  const removeWhere = (folder: string, isDead: (name: string, path: string) => boolean): void => {
    for (const name of namesIn(folder)) {
      const path = join(folder, name);
      if (lstatIfAny(path)?.isFile() && isDead(name, path)) removeIfPossible(path);
    }
  };
  for (const folder of [cache.path("tmp"), cache.path("urls", "v1/tmp")]) await sweep(folder);
  for (const name of namesIn(cache.path("locks"))) {
    // Releasing a lock removes its file.
    using _lock = await lockFile(cache.path("locks", name), { patienceMs: 0 });
  }
  removeWhere(cache.root, (name, path) => THEIR_PARTIAL.test(name) && isAbandoned(path));
  removeWhere(cache.path("redirects"), (name) => !keys.has(name));
  removeWhere(cache.path("indexes"), () => indexesToo);
  removeWhere(cache.path("used"), (name) => !keys.has(name));
  removeWhere(
    cache.path("names"),
    (name) => isHex(name, 64) && !keys.has(cache.sha1For(name) ?? ""),
  );
  cache.receipts.sweep();
}
