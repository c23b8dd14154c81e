import { ContaError, ignoring } from "../../base/errors.ts";
import type { Cache } from "../../cache/cache.ts";
import type { Item } from "../../cache/care.ts";
import { statIfAny } from "../../disk/open_file.ts";
import { RAW } from "../../streams/codecs.ts";
import { UrlStore, useKey } from "./store.ts";

/** Only of the root inside conta's own cache. Any other is shared, and not conta's to clean. */
export function urlItems(cache: Cache): Item[] {
  const store = new UrlStore(cache.path("urls"));
  return Array.from(store.entries(), ([key, blobs]) => {
    return {
      key: useKey(key),
      paths: [...blobs, store.manifestPath(key)],
      size: blobs.reduce((sum, path) => sum + (statIfAny(path)?.size ?? 0), 0),
      lock: { path: store.lockPath(key), keepFile: true },
      async isSound(task) {
        const manifest = ignoring(ContaError, () => store.readManifest(key))?.manifest;
        for (const path of blobs) {
          if ((await cache.receipts.rehash(path, RAW, task)).sha256 === manifest?.sha256_content) {
            return true;
          }
        }
        return false;
      },
    };
  });
}
