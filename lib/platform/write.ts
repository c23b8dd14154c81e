import { codeOf } from "../base/errors.ts";
import { LIBC } from "./libc.ts";
import { isDeno, isWindows } from "./mod.ts";
import { nodeFs } from "./native.ts";

/** Undefined on an error, which `node:fs` then meets too and puts into words. */
type RawWrite = (fd: number, bytes: Uint8Array) => number | undefined;

let denoWrite: RawWrite | undefined;

/** One write(2). Returns how many bytes were taken, which is 0 for a full non-blocking pipe. */
export function writeSome(fd: number, bytes: Uint8Array): number {
  // Deno buffers stdout, and reports EAGAIN without saying how much had gone out before it.
  const written = isDeno && !isWindows && fd === 1
    ? (denoWrite ??= libcWrite())(fd, bytes)
    : undefined;
  if (written !== undefined) return written;
  try {
    return nodeFs().writeSync(fd, bytes, 0, bytes.length);
  } catch (error) {
    if (codeOf(error) === "EAGAIN" && !(isDeno && fd === 1)) return 0;
    throw error;
  }
}

function libcWrite(): RawWrite {
  const { symbols } = Deno.dlopen(LIBC.path, {
    write: { parameters: ["i32", "buffer", "usize"], result: "isize" },
    errno: { name: LIBC.errno, parameters: [], result: "pointer" },
  });
  const pointer = symbols.errno();
  const errno = pointer && new Deno.UnsafePointerView(pointer);
  return (fd, bytes) => {
    const written = symbols.write(fd, bytes, BigInt(bytes.length));
    if (written >= 0) return Number(written);
    return errno?.getInt32() === LIBC.wouldBlock ? 0 : undefined;
  };
}
