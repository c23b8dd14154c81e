// Objects in conta's cache, which is the spec's working store.
import { lstatSync, type Stats, statSync } from "node:fs";
import { bestEffort, ContaError } from "../../base/errors.ts";
import type { Cache } from "../../cache/cache.ts";
import type { Context } from "../../cache/context.ts";
import { Content, OpenFile } from "../../disk/open_file.ts";
import { rawName, systemPath } from "../../worktree/raw_names.ts";
import { hashOfFile } from "./hash.ts";
import { folderHash, isExecutable, walk } from "./local_tree.ts";
import { CANONICAL_TIMESTAMP } from "./tar_header.ts";
import { normalise, type Owner } from "./tree_writer.ts";

export interface CachedObject {
  path: string;
  kind: "file" | "directory";
  executable: boolean;
}

export function objectKey(hash: string): string {
  return `object-${hash}`;
}

/** Who new nodes must be given to. Only root can give files away, and only root needs to. */
export function storeOwner(cache: Cache): Owner | undefined {
  return process.getuid?.() === 0 ? statSync(cache.root) : undefined;
}

/** The cached object, if it still has its hash. */
export async function lookUp(cache: Cache, hash: string): Promise<CachedObject | undefined> {
  const path = cache.path("objects", hash);
  const stats = bestEffort(() => lstatSync(path));
  if (!stats || stats.isSymbolicLink()) return undefined;
  const executable = stats.isFile() && isExecutable(stats);
  using file = OpenFile.tryOpen(path);
  const found = file
    ? hashOfFile(await cache.receipts.digestsOf(file), executable)
    : await folderHash(path, cache.receipts).catch(() => undefined);
  if (found !== hash) return undefined;
  bestEffort(() => restoreStoredForm(cache, path, stats));
  cache.noteUse(objectKey(hash));
  return { path, kind: file ? "file" : "directory", executable };
}

/** A `touch`, a `chmod` or a CI cache restore changes the stored form, though not the hash. */
function restoreStoredForm(cache: Cache, path: string, root: Stats): void {
  for (
    const { full, stats } of [
      { full: rawName(path), stats: root },
      ...root.isDirectory() ? walk(path) : [],
    ]
  ) {
    const mode = stats.isSymbolicLink()
      ? undefined
      : stats.isDirectory() || isExecutable(stats)
      ? 0o755
      : 0o644;
    const isCanonical = stats.mtimeMs === CANONICAL_TIMESTAMP * 1000 &&
      (mode === undefined || (stats.mode & 0o7777) === mode);
    if (!isCanonical) normalise(systemPath(full), mode, storeOwner(cache));
  }
}

/** The object, from the cache or else from the first repository that has a valid one. */
export async function cachedObject(context: Context, hash: string): Promise<CachedObject> {
  const hit = await lookUp(context.cache, hash);
  if (hit) return hit;
  const { fetchObject } = await import("./fetch_object.ts");
  return fetchObject(context, hash);
}

/** The bytes of an object that is a file. */
export async function objectContent(context: Context, hash: string): Promise<Content> {
  const { path, kind, executable } = await cachedObject(context, hash);
  if (kind === "directory") {
    throw new ContaError(`object:${hash} is a folder: use "conta get -o FOLDER" or "conta path"`);
  }
  using scope = new DisposableStack();
  const file = scope.use(OpenFile.open(path));
  const digests = await context.cache.receipts.digestsOf(file);
  if (hashOfFile(digests, executable) !== hash) throw file.changed();
  scope.move();
  return new Content(file, digests);
}

/** Settled by fetching it: a host that says yes to every URL must not cost anyone their work. */
export function isAvailable(context: Context, hash: string): Promise<boolean> {
  return cachedObject(context, hash).then(() => true, () => false);
}
