import { closeSync, openSync } from "node:fs";
import { ignoring } from "../base/errors.ts";
import { LIBC } from "./libc.ts";
import type { Runtime } from "./runtime.ts";

const LOCK_EXCLUSIVE_NOW = 6;

/** The part of `bun:ffi` in use; Deno's checker has no types for it. */
interface Ffi {
  dlopen(path: string, symbols: object): { symbols: Record<string, (...args: number[]) => number> };
  read: { i32(pointer: number): number };
}

export async function bunRuntime(): Promise<Runtime> {
  const ffi: Ffi = await import("bun:ffi");
  // Without glibc this fails, and conta goes on without locks.
  const libc = ignoring(["ERR_DLOPEN_FAILED"], () =>
    ffi.dlopen(LIBC.path, {
      flock: { args: ["i32", "i32"], returns: "i32" },
      [LIBC.errno]: { args: [], returns: "ptr" },
    }).symbols);
  return {
    tryLock(path) {
      if (!libc) return "unsupported";
      const fd = openSync(path, "r");
      const errno = libc[LIBC.errno]();
      if (libc.flock(fd, LOCK_EXCLUSIVE_NOW) === 0) {
        return { [Symbol.dispose]: () => closeSync(fd) };
      }
      const busy = ffi.read.i32(errno) === LIBC.wouldBlock;
      closeSync(fd);
      return busy ? "busy" : "unsupported";
    },

    // Bun reads the variables that name certificates by itself.
    fetch(url, init, body, { isDirect }) {
      const options = {
        ...init,
        // Bun sends a stream with the length that it is told.
        ...(body && {
          body: body.stream(),
          headers: { ...init.headers, "content-length": String(body.size) },
        }),
        decompress: false,
        timeout: false,
        ...(isDirect && { proxy: false }),
      };
      return fetch(url, options);
    },

    readerOf(body) {
      const reader = body.getReader();
      return async () => (await reader.read()).value;
    },
  };
}
