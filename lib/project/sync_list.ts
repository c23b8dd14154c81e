// `conta sync` on a pin list that is no project's. It remembers nothing, and so removes nothing.
import { mapAll } from "../base/concurrency.ts";
import { ContaError } from "../base/errors.ts";
import type { Outputs } from "../client/outputs.ts";
import { statIfAny } from "../disk/open_file.ts";
import { PinFailures } from "./failures.ts";
import type { LocatedPin } from "./pins/paths.ts";

/** Makes every pinned path present and right. Resolves to how many it had to write. */
export async function syncPins(
  outputs: Outputs,
  pins: readonly LocatedPin[],
  jobs: number,
): Promise<number> {
  const failures = new PinFailures();
  let written = 0;
  await failures.each(pins, jobs, async ({ reference, path, name }) => {
    const stats = statIfAny(path);
    if (stats && !stats.isFile() && !stats.isDirectory()) {
      throw new ContaError("is not a regular file; move it away");
    }
    if (await outputs.put({ ...reference, name }, path, name)) written++;
  });
  failures.throwIfAny();
  return written;
}

export interface Difference {
  name: string;
  problem: string;
}

export async function differencesFrom(
  outputs: Outputs,
  pins: readonly LocatedPin[],
  jobs: number,
): Promise<Difference[]> {
  const differences = await mapAll(pins, jobs, async ({ reference, path, name }) => {
    const standing = outputs.standing(reference, path, await outputs.worktree.inspect(path));
    if (standing === "right" || standing === "linked") return [];
    return [{ name, problem: standing === "missing" ? "is missing" : "differs" }];
  });
  return differences.flat();
}
