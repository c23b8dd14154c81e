import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "../base/reporter.ts";
import { namesIn, statIfAny } from "../disk/open_file.ts";
import { GZIP, RAW } from "../streams/codecs.ts";
import { type Cache, OWN_FOLDER, SHARED_INDEX } from "./cache.ts";
import { type Item, THEIR_PARTIAL } from "./care.ts";

const BLOB_NAME = /^[0-9a-f]{40}(\.gz)?$/;

export function blobItems(cache: Cache): Item[] {
  const names = namesIn(cache.root);
  // In a folder that holds other things too, a name of 40 hex digits could be a git commit's.
  const isShared = names.some((name) =>
    !BLOB_NAME.test(name) && !THEIR_PARTIAL.test(name) && name !== SHARED_INDEX &&
    name !== OWN_FOLDER
  );
  return names.filter((name) => BLOB_NAME.test(name)).flatMap((name) => {
    const [path, key] = [join(cache.root, name), name.slice(0, 40)];
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) return [];
    return [{
      key,
      paths: [path],
      size: stats.size,
      lock: { path: cache.path("locks", key) },
      mayBeForeign: isShared && !statIfAny(cache.path("used", key)),
      isSound: async (task?: Task) =>
        (await cache.receipts.rehash(path, name === key ? RAW : GZIP, task)).sha1 === key,
    }];
  });
}
