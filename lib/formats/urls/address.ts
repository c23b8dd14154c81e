// What a URL given to `fetch` means. The text itself is the key, and is never normalised.
import { unescape } from "node:querystring";
import { pathToFileURL } from "node:url";
import { UsageError } from "../../base/errors.ts";
import { printable, quote, withoutLogin, withoutQueryValues } from "../../base/text.ts";
import type { Span } from "../../net/headers.ts";
import { isUrl, parseUrl } from "../../net/location.ts";
import { httpUrlOf, parseEndpoint } from "../../net/s3/address.ts";

export interface Address {
  /** Where the bytes are read from. */
  url: URL;
  /** Of a `file://` URL. */
  path?: string;
  slice?: Span;
  hasLogin: boolean;
  /** Of a scheme that only other tracks download, such as cds://. Its entry can still be served. */
  isForeign?: boolean;
  /** The text as a manifest or a message may have it. */
  recorded: string;
  /** The same, fit for a terminal. */
  shown: string;
}

export interface AddressSettings {
  root: string;
  s3Region: string;
  s3Endpoint?: string;
  keepQuery?: boolean;
}

export function parseAddress(text: string, context: AddressSettings): Address {
  const [, location, first, last] = /^(.*?)(?:#bytes=([^-]*)-?(.*))?$/s.exec(text) ?? [];
  const slice = first === undefined ? undefined : { start: Number(first), end: Number(last) + 1 };
  if (slice && !(/^\d{1,15}-\d{1,15}$/.test(`${first}-${last}`) && slice.start < slice.end)) {
    throw new UsageError(
      `${quote(text)} ends in what is not a slice: write #bytes=A-B, with A <= B`,
    );
  }
  if (/^file:\/\//i.test(location)) {
    const expanded = location.replace(
      /\$(\{EARTHSCIDATADIR\}|EARTHSCIDATADIR\b)/g,
      () => context.root,
    );
    // As in the other tracks, the host is dropped and nothing is percent-decoded.
    const path = expanded.replace(/^file:\/\/[^/]*/i, "");
    if (!path) throw new UsageError(`${quote(text)} has no path: write file:///absolute/path`);
    return {
      url: pathToFileURL(path),
      path,
      slice,
      hasLogin: false,
      recorded: text,
      shown: printable(text),
    };
  }
  const url = /^s3:\/\/[^/]+\/./i.test(location)
    ? publicUrl(location, context)
    : URL.parse(location);
  const recorded = withoutLogin(context.keepQuery ? text : withoutQueryValues(text));
  const shown = printable(recorded);
  if (/^\s|\s$|[\t\r\n]/.test(text)) throw notFetchable(shown);
  if (isUrl(text) && !/^(https?|s3):/i.test(text)) {
    const hasLogin = /^[^/]*\/\/[^/?]*@/.test(text);
    return { url: new URL("foreign:"), hasLogin, isForeign: true, slice, recorded, shown };
  }
  if (!url || !/^https?:$/.test(url.protocol)) throw notFetchable(shown);
  url.hash = "";
  return { url, slice, hasLogin: Boolean(url.username || url.password), recorded, shown };
}

export function notFetchable(shown: string): UsageError {
  return new UsageError(
    `"${shown}" is not a URL that fetch takes: give http://, https://, file:///path or ` +
      `s3://bucket/key, with no space or line end around it`,
  );
}

/** The other tracks paste the key into a URL, where "%20" is a space, and the cache is shared. */
function publicUrl(location: string, { s3Region, s3Endpoint }: AddressSettings): URL | undefined {
  const url = parseUrl(unescape(location));
  const endpoint = s3Endpoint ? parseEndpoint(s3Endpoint, "AWS_ENDPOINT_URL") : undefined;
  return url && httpUrlOf(url, { region: s3Region, endpoint });
}

/** The blob's extension, for people only: lookups go by key. */
export function extensionOf(url: string): string {
  const path = url.replace(/[?#].*/s, "").replace(/^[a-z0-9]+:\/\/[^/]*/i, "");
  return /[^/]\.([a-z0-9]{1,8})$/i.exec(path)?.[1].toLowerCase() ?? "";
}
