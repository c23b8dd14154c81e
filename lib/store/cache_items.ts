import { rmdirSync } from "node:fs";
import { ignoring } from "../base/errors.ts";
import type { Task } from "../base/reporter.ts";
import { isHex } from "../base/text.ts";
import type { Cache } from "../cache/cache.ts";
import type { Item } from "../cache/care.ts";
import { removeIfPossible } from "../disk/cleanup.ts";
import { namesIn, OpenFile } from "../disk/open_file.ts";
import { RAW } from "../streams/codecs.ts";
import { CacheShelf } from "./shelves.ts";
import { Stretches, useKeyOf } from "./stretches.ts";

function cachedBundles(cache: Cache): string[] {
  return namesIn(cache.path("bundles")).filter((name) => isHex(name, 64));
}

export function bundleItems(cache: Cache): Item[] {
  const stretches = new Stretches(cache);
  return cachedBundles(cache).flatMap((bundle) =>
    stretches.of(bundle).map((stretch) => ({
      key: useKeyOf(stretch),
      paths: [stretch.path],
      size: stretch.end - stretch.start,
      lock: { path: cache.path("locks", `bundle-${bundle}-${stretch.start}`) },
      async isSound(task?: Task) {
        using file = OpenFile.open(stretch.path);
        return (await file.hash(RAW, task)).sha256 === stretch.sha256;
      },
    }))
  );
}

/** After a prune: forgets where the files lay whose pieces are gone. */
export async function sweepBundles(cache: Cache): Promise<void> {
  const { catalogues, stretches } = new CacheShelf(cache);
  await catalogues.keepOnly(({ piece }) => stretches.holding(piece) !== undefined);
  for (const name of catalogues.damaged) removeIfPossible(cache.path("catalogues", name));
  // Only an empty folder goes.
  for (const name of cachedBundles(cache)) {
    ignoring(Error, () => rmdirSync(cache.path("bundles", name)));
  }
}
