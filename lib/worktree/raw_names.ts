import { isUtf8 } from "node:buffer";
import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { causeOf, ContaError, DataError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { supportsRawNames } from "../platform/mod.ts";

/** A name or path as bytes, one character each, so that it sorts and compares as bytes do. */
export type RawName = string;

export function rawName(text: string): RawName {
  return Buffer.from(text).toString("latin1");
}

export function rawBytes(name: RawName): Buffer {
  return Buffer.from(name, "latin1");
}

/** Undefined if it is not UTF-8. */
export function textOf(name: RawName): string | undefined {
  const bytes = rawBytes(name);
  return isUtf8(bytes) ? bytes.toString() : undefined;
}

export function quoteRaw(name: RawName): string {
  return quote(
    textOf(name) ?? name.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`),
  );
}

function unrepresentable(name: RawName): DataError {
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
  return text ?? rawBytes(name);
}

export function readLink(path: RawName): RawName {
  try {
    return Buffer.from(readlinkSync(systemPath(path), { encoding: "buffer" })).toString("latin1");
  } catch (error) {
    throw supportsRawNames ? error : unrepresentable(path);
  }
}

/** A folder's children in byte order, with their own `lstat`. */
export function listFolder(folder: RawName): { name: RawName; stats: Stats }[] {
  let names: RawName[];
  try {
    names = readdirSync(systemPath(folder), { encoding: "buffer" })
      .map((name) => Buffer.from(name).toString("latin1")).sort();
  } catch (error) {
    throw new ContaError(`cannot read ${quoteRaw(folder)}: ${causeOf(error)}`);
  }
  return names.map((name, at) => {
    const path = `${folder}/${name}`;
    const stats = lstatSync(systemPath(path), { throwIfNoEntry: false });
    // Deno lists such a name with U+FFFD in it, which leads to nothing or to a neighbour.
    if ((!stats || name === names[at - 1]) && name.includes(rawName("\ufffd"))) {
      throw unrepresentable(path);
    }
    if (!stats) throw new ContaError(`${quoteRaw(path)} vanished while its folder was read`);
    return { name, stats };
  });
}
