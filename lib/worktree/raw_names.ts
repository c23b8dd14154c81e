import { isUtf8 } from "node:buffer";
import { readlinkSync } from "node:fs";
import { ContaError, DataError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { anchored, supportsRawNames } from "../platform/mod.ts";

/** A name or path as bytes, one character each, so that it sorts and compares as bytes do. */
export type RawName = string;

const NOT_ASCII = /[^\0-\x7f]/;

export function rawName(text: string): RawName {
  if (!NOT_ASCII.test(text)) return text;
  return Buffer.from(text).toString("latin1");
}

export function rawBytes(name: RawName): Buffer {
  return Buffer.from(name, "latin1");
}

/** Undefined if it is not UTF-8. */
export function textOf(name: RawName): string | undefined {
  if (!NOT_ASCII.test(name)) return name;
  const bytes = rawBytes(name);
  return isUtf8(bytes) ? bytes.toString() : undefined;
}

/** For a name that goes into a text file. */
export function requireText(name: RawName): string {
  const text = textOf(name);
  if (text !== undefined) return text;
  throw new ContaError(`${quoteRaw(name)} has a name that is not UTF-8: rename it`);
}

export function quoteRaw(name: RawName): string {
  return quote(
    textOf(name) ?? name.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`),
  );
}

export function unrepresentable(name: RawName): DataError {
  return new DataError(
    `${
      quoteRaw(name)
    } has a name or link target that is not UTF-8, which conta cannot handle on Deno`,
  );
}

/** What `node:fs` takes for `name`. It is refused where the runtime would change it silently. */
export function systemPath(name: RawName): string | Buffer {
  const text = textOf(name);
  if (text === undefined && !supportsRawNames) throw unrepresentable(name);
  return text === undefined ? rawBytes(name) : anchored(text);
}

export function readLink(path: RawName): RawName {
  try {
    return Buffer.from(readlinkSync(systemPath(path), { encoding: "buffer" })).toString("latin1");
  } catch (error) {
    throw supportsRawNames ? error : unrepresentable(path);
  }
}
