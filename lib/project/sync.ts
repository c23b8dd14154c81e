// `conta sync` in a project: brings the files in line with the list.
import type { Reporter } from "../base/reporter.ts";
import { counted, quote } from "../base/text.ts";
import type { Origins } from "../client/origins.ts";
import { isWritable } from "./clone/places.ts";
import { changePushed } from "./clone/pushed.ts";
import { noteHashes } from "./clone/record.ts";
import type { WorkingCopy } from "./clone/working_copy.ts";
import type { Connection } from "./connect.ts";
import { PinFailures } from "./failures.ts";
import { noteMounts } from "./files/absent.ts";
import { remember, type Workspace } from "./files/survey.ts";
import { takeStock } from "./files/take_stock.ts";
import { warnOfCollisions } from "./pins/names.ts";
import { planSync, type SyncOptions } from "./syncing/plan.ts";
import { spareAbsent } from "./syncing/spare_absent.ts";

/** Call with the project locked. One path's failure does not stop the rest. */
export async function applyPins(
  workspace: Workspace,
  connection: Connection,
  options: SyncOptions,
): Promise<{ written: number; removed: number }> {
  const { list, copy, services: { reporter } } = workspace;
  const failures = new PinFailures();
  const plan = await planSync(workspace, options);
  const { findings, steps } = spareAbsent(workspace, plan, options, failures);
  for (const { name, state, held, found } of findings) {
    if (state !== "released" || !found || found.hash === held?.hash) continue;
    reporter.warn(`kept ${quote(name)}, which is no longer pinned but was edited`);
  }
  remember(copy, findings);
  rememberScope(copy, options);
  await takeStock(workspace, { previous: options.hook?.previous });

  const done = { written: 0, removed: 0 };
  try {
    // Loaded on demand, since most runs find nothing to do.
    if (steps.length > 0) {
      const { carryOut } = await import("./syncing/carry_out.ts");
      await carryOut(workspace, connection, steps, { ...options, failures, done });
    }
    if (options.hook) copy.followed = options.hook.fingerprint;
  } finally {
    if (done.written > 0) noteMounts(workspace);
    await saveAfterSync(
      workspace,
      done.written > 0 ? (await connection.client.origins()).fetched : undefined,
    );
  }
  if (done.written > 0) warnOfCollisions(list.pins.keys(), reporter);
  failures.throwIfAny();
  return done;
}

async function saveAfterSync(
  { project, list, copy, services: { reporter } }: Workspace,
  fetched: Origins["fetched"],
): Promise<void> {
  // As in a container. The files are right all the same, and the next sync elsewhere finds them so.
  if (!isWritable(project.places.copy)) return;
  await copy.save();
  await copy.stamps.save((name) => list.pins.has(name));
  if (!fetched) return;
  await noteHashes(project.places, reporter, "fetched", fetched.fromUrl);
  if (fetched.fromStore.size === 0) return;
  await changePushed(project.places, reporter, (record) => {
    for (const [href, hashes] of fetched.fromStore) {
      const store = project.storeIn(record, new URL(href));
      store.hashes = store.hashes.union(hashes);
    }
  });
}

export function noteApplied(
  { written, removed }: { written: number; removed: number },
  reporter: Reporter,
): void {
  const parts = [
    written > 0 && `wrote ${counted(written, "pinned file")}`,
    removed > 0 &&
    `removed ${counted(removed, "file")} that ${removed === 1 ? "is" : "are"} no longer pinned`,
  ].filter(Boolean);
  if (parts.length > 0) reporter.note(parts.join(", and "));
}

/** A copy that has only ever been synced in part stays partial when git brings new pins. */
function rememberScope(copy: WorkingCopy, { only = [], names, hook }: SyncOptions): void {
  if (hook || names) return;
  const isWhole = only.length === 0 || copy.only?.length === 0;
  copy.only = isWhole ? [] : [...new Set([...copy.only ?? [], ...only])];
}
