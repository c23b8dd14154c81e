import { lazy } from "../base/concurrency.ts";
import type { Runtime } from "./runtime.ts";

export const isDeno = typeof Deno !== "undefined";

export const isWindows = isDeno ? Deno.build.os === "windows" : process.platform === "win32";

/** Elsewhere `copyFile` puts a new file in its target's place, which an open descriptor then misses. */
export const copiesInPlace = (isDeno ? Deno.build.os : process.platform) === "linux";

/** Deno's `node:fs` turns bytes that are not UTF-8 into U+FFFD. */
export const supportsRawNames = !isDeno;

/** Deno's `node:zlib` streams work on the calling thread. */
export const zlibHasThreads = !isDeno;

/** Loaded on demand: a hit needs neither locks nor the network. */
export const runtime: () => Promise<Runtime> = lazy(async () => {
  if (isDeno) return (await import("./deno.ts")).denoRuntime;
  return (await import("./bun.ts")).bunRuntime();
});
