import { resolve } from "node:path";

export const isDeno = typeof Deno !== "undefined";

export const system: string = isDeno ? Deno.build.os : process.platform;
export const isWindows = system.startsWith("win");

/** Under Wine, Bun cannot list, write or remove by a relative path that has a folder in it. */
export function anchored(path: string): string {
  return isWindows ? resolve(path) : path;
}

/** Elsewhere `copyFile` puts a new file in its target's place, which an open descriptor then misses. */
export const copiesInPlace = system === "linux";

/** Deno's `node:fs` turns bytes that are not UTF-8 into U+FFFD. */
export const supportsRawNames = !isDeno;

/** Deno's `node:zlib` streams work on the calling thread. */
export const zlibHasThreads = !isDeno;
