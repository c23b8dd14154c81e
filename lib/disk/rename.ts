import { chmodSync, renameSync } from "node:fs";
import { pauseThread } from "../base/concurrency.ts";
import { codeOf, ignoring, UNWRITABLE } from "../base/errors.ts";
import { isWindows } from "../platform/mod.ts";

/** A virus scanner or an indexer holds a new file for about this long at most. */
const PATIENCE_MS = 2000;

/** On Windows an open or read-only target refuses the rename, so it is tried for a moment. */
export function renameFirmly(
  from: string,
  to: string,
  { rename = renameSync, retries = isWindows, pause = pauseThread } = {},
): void {
  for (let [waitedMs, stepMs] = [0, 5];; [waitedMs, stepMs] = [waitedMs + stepMs, 2 * stepMs]) {
    try {
      return rename(from, to);
    } catch (error) {
      const mayPass = ["EPERM", "EACCES", "EBUSY"].includes(codeOf(error) ?? "");
      if (!retries || !mayPass || waitedMs >= PATIENCE_MS) throw error;
    }
    ignoring(UNWRITABLE, () => chmodSync(to, 0o666));
    pause(stepMs);
  }
}
