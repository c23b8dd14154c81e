import { mapAll } from "../base/concurrency.ts";
import { ContaError, messageOf } from "../base/errors.ts";
import { counted, indented, printable } from "../base/text.ts";
import type { Client } from "../client/client.ts";
import { isStream } from "../client/output_file.ts";
import { Outputs, someonesWork } from "../client/outputs.ts";
import type { LocatedPin } from "./pin_paths.ts";

/** Makes every pinned path present and right. Resolves to how many it had to write. */
export async function syncPins(
  client: Client,
  pins: readonly LocatedPin[],
  force: boolean,
): Promise<number> {
  const outputs = new Outputs(client);
  const written = await mapAll(pins, client.config.jobs, async ({ reference, path, name }) => {
    const standing = await outputs.standing(reference, path);
    if (standing.state === "right") return false;
    if (isStream(path)) {
      throw new ContaError(`${printable(name)}: is not a regular file; move it away`);
    }
    if (!force && !await outputs.canBeHadAgain(path, standing)) throw someonesWork(name);
    try {
      // The download may take long, and the user may go on working meanwhile.
      await outputs.write(reference, path, async () => {
        const now = await outputs.standing(reference, path);
        if (!force && !await outputs.canBeHadAgain(path, now)) throw someonesWork(name);
      });
    } catch (error) {
      // The class decides the exit status, so the error itself is kept.
      if (error instanceof ContaError) error.message = `${printable(name)}: ${messageOf(error)}`;
      throw error;
    }
    return true;
  });
  return written.filter(Boolean).length;
}

/** Fails, naming each pinned path that is not right. */
export async function checkPins(client: Client, pins: readonly LocatedPin[]): Promise<void> {
  const outputs = new Outputs(client);
  const differences = await mapAll(pins, client.config.jobs, async ({ reference, path, name }) => {
    const { state } = await outputs.standing(reference, path);
    if (state === "right" || state === "linked") return [];
    return [`${printable(name)}: ${state === "missing" ? "is missing" : "differs"}`];
  });
  const lines = differences.flat();
  if (lines.length === 0) return;
  throw new ContaError(
    `${counted(lines.length, "pinned file is", "pinned files are")} not right:${
      indented(lines)
    }\nRun "conta sync".`,
  );
}
