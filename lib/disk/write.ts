import { statfsSync } from "node:fs";
import { dirname } from "node:path";
import { causeOf, DiskError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { writeSome } from "../platform/write.ts";

/** A folder that conta writes in, and what to tell the user when it cannot. */
export interface Destination {
  folder: string;
  /** Completes "cannot write …". */
  label: string;
  advice?: string;
}

export function destinationOf(target: string): Destination {
  return { folder: dirname(target), label: quote(target) };
}

/** Infinite on a file system that does not say, as some bucket mounts do not. */
export function freeBytesIn(folder: string): number {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return blocks === 0 ? Infinity : bavail * bsize;
}

/** Marks failures by where they arose: Deno gives some disk errors no code. */
export function writing<T>(destination: Destination, action: () => T): T {
  try {
    return action();
  } catch (cause) {
    throw diskError(destination, cause);
  }
}

export function diskError(
  { label, advice }: Omit<Destination, "folder">,
  cause: unknown,
): DiskError {
  const next = advice ?? "Check the free space and the permissions there";
  return new DiskError(`cannot write ${label}: ${causeOf(cause)}. ${next}`, { cause });
}

/** Writes every byte, through short writes and a full non-blocking pipe. */
export function writeAll(fd: number, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length;) {
    const count = writeSome(fd, bytes.subarray(written));
    if (count === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    written += count;
  }
}
