import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "../base/reporter.ts";
import { namesIn } from "../disk/open_file.ts";
import { GZIP, RAW } from "../streams/codecs.ts";
import type { Cache } from "./cache.ts";
import type { Item } from "./care.ts";

const BLOB_NAME = /^[0-9a-f]{40}(\.gz)?$/;

/** `listed` holds the SHA-1s in the existing clients' index, which are known to name blobs too. */
export function blobItems(cache: Cache, listed: ReadonlySet<string>): Item[] {
  return namesIn(cache.root).filter((name) => BLOB_NAME.test(name)).flatMap((name) => {
    const [path, key] = [join(cache.root, name), name.slice(0, 40)];
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) return [];
    return [{
      key,
      paths: [path],
      size: stats.size,
      lock: { path: cache.path("locks", key) },
      mayBeForeign: !cache.hasUsed(key) && !listed.has(key),
      isSound: async (task?: Task) =>
        (await cache.receipts.rehash(path, name === key ? RAW : GZIP, task)).sha1 === key,
    }];
  });
}
