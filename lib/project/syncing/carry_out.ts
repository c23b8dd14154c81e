// Writes and removes the files of a sync's plan.
import { ContaError } from "../../base/errors.ts";
import { firstFew, printable } from "../../base/text.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { WouldLoseWorkError } from "../../worktree/errors.ts";
import { CONFLICT_ADVICE, EDIT_ADVICE } from "../advice.ts";
import { isWritable } from "../clone/places.ts";
import { NOTHING_HELD } from "../clone/working_copy.ts";
import type { Connection } from "../connect.ts";
import type { PinFailures } from "../failures.ts";
import { projectOutputs } from "../files/outputs.ts";
import type { Workspace } from "../files/survey.ts";
import type { Step, SyncOptions } from "./plan.ts";

interface Run extends SyncOptions {
  failures: PinFailures;
  done: { written: number; removed: number };
}

export async function carryOut(
  workspace: Workspace,
  connection: Connection,
  steps: readonly Step[],
  { force = false, hook, failures, done }: Run,
): Promise<void> {
  const { project, copy, services: { reporter } } = workspace;
  const { remove: removals = [], write: writes = [], keep = [], skip = [] } = Object.groupBy(
    steps,
    ({ action }) => action,
  );
  // git has moved on, so these go before their successors are fetched. An outage or a Ctrl-C then
  // leaves nothing, and not the wrong version.
  const outdated = writes.filter(({ state, isRespelt }) =>
    isRespelt || (hook && state === "outdated")
  );
  const mustGo = new Set(outdated.map(({ name }) => name));
  const outputs = await projectOutputs(workspace, connection, force, mustGo);
  const conflicts = hook ? keep.map(({ name }) => name) : [];

  async function remove({ name }: Step): Promise<void> {
    if (!await outputs.worktree.remove(project.path(name))) {
      throw new ContaError(
        `is no longer pinned, but no store has it: "conta add" with its path keeps it, "conta sync --force" discards it`,
      );
    }
    copy.forget(name);
    done.removed++;
  }

  /** If the file must stay, its write finds that too. */
  async function vacate({ name, isRespelt }: Step): Promise<void> {
    // The folders that it empties may be misspelt too.
    await outputs.worktree[isRespelt ? "remove" : "vacate"](project.path(name));
  }

  async function write({ name, pin, held, found }: Step): Promise<void> {
    if (!pin) return;
    const { reference } = pin;
    const path = project.path(name);
    try {
      await outputs.replace({ ...reference, name }, path, { name, executable: false });
    } catch (error) {
      if (!(error instanceof WouldLoseWorkError)) throw error;
      if (!hook || !found) throw keptError(held !== undefined);
      // It was here before git brought the pin, or has an edit that no timestamp shows.
      copy.hold(name, held ?? NOTHING_HELD);
      conflicts.push(name);
      return;
    }
    const isFolder = reference.kind === "object" && lstatIfAny(path)?.isDirectory();
    copy.hold(name, { hash: reference.hex, isFolder });
    done.written++;
  }

  for (const step of hook ? skip : [...keep, ...skip]) failures.add(step.name, refusalOf(step));
  // Killed without this, a run would leave files that pass for the user's edits and deletions.
  for (const { name, state, pin, held } of [...removals, ...writes]) {
    if (hook && state === "different") copy.hold(name, NOTHING_HELD);
    copy.changing.set(name, pin?.reference.hex ?? (held ?? NOTHING_HELD).hash);
  }
  if (copy.changing.size > 0 && isWritable(project.places.copy)) await copy.save();

  const jobs = filesAtOnce(4 * connection.settings.jobs);
  connection.client.expect(writes.flatMap(({ pin }) => pin?.reference ?? []));
  // Removals go first, since a file may become a folder, or change only its letter case.
  await failures.each(removals, 1, remove);
  await failures.each(outdated, jobs, vacate);
  await failures.each(writes, jobs, write);

  if (conflicts.length === 0) return;
  reporter.warn(
    `conflict: these were edited here, and git has brought other versions:${
      firstFew(conflicts.sort().map(printable))
    }\n${CONFLICT_ADVICE}.`,
  );
}

function refusalOf({ action, state }: Step): ContaError {
  if (action === "skip") {
    return new ContaError(
      'lies in a project or git repository of its own: "conta rm --keep" unpins it, "conta sync --force --only" with its path writes it',
    );
  }
  return new ContaError(
    state === "conflicted"
      ? `was edited, and its pin has changed too: ${CONFLICT_ADVICE}`
      : `was edited: ${EDIT_ADVICE}`,
  );
}

function keptError(wasHeld: boolean): ContaError {
  return new ContaError(
    wasHeld
      ? 'holds content that no store has: "conta add" keeps it if given its path, "conta sync --force" discards it'
      : 'differs from its pin, or something is in its way: "conta add" keeps it if given its ' +
        'path, "conta sync --force" discards it',
  );
}
