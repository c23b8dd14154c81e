import type { Services } from "../cache/services.ts";
import type { Content } from "../disk/content.ts";
import { admitFile } from "../formats/objects/admit.ts";
import type { CachedObject } from "../formats/objects/cached.ts";
import { downloadUncached } from "../formats/urls/download_entry.ts";
import { type FetchOptions, planFetch, type UrlSettings } from "../formats/urls/job.ts";

/** A URL's content with all the checks of `fetch`, but with nothing kept in the URL cache. */
export async function downloadOnce(
  settings: UrlSettings,
  services: Services,
  url: string,
  options: FetchOptions,
): Promise<Content> {
  return await downloadUncached(await planFetch(settings, services, url, options));
}

/** A pin's content from its own URL, whatever the cache holds. */
export async function downloadPinned(
  settings: UrlSettings,
  services: Services,
  url: string,
  sha256: string,
): Promise<CachedObject> {
  using content = await downloadOnce(settings, services, url, { sha256 });
  const file = { content: content.stream(), executable: false, size: content.digests.size };
  return await admitFile(services.cache, file, (found) => {
    if (found !== sha256) throw content.file.changed();
  });
}
