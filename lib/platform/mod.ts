/** The few things that Deno and Bun do differently, behind one interface. */
export interface Runtime {
  /** An exclusive flock(2) on a file or folder, without waiting. Throws if it cannot be opened. */
  tryLock(path: string): Disposable | "busy" | "unsupported";
  /** `fetch` that leaves a `Content-Encoding` undecoded. `direct` passes by any proxy. */
  fetch(url: URL, init: RequestInit, direct: boolean): Promise<Response>;
}

export const isDeno = typeof Deno !== "undefined";

/** Deno's `node:fs` turns bytes that are not UTF-8 into U+FFFD. */
export const supportsRawNames = !isDeno;

/** Deno's `node:zlib` streams work on the calling thread. */
export const zlibHasThreads = !isDeno;

let loaded: Promise<Runtime> | undefined;

/** Loaded on demand: a hit needs neither locks nor the network. */
export function runtime(): Promise<Runtime> {
  return loaded ??= isDeno
    ? import("./deno.ts").then((module) => module.denoRuntime)
    : import("./bun.ts").then((module) => module.bunRuntime());
}
