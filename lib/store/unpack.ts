import { DataError } from "../base/errors.ts";
import type { Cache } from "../cache/cache.ts";
import { admitFile, admitFolder, requireRoom } from "../formats/objects/admit.ts";
import type { CachedObject } from "../formats/objects/cached.ts";
import { readTar } from "../formats/objects/tar.ts";
import type { BundledFile } from "./bundled_file.ts";

/** Makes a plain file or folder in the cache, as `path` needs and as makes the next `get` a cheap hit. */
export async function unpackToCache(cache: Cache, file: BundledFile): Promise<CachedObject> {
  const { hash, kind, size } = file.entry;
  requireRoom(size, () => cache.prepare("tmp").folder);
  function check(found: string): void {
    if (found !== hash) throw new DataError(`its pieces hash to ${found}`);
  }
  const content = file.stream();
  if (kind === "folder") return await admitFolder(cache, readTar(content), check);
  return await admitFile(cache, { content, executable: kind === "executable", size }, check);
}
