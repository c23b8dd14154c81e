import { dirname } from "node:path";
import { pauseThread } from "../base/concurrency.ts";
import { causeOf, codeOf, DiskError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { nodeFs } from "../platform/native.ts";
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
  const { bavail, blocks, bsize } = nodeFs().statfsSync(folder);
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

const TOO_MANY_FILES = 'Raise the limit on open files ("ulimit -n"), or give a smaller -j';
const IN_THE_WAY = "A file stands where a folder must be, or the reverse: move it away";
const ADVICE: Record<string, string> = {
  EMFILE: TOO_MANY_FILES,
  ENFILE: TOO_MANY_FILES,
  ENOSPC: "Free some space there",
  EDQUOT: "Free some space there, or have the quota raised",
  EFBIG: 'Raise the limit on file size ("ulimit -f"), or use another file system',
  EACCES: "Check the permissions there",
  EPERM: "Check the permissions there",
  EROFS: "Name a place that can be written",
  ENAMETOOLONG: "Use a shorter name",
  EEXIST: IN_THE_WAY,
  EISDIR: IN_THE_WAY,
  ENOTDIR: IN_THE_WAY,
};

/** How a file system that keeps no modes, owners or times refuses them. */
export const NOT_KEPT = ["EPERM", "ENOTSUP", "EOPNOTSUPP", "ENOSYS"];

export function diskError(
  { label, advice }: Omit<Destination, "folder">,
  cause: unknown,
): DiskError {
  const code = codeOf(cause) ?? "";
  const next = code.endsWith("FILE") || !advice
    ? ADVICE[code] ?? "Check the free space and the permissions there"
    : advice;
  return new DiskError(`cannot write ${label}: ${causeOf(cause)}. ${next}`, { cause });
}

/** Writes every byte, through short writes and a full non-blocking pipe. */
export function writeAll(fd: number, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length;) {
    const count = writeSome(fd, bytes.subarray(written));
    if (count === 0) pauseThread(1);
    written += count;
  }
}
