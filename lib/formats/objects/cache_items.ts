import { lstatSync } from "node:fs";
import { ContaError, ignore, ignoring } from "../../base/errors.ts";
import type { Task } from "../../base/reporter.ts";
import { isHex } from "../../base/text.ts";
import type { Cache } from "../../cache/cache.ts";
import type { Item } from "../../cache/care.ts";
import { namesIn } from "../../disk/open_file.ts";
import { RAW } from "../../streams/codecs.ts";
import type { Digests } from "../../streams/digests.ts";
import { surveyFolder } from "../../worktree/survey.ts";
import { isFileObject } from "./hash.ts";
import { measureFolder } from "./local_tree.ts";
import { objectKey } from "./cached.ts";

export function objectItems(cache: Cache): Item[] {
  return namesIn(cache.path("objects")).filter((name) => isHex(name, 64)).flatMap((hash) => {
    const path = cache.path("objects", hash);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return [];
    const survey = stats.isDirectory() ? ignoring(ContaError, () => surveyFolder(path)) : undefined;
    async function isSound(task?: Task): Promise<boolean> {
      if (stats?.isFile()) {
        return isFileObject(hash, await cache.receipts.rehash(path, RAW, task), stats);
      }
      if (!survey) return false;
      const measure = (): Promise<Digests> => measureFolder(cache, path, survey.size, task);
      const digests = await cache.receipts.renew(path, "tree", survey, measure).catch(
        ignore(ContaError),
      );
      return digests?.sha256 === hash;
    }
    const key = objectKey(hash);
    return [{
      key,
      paths: [path],
      size: survey?.size ?? stats.size,
      lock: { path: cache.path("locks", key) },
      // An object's mtime is fixed by its format.
      writtenAtMs: stats.ctimeMs,
      isSound,
      isUnpushed: () => cache.isUnpushed(hash),
    }];
  });
}
