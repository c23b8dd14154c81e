// An ETag or a date means something only to the resource that gave it. A manifest cannot say which
// that was, so where a redirect led elsewhere, conta notes it in its own cache.
import { createHash } from "node:crypto";
import { removeIfPossible } from "../../disk/cleanup.ts";
import type { Reply } from "../../net/transport.ts";
import type { Job } from "./job.ts";
import type { Manifest } from "./manifest.ts";
import { useKey } from "./store.ts";

function noteFor(resource: URL, { sha256_content }: Manifest): string {
  // Hashed, since the resource's query may be a signature.
  return createHash("sha256").update(`${resource.href}\n${sha256_content}`).digest("hex");
}

export function rememberResource(
  { cache, key, address }: Job,
  manifest: Manifest,
  resource: URL,
): void {
  if (resource.href === address.url.href) removeIfPossible(cache.path("redirects", useKey(key)));
  else cache.writeRecord("redirects", useKey(key), noteFor(resource, manifest));
}

/** The headers that make a request conditional, for the one URL that may have them. */
export function conditionsFor(
  { cache, key, address }: Job,
  manifest: Manifest,
): (url: URL) => Record<string, string> {
  const note = cache.readRecord("redirects", useKey(key));
  const headers = {
    ...(manifest.etag && { "if-none-match": manifest.etag }),
    ...(manifest.last_modified && { "if-modified-since": manifest.last_modified }),
  };
  return (url) => {
    const gaveThem = note === undefined
      ? url.href === address.url.href
      : noteFor(url, manifest) === note;
    return gaveThem ? headers : {};
  };
}

/** A host may answer "not modified since" for an older file too, and its date shows that. */
export function contradicts({ headers }: Reply, { etag, last_modified }: Manifest): boolean {
  const date = headers.get("last-modified");
  return !etag && date !== null && Date.parse(date) !== Date.parse(last_modified ?? "");
}
