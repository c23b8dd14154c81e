import { unescape } from "node:querystring";
import { UsageError } from "../../base/errors.ts";
import { encodePath } from "../location.ts";

export interface Endpoint {
  region: string;
  /** Of a store that is not AWS. */
  endpoint?: URL;
}

/** Where the key of an `s3:` URL is served. */
export function httpUrlOf(url: URL, { region, endpoint }: Endpoint): URL {
  const bucket = url.hostname;
  // A listing is asked of the bucket. Its path only tells which store's settings apply.
  const key = url.search.startsWith("?list-type=") ? "/" : encodePath(unescape(url.pathname));
  const domain = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  // The wildcard certificate covers one plain label, so any other name goes in the path.
  if (!endpoint && /^[a-z0-9-]+$/.test(bucket)) {
    return new URL(`https://${bucket}.${domain}${key}${url.search}`);
  }
  const base = endpoint ? endpoint.origin + endpoint.pathname : `https://${domain}`;
  return new URL(`${base.replace(/\/+$/, "")}/${bucket}${key}${url.search}`);
}

/** A region becomes part of a host name. */
export function isRegion(text: string): boolean {
  return /^[a-z0-9][a-z0-9-]{0,40}$/i.test(text);
}

export function parseEndpoint(text: string, setting: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search) {
    return url;
  }
  throw new UsageError(
    `${setting} must be a URL such as https://storage.example.org, with no login`,
  );
}
