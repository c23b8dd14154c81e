// Bobr's filesystem object hashes.
import type { Hash } from "node:crypto";
import { isExecutable } from "../../disk/open_file.ts";
import { isWindows } from "../../platform/mod.ts";
import type { Stats } from "../../platform/native.ts";
import type { Digests } from "../../streams/digests.ts";
import { rawBytes, type RawName } from "../../worktree/raw_names.ts";

export interface Child {
  kind: "file" | "directory" | "symlink";
  hash: string;
}

const KIND_BYTES = { file: "f", directory: "d", symlink: "l" };

/** Loaded on first use, since a plain file needs no further hash. */
function newHash(): Hash {
  return process.getBuiltinModule("node:crypto").createHash("sha256");
}

function u64(value: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt(value));
  return bytes;
}

/** Where a repository keeps an object. */
export function objectName(hash: string): string {
  return `o/${hash}`;
}

/** A plain file's ObjectHash is its SHA-256. */
export function hashOfFile(
  { sha256, size }: { sha256: string; size: number },
  executable: boolean,
): string {
  if (!executable) return sha256;
  return newHash().update("fsobj:file:v1\0\x01").update(u64(size)).update(sha256, "hex")
    .digest("hex");
}

/** Whether a file on disk is the object `hash`. Where there is no executable bit, either will do. */
export function isFileObject(hash: string, digests: Digests, stats: Stats): boolean {
  return hash === hashOfFile(digests, isExecutable(stats)) ||
    (isWindows && hash === hashOfFile(digests, true));
}

export function hashOfSymlink(target: RawName): string {
  return newHash().update("fsobj:symlink:v1\0").update(u64(target.length)).update(
    rawBytes(target),
  ).digest("hex");
}

export function hashOfDirectory(children: readonly [RawName, Child][]): string {
  const hash = newHash().update("fsobj:dir:v1\0");
  for (const [name, child] of children.toSorted(([a], [b]) => a < b ? -1 : 1)) {
    hash.update(KIND_BYTES[child.kind]).update(u64(name.length)).update(rawBytes(name)).update(
      child.hash,
      "hex",
    );
  }
  return hash.digest("hex");
}
