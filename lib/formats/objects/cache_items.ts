import { lstatSync } from "node:fs";
import { bestEffort } from "../../base/errors.ts";
import type { Task } from "../../base/reporter.ts";
import { isHex } from "../../base/text.ts";
import { rehash } from "../../cache/blob_items.ts";
import type { Cache } from "../../cache/cache.ts";
import type { Item } from "../../cache/care.ts";
import { namesIn } from "../../disk/open_file.ts";
import { hashOfFile } from "./hash.ts";
import { isExecutable, measureFolder, surveyFolder } from "./local_tree.ts";
import { objectKey } from "./store.ts";

export function objectItems(cache: Cache): Item[] {
  return namesIn(cache.path("objects")).filter((name) => isHex(name, 64)).flatMap((hash) => {
    const path = cache.path("objects", hash);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return [];
    const survey = stats.isDirectory() ? bestEffort(() => surveyFolder(path)) : undefined;
    async function isSound(task?: Task): Promise<boolean> {
      if (stats?.isFile()) {
        return hashOfFile(await rehash(cache, path, "plain", task), isExecutable(stats)) === hash;
      }
      if (!survey) return false;
      return await cache.receipts.renew(
        path,
        "tree",
        survey,
        () => measureFolder(path, survey.size, task),
      )
        .then(({ sha256 }) => sha256 === hash, () => false);
    }
    const key = objectKey(hash);
    return [{
      key,
      paths: [path],
      size: survey?.size ?? stats.size,
      lock: { path: cache.path("locks", key) },
      isSound,
    }];
  });
}
