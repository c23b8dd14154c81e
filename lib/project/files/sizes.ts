// A list has no sizes. This machine knows those of the versions that it has, or has looked up.
import { join } from "node:path";
import { ContaError, ignore } from "../../base/errors.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { CacheShelf, outboxShelf } from "../../store/shelves.ts";
import { outboxesOf } from "../clone/places.ts";
import type { Finding, Workspace } from "./survey.ts";

/** By hash. It opens no connection. A folder has none. */
export async function knownSizes(
  { project, services: { cache } }: Workspace,
  hashes: Iterable<string>,
  findings: readonly Finding[] = [],
): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  for (const { found } of findings) {
    if (found?.hash && found.stats.isFile()) sizes.set(found.hash, found.stats.size);
  }
  const wanted = new Set(hashes);
  for (
    const { catalogues } of [...outboxesOf(project.root).map(outboxShelf), new CacheShelf(cache)]
  ) {
    const unknown = wanted.difference(sizes);
    if (unknown.size === 0) return sizes;
    for (
      const [hash, [entry]] of await catalogues.lookUp(unknown).catch(ignore(ContaError)) ?? []
    ) {
      if (entry.kind !== "folder") sizes.set(hash, entry.size);
    }
  }
  for (const hash of wanted.difference(sizes)) {
    const sha1 = cache.sha1For(hash);
    const stats = lstatIfAny(sha1 ? join(cache.root, sha1) : cache.path("objects", hash));
    if (stats?.isFile()) sizes.set(hash, stats.size);
  }
  return sizes;
}
