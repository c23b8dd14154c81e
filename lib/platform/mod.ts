import { resolve } from "node:path";
import { lazy } from "../base/concurrency.ts";
import type { Runtime } from "./runtime.ts";

export const isDeno = typeof Deno !== "undefined";

export const isWindows = isDeno ? Deno.build.os === "windows" : process.platform === "win32";

/** Under Wine, Bun cannot list, write or remove by a relative path that has a folder in it. */
export function anchored(path: string): string {
  return isWindows ? resolve(path) : path;
}

/** Elsewhere `copyFile` puts a new file in its target's place, which an open descriptor then misses. */
export const copiesInPlace = (isDeno ? Deno.build.os : process.platform) === "linux";

/** Deno's `node:fs` turns bytes that are not UTF-8 into U+FFFD. */
export const supportsRawNames = !isDeno;

/** Deno's `node:zlib` streams work on the calling thread. */
export const zlibHasThreads = !isDeno;

/** Loaded on demand: a hit needs neither locks nor the network. */
export const runtime: () => Promise<Runtime> = lazy(async () => {
  const own = isDeno
    ? (await import("./deno.ts")).denoRuntime
    : await (await import("./bun.ts")).bunRuntime();
  return isWindows ? { ...own, tryLock: () => "unsupported" } : own;
});
