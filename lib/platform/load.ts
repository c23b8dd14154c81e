import { lazy } from "../base/concurrency.ts";
import { isDeno, isWindows } from "./mod.ts";
import type { Runtime } from "./runtime.ts";

/** Loaded on demand: a hit needs neither locks nor the network. */
export const runtime: () => Promise<Runtime> = lazy(async () => {
  const own = isDeno
    ? (await import("./deno.ts")).denoRuntime
    : await (await import("./bun.ts")).bunRuntime();
  return isWindows ? { ...own, tryLock: () => "unsupported" } : own;
});
