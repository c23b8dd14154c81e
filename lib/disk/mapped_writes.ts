// A write through `mmap` moves a file's mtime only if its page has been written back since the last one.
import { mappedInodes } from "../platform/mappings.ts";
import type { OpenFile } from "./open_file.ts";
import { hasSettled, snapshotOf } from "./receipts.ts";

let mapped = { inodes: new Set<number>(), seenAtMs: 0 };

/**
 * Call before hashing a user's file for a receipt or a stamp. Gives the time to record with it.
 * Flushing every file would slow an `add` of small ones by half, so only mapped ones are.
 */
export function beginReading(file: OpenFile): number {
  const [nowMs, snapshot] = [Date.now(), snapshotOf(file.stats)];
  if (!hasSettled(snapshot, nowMs)) return nowMs;
  if (!hasSettled(snapshot, mapped.seenAtMs)) mapped = { inodes: mappedInodes(), seenAtMs: nowMs };
  if (mapped.inodes.has(file.stats.ino)) file.flush();
  return nowMs;
}
