// The one walk over a folder of the user's.
import { readdirSync } from "node:fs";
import { causeOf, ContaError } from "../base/errors.ts";
import { native, type Stats } from "../platform/native.ts";
import { quoteRaw, type RawName, rawName, systemPath, unrepresentable } from "./raw_names.ts";

export interface WalkEntry {
  /** Below the root. */
  path: RawName;
  /** With the root before it. */
  full: RawName;
  name: RawName;
  /** Of the entry itself, and never of what a link leads to. */
  stats: Stats;
}

/**
 * Everything below `root`, parents first and children in byte order. A link is reported and never
 * followed, and a folder that cannot be read is an error. Nothing is left out but what `skip`
 * picks, with all that is below it. `skipByPath` does the same without the cost of a `stat`.
 */
export function* walk(
  root: string,
  skip?: (entry: WalkEntry) => boolean,
  skipByPath?: (path: RawName) => boolean,
): Generator<WalkEntry> {
  const top = rawName(root.replace(/\/+$/, ""));
  // A stack instead of recursion, which would pass each entry up through every level.
  const pending = childrenOf(top, "", skipByPath).reverse();
  for (let entry = pending.pop(); entry; entry = pending.pop()) {
    if (skip?.(entry)) continue;
    yield entry;
    if (!entry.stats.isDirectory()) continue;
    for (const child of childrenOf(entry.full, `${entry.path}/`, skipByPath).reverse()) {
      pending.push(child);
    }
  }
}

/** One level of a walk. `prefix` goes before each name to make its `path`. */
export function childrenOf(
  folder: RawName,
  prefix: RawName,
  skipByPath?: (path: RawName) => boolean,
): WalkEntry[] {
  const reading = <T>(path: RawName, action: (path: string | Buffer) => T): T => {
    const system = systemPath(path || "/");
    try {
      return action(system);
    } catch (cause) {
      throw new ContaError(`cannot read ${quoteRaw(path)}: ${causeOf(cause)}`, { cause });
    }
  };
  const names = reading(folder, (path) => readdirSync(path, { encoding: "buffer" }))
    .map((name) => Buffer.from(name).toString("latin1")).sort();
  return names.flatMap((name, at) => {
    if (skipByPath?.(prefix + name)) return [];
    const full = `${folder}/${name}`;
    const stats = reading(full, native.lstat);
    // Deno lists a name that is not UTF-8 with U+FFFD in it, which leads to nothing or to a neighbour.
    if ((!stats || name === names[at - 1]) && name.includes(rawName("\ufffd"))) {
      throw unrepresentable(full);
    }
    // One that has just been removed, such as another process's temporary, is simply not there.
    return stats ? [{ path: prefix + name, full, name, stats }] : [];
  });
}
