// Objects in conta's cache, which is the spec's working store.
import { existsSync } from "node:fs";
import { ContaError, ignore, ignoring, UNWRITABLE } from "../../base/errors.ts";
import type { Cache } from "../../cache/cache.ts";
import { Content } from "../../disk/content.ts";
import { fingerprint, isExecutable, lstatIfAny, OpenFile } from "../../disk/open_file.ts";
import type { Receipts } from "../../disk/receipts.ts";
import { isWindows } from "../../platform/mod.ts";
import { native, type Stats } from "../../platform/native.ts";
import type { Digests } from "../../streams/digests.ts";
import { rawName, systemPath } from "../../worktree/raw_names.ts";
import { walk } from "../../worktree/walk.ts";
import { hashOfFile, isFileObject } from "./hash.ts";
import { folderHash } from "./local_tree.ts";
import { CANONICAL_TIMESTAMP } from "./tar_header.ts";
import { normalise, type Owner } from "./tree_writer.ts";

export interface CachedObject {
  hash: string;
  path: string;
  kind: "file" | "directory";
  executable: boolean;
  /** Of a file that this run has just hashed, which need not be read again while it stays so. */
  checked?: { digests: Digests; fingerprint: string };
}

export function objectKey(hash: string): string {
  return `object-${hash}`;
}

/** Who new nodes must be given to. Only root can give files away, and only root needs to. */
export function storeOwner(cache: Cache): Owner | undefined {
  return !isWindows && native.uid() === 0 ? native.stat(cache.root) : undefined;
}

/** The cached object, if it still has its hash. */
export async function lookUpObject(cache: Cache, hash: string): Promise<CachedObject | undefined> {
  const path = cache.path("objects", hash);
  // Deno throws for a missing file, and a cold `sync` asks for thousands.
  const stats = existsSync(path) && lstatIfAny(path);
  if (!stats || stats.isSymbolicLink()) return undefined;

  using file = OpenFile.tryOpen(path);
  const digests = file && await cache.receipts.digestsOf(file);
  const isRight = digests
    ? isFileObject(hash, digests, stats)
    : await folderHash(path, cache).catch(ignore(ContaError)) === hash;
  if (!isRight) return undefined;
  const executable = digests !== undefined && digests.sha256 !== hash;
  ignoring(UNWRITABLE, () => restoreStoredForm(cache, path, stats));
  cache.noteUse(objectKey(hash));
  const checked = file && digests && { digests, fingerprint: fingerprint(file.stats) };
  return { hash, path, kind: file ? "file" : "directory", executable, checked };
}

/** A `touch`, a `chmod` or a CI cache restore changes the stored form, though not the hash. */
function restoreStoredForm(cache: Cache, path: string, root: Stats): void {
  const nodes = [{ full: rawName(path), stats: root }, ...root.isDirectory() ? walk(path) : []];
  for (const { full, stats } of nodes) {
    const mode = storedMode(stats);
    const isCanonical = stats.mtimeMs === CANONICAL_TIMESTAMP * 1000 &&
      (mode === undefined || (stats.mode & 0o7777) === mode);
    if (!isCanonical) normalise(systemPath(full), stats, mode, storeOwner(cache));
  }
}

function storedMode(stats: Stats): number | undefined {
  if (stats.isSymbolicLink() || isWindows) return undefined;
  return stats.isDirectory() || isExecutable(stats) ? 0o755 : 0o644;
}

/** A bare hash asks for the bytes that have that SHA-256, and only a plain file's do. */
export function openPlainFile(object: CachedObject, receipts: Receipts): Promise<Content> {
  if (object.kind === "file" && !object.executable) return openObject(object, receipts);
  const what = object.executable ? "an executable" : "a folder";
  throw new ContaError(`${object.hash} is the hash of ${what}: ask for object:${object.hash}`);
}

/** The bytes of an object that is a file. */
export async function openObject(
  { hash, path, kind, executable, checked }: CachedObject,
  receipts: Receipts,
): Promise<Content> {
  if (kind === "directory") {
    throw new ContaError(`object:${hash} is a folder: use "conta get -o FOLDER" or "conta path"`);
  }
  using scope = new DisposableStack();
  const file = scope.use(OpenFile.open(path));
  const isAsChecked = checked?.fingerprint === fingerprint(file.stats);
  const digests = isAsChecked ? checked.digests : await receipts.digestsOf(file);
  if (hashOfFile(digests, executable) !== hash) throw file.changed();
  scope.move();
  return new Content(file, digests);
}
