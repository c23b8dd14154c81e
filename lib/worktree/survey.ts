import { createHash } from "node:crypto";
import { lstatSync } from "node:fs";
import { type Snapshot, snapshotOf } from "../disk/receipts.ts";
import { walk } from "./walk.ts";

/** One fingerprint for a whole folder, from `stat` alone, and the bytes in its files. */
export function surveyFolder(root: string): Snapshot & { size: number } {
  const hash = createHash("sha256");
  let [changedAtMs, size] = [0, 0];
  for (const { path, stats } of [{ path: "", stats: lstatSync(root) }, ...walk(root)]) {
    const snapshot = snapshotOf(stats);
    hash.update(`${path}\0${stats.mode} ${snapshot.fingerprint}\0`);
    changedAtMs = Math.max(changedAtMs, snapshot.changedAtMs);
    if (stats.isFile()) size += stats.size;
  }
  return { fingerprint: hash.digest("hex"), changedAtMs, size };
}
