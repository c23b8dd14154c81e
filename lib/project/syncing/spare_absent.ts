import { ContaError } from "../../base/errors.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import type { PinFailures } from "../failures.ts";
import { absentFolders } from "../files/absent.ts";
import type { Workspace } from "../files/survey.ts";
import { SETTINGS_FILE } from "../find.ts";
import { foldersAbove, within } from "../pins/names.ts";
import type { SyncOptions, SyncPlan } from "./plan.ts";

/**
 * A file written onto a bare mount point would make the others there look deleted, and vanish itself
 * once the disk is back. So a hook leaves such a folder alone. A `sync` was asked for, and fills it.
 */
export function spareAbsent(
  workspace: Workspace,
  plan: SyncPlan,
  { hook, only = [] }: SyncOptions,
  failures: PinFailures,
): SyncPlan {
  const { project, list, copy } = workspace;
  const hasWork = plan.findings.some(({ state }) => state !== "right");
  if (!hasWork || (!hook && only.length === 0)) return plan;
  // Where the project is gone too, its files may have moved with it.
  const isProject = lstatIfAny(project.path(SETTINGS_FILE)) !== undefined;
  const isOnDisk = within(copy.mounts);
  const absent = absentFolders(workspace, (name) => isProject || isOnDisk(name));
  const isAbsent = within(absent);
  if (!hook) {
    // In a folder that it writes to, the rest counts as never fetched, so that `add` does not unpin it.
    // What is out of date stays held, so that it is known for that when the disk is back.
    const written = new Set(plan.steps.flatMap(({ name }) => [name, ...foldersAbove(name)]));
    const isForgotten = within(absent.filter((folder) => written.has(folder)));
    for (const [name, { hash }] of copy.held) {
      const isCurrent = hash === list.pins.get(name)?.reference.hex;
      if (isCurrent && isForgotten(name) && !lstatIfAny(project.path(name))) copy.held.delete(name);
    }
    return plan;
  }
  const cause = new ContaError(
    'was not written, since all that was in its folder is gone: mount that disk if there is one, then run "conta sync"',
  );
  for (const { name } of plan.steps) if (isAbsent(name)) failures.add(name, cause);
  return {
    findings: plan.findings.filter(({ name }) => !isAbsent(name)),
    steps: plan.steps.filter(({ name }) => !isAbsent(name)),
  };
}
