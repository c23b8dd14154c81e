import type { Services } from "../cache/services.ts";
import type { Content } from "../disk/content.ts";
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
