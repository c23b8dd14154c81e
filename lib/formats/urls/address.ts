// What a URL given to `fetch` means. The text itself is the key, and is never normalised.
import { pathToFileURL } from "node:url";
import { UsageError } from "../../base/errors.ts";
import { printable, quote, withoutLogin, withoutQueryValues } from "../../base/text.ts";
import type { Span } from "../../net/headers.ts";

export interface Address {
  /** Where the bytes are read from. */
  url: URL;
  /** Of a `file://` URL. */
  path?: string;
  slice?: Span;
  hasLogin: boolean;
  /** The text as a manifest or a message may have it. */
  recorded: string;
  /** The same, fit for a terminal. */
  shown: string;
}

export interface AddressSettings {
  root: string;
  s3Region: string;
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
  const [, bucket, key] = /^s3:\/\/([a-z0-9._-]+)\/(.+)$/is.exec(location) ?? [];
  const url = URL.parse(
    bucket ? `https://${bucket}.s3.${context.s3Region}.amazonaws.com/${key}` : location,
  );
  const recorded = withoutLogin(context.keepQuery ? text : withoutQueryValues(text));
  const shown = printable(recorded);
  if (!url || !/^https?:$/.test(url.protocol) || /^\s|\s$|[\t\r\n]/.test(text)) {
    throw new UsageError(
      `"${shown}" is not a URL that fetch takes: give http://, https://, file:///path or ` +
        `s3://bucket/key, with no space or line end around it`,
    );
  }
  url.hash = "";
  return { url, slice, hasLogin: Boolean(url.username || url.password), recorded, shown };
}

/** The blob's extension, for people only: lookups go by key. */
export function extensionOf(url: string): string {
  const path = url.replace(/[?#].*/s, "").replace(/^[a-z0-9]+:\/\/[^/]*/i, "");
  return /[^/]\.([a-z0-9]{1,8})$/i.exec(path)?.[1].toLowerCase() ?? "";
}
