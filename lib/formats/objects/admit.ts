// The ways by which an object enters the cache. Each stages it, hashes it and only then names it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { DataError } from "../../base/errors.ts";
import { formatSize } from "../../base/text.ts";
import type { Cache } from "../../cache/cache.ts";
import { removeIfPossible } from "../../disk/cleanup.ts";
import { fingerprint, lstatIfAny } from "../../disk/open_file.ts";
import { StagedFile, StagedTree } from "../../disk/staging.ts";
import { freeBytesIn, writing } from "../../disk/write.ts";
import { hashStream } from "../../streams/tee.ts";
import { rememberExecutables } from "./executables.ts";
import { hashOfFile } from "./hash.ts";
import { type CachedObject, lookUpObject, storeOwner } from "./cached.ts";
import { digestTree, type TreeEntry, type TreeFile } from "./tree.ts";
import { normalise, TreeWriter } from "./tree_writer.ts";

/** A small download can unpack to any size. */
export function requireRoom(size: number, folder: () => string, disk = "the cache's disk"): void {
  const room = size > 1024 * 1024 ? freeBytesIn(folder()) : Infinity;
  if (size <= room) return;
  throw new NoRoomError(
    `it unpacks to ${formatSize(size)}, but ${disk} has ${formatSize(room)} of free space`,
  );
}

export class NoRoomError extends DataError {}

/** `beforeNaming` is told the hash, and may refuse it. */
export async function admitFile(
  cache: Cache,
  { content, executable, size }: TreeFile,
  beforeNaming: (hash: string) => void | Promise<void>,
): Promise<CachedObject> {
  const mode = executable ? 0o755 : 0o644;
  using staged = await StagedFile.create(cache.prepare("tmp"), { mode });
  const digests = await hashStream(content, { expected: size, sha256Only: true }, staged.writable);
  const hash = hashOfFile(digests, executable);
  await beforeNaming(hash);
  // Without working locks another process may have got there first, and its path may be in use.
  const existing = await lookUpObject(cache, hash);
  if (existing) return existing;

  const path = join(cache.prepare("objects").folder, hash);
  writing(staged.destination, () => normalise(staged.path, staged.stat(), mode, storeOwner(cache)));
  if (existsSync(path) && lstatIfAny(path)?.isDirectory()) removeIfPossible(path);
  await staged.publish(path);
  const checked = { digests, fingerprint: fingerprint(staged.stat()) };
  return { hash, path, kind: "file", executable, checked };
}

export async function admitFolder(
  cache: Cache,
  entries: AsyncIterable<TreeEntry> | Iterable<TreeEntry>,
  beforeNaming: (hash: string) => void | Promise<void>,
): Promise<CachedObject> {
  using staged = await StagedTree.create(cache.prepare("tmp"));
  const writer = new TreeWriter(staged, { owner: storeOwner(cache) });
  writer.directory("");
  const hash = await digestTree(entries, writer);
  await beforeNaming(hash);
  await writer.finish();
  const existing = await lookUpObject(cache, hash);
  if (existing) return existing;

  const path = join(cache.prepare("objects").folder, hash);
  await rememberExecutables(cache, path, writer.executables);
  staged.publish(path);
  return { hash, path, kind: "directory", executable: false };
}
