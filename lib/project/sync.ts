import { mapAll } from "../base/concurrency.ts";
import { ContaError, messageOf, UsageError } from "../base/errors.ts";
import { counted, indented, printable } from "../base/text.ts";
import { type Outputs, WouldLoseWorkError } from "../client/outputs.ts";
import { statIfAny } from "../disk/open_file.ts";
import type { LocatedPin } from "./pin_paths.ts";

/** Makes every pinned path present and right. Resolves to how many it had to write. */
export async function syncPins(
  outputs: Outputs,
  pins: readonly LocatedPin[],
  jobs: number,
): Promise<number> {
  const written = await mapAll(pins, jobs, async ({ reference, path, name }) => {
    const stats = statIfAny(path);
    if (stats && !stats.isFile() && !stats.isDirectory()) {
      throw new ContaError(`${printable(name)}: is not a regular file; move it away`);
    }
    try {
      return await outputs.put(reference, path, name);
    } catch (cause) {
      // A wrong setting is no one pin's fault.
      if (cause instanceof UsageError || cause instanceof WouldLoseWorkError) throw cause;
      throw new ContaError(`${printable(name)}: ${messageOf(cause)}`, { cause });
    }
  });
  return written.filter(Boolean).length;
}

/** Fails, naming each pinned path that is not right. */
export async function checkPins(
  outputs: Outputs,
  pins: readonly LocatedPin[],
  jobs: number,
): Promise<void> {
  const differences = await mapAll(pins, jobs, async ({ reference, path, name }) => {
    const standing = outputs.standing(reference, path, await outputs.worktree.inspect(path));
    if (standing === "right" || standing === "linked") return [];
    return [`${printable(name)}: ${standing === "missing" ? "is missing" : "differs"}`];
  });
  const lines = differences.flat();
  if (lines.length === 0) return;
  const count = counted(lines.length, "pinned file is", "pinned files are");
  throw new ContaError(`${count} not right:${indented(lines)}\nRun "conta sync".`);
}
