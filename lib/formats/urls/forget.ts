import { ContaError, ignoring } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { statIfAny } from "../../disk/open_file.ts";
import { sha256Hex } from "../../streams/digests.ts";
import type { UrlStore } from "./store.ts";

/** An entry goes if it meets every condition that is given. */
export interface Selection {
  urls: readonly string[];
  loader?: string;
  beforeMs?: number;
}

/** Removes entries, blob and manifest together. Resolves to how many there were. */
export async function forget(
  store: UrlStore,
  { urls, loader, beforeMs }: Selection,
  reporter: Reporter,
): Promise<number> {
  const isSelected = (key: string): boolean => {
    const manifest = ignoring(ContaError, () => store.readManifest(key))?.manifest;
    return (loader === undefined || manifest?.source_loader === loader) &&
      (beforeMs === undefined || Date.parse(manifest?.fetched_at ?? "") < beforeMs);
  };
  let removed = 0;
  for (
    const key of urls.length > 0 ? await Promise.all(urls.map(sha256Hex)) : store.entries().keys()
  ) {
    const exists = statIfAny(store.manifestPath(key)) || store.blobPaths(key).length > 0;
    if (!exists || !isSelected(key)) continue;
    using _lock = await store.lock(key, key, reporter);
    if (isSelected(key) && store.remove(key)) removed++;
  }
  return removed;
}
