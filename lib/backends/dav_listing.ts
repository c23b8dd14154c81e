// A WebDAV server's answer to PROPFIND. Servers differ in their prefixes for the DAV: namespace.
import { unescape } from "node:querystring";

export function isWholeMultistatus(xml: string): boolean {
  return /<\/(\w+:)?multistatus>$|<(\w+:)?multistatus[^<>]*\/>$/.test(xml.trimEnd());
}

/** The size of each file by its name, or undefined unless the answer is whole. */
export function parseMultistatus(xml: string): Map<string, number> | undefined {
  if (!isWholeMultistatus(xml)) return undefined;
  const sizes = new Map<string, number>();
  for (const response of xml.split(/<(?:\w+:)?response[\s>]/).slice(1)) {
    const href = /<(?:\w+:)?href[^<>]*>([^<]*)</.exec(response)?.[1].trim();
    const size = /<(?:\w+:)?getcontentlength[^<>]*>\s*(\d{1,15})\s*</.exec(response)?.[1];
    const name = href?.slice(href.lastIndexOf("/") + 1);
    if (name && size) sizes.set(unescape(name), Number(size));
  }
  return sizes;
}
