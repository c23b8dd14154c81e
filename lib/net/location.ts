// A location is a folder, an http(s) URL or s3://bucket/prefix. Inside conta each is a URL.
import { resolve } from "node:path";
import { unescape } from "node:querystring";
import { pathToFileURL } from "node:url";
import { UsageError } from "../base/errors.ts";
import { printable } from "../base/text.ts";

const HAS_SCHEME = /^[a-z][a-z0-9+.-]*:\/\//i;

export function isUrl(text: string): boolean {
  return HAS_SCHEME.test(text);
}

/** A location as the user gave it in `setting`. A relative path starts from `folder`. */
export function parseLocation(text: string, setting: string, folder = "."): URL {
  if (!isUrl(text)) return pathToFileURL(resolve(folder, text));
  const url = parseUrl(text);
  if (url) return url;
  // The text may hold a password, so it is not repeated.
  throw new UsageError(
    `${setting} has a URL that conta cannot use: give http://, https://, s3://bucket/prefix or a path`,
  );
}

/** Undefined unless it is an absolute URL that conta can read. */
export function parseUrl(text: string): URL | undefined {
  if (!/^s3:/i.test(text)) {
    const url = URL.parse(text);
    return url && /^(https?|file):$/.test(url.protocol) ? url : undefined;
  }
  // As in the AWS tools, the key is literal: "#", "?" and "%" are part of it.
  const [, bucket, key = ""] = /^s3:\/\/([a-z0-9][\w.-]*)(?:\/(.*))?$/is.exec(text) ?? [];
  // A URL would resolve the dots, and so name another key.
  if (!bucket || !key.isWellFormed() || /(^|\/)\.\.?(\/|$)/.test(key)) return undefined;
  return new URL(`s3://${bucket}/${encodePath(key)}`);
}

/** What a file at `base` means by `reference`. Only a local file may lead to another. */
export function resolveReference(reference: string, base: URL): URL | undefined {
  const url = isUrl(reference) ? parseUrl(reference) : URL.parse(reference, base);
  if (!url) return undefined;
  return url.protocol === base.protocol || /^(https?|s3):$/.test(url.protocol) ? url : undefined;
}

/** Escapes all but the characters that S3 signs as they are. */
export function encodePath(path: string): string {
  return encodeURIComponent(path).replaceAll("%2F", "/")
    .replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** `path` below `base`, keeping the query, which may be what grants access. */
export function urlBelow(base: URL, path: string): URL {
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/${encodePath(path)}`;
  return url;
}

export function isSamePlace(a: URL, b: URL): boolean {
  return urlBelow(a, "").href === urlBelow(b, "").href;
}

/** Whether one location is the other, or lies below it. */
export function overlap(a: URL, b: URL): boolean {
  const [one, other] = [a, b].map((url) => urlBelow(url, "").href);
  return one.startsWith(other) || other.startsWith(one);
}

/** Like `origin`, which is "null" for every bucket. */
export function hostOf(url: URL): string {
  return `${url.protocol}//${url.host}`;
}

/** A URL fit for a message. Any part of a query may be a signature, so none is shown. */
export function showUrl(url: URL): string {
  if (url.protocol === "s3:") return printable(hostOf(url) + unescape(url.pathname));
  return `${hostOf(url)}${url.pathname}${url.search && "?…"}`;
}
