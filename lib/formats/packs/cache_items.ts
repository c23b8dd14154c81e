import type { Cache } from "../../cache/cache.ts";
import type { Item } from "../../cache/care.ts";
import { namesIn } from "../../disk/open_file.ts";
import { RAW } from "../../streams/codecs.ts";
import { EXTENT_NAME, extentUseKey } from "./read/extents.ts";

/** The remembered signers and heads are not items: pruning them would undo a protection. */
export function packItems(cache: Cache): Item[] {
  return namesIn(cache.path("packs")).flatMap((name): Item[] => {
    const [, fileKey, start, end, sha256] = EXTENT_NAME.exec(name) ?? [];
    if (!fileKey) return [];
    const [key, path] = [extentUseKey(fileKey), cache.path("packs", name)];
    return [{
      key,
      paths: [path],
      size: Number(end) - Number(start),
      lock: { path: cache.path("locks", key) },
      isSound: async (task) => (await cache.receipts.rehash(path, RAW, task)).sha256 === sha256,
    }];
  });
}
