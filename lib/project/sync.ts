// `conta sync` in a project: brings the files in line with the list.
import { lazy } from "../base/concurrency.ts";
import { ContaError } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { compareCodePoints, counted, quote } from "../base/text.ts";
import type { Origins } from "../client/origins.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { lstatIfAny } from "../disk/open_file.ts";
import { WouldLoseWorkError } from "../worktree/errors.ts";
import { absentFolders, noteMounts } from "./files/absent.ts";
import { isWritable } from "./clone/places.ts";
import { changePushed } from "./clone/pushed.ts";
import { noteHashes } from "./clone/record.ts";
import type { WorkingCopy } from "./clone/working_copy.ts";
import type { Connection } from "./connect.ts";
import { PinFailures } from "./failures.ts";
import { trackedFiles } from "./git/run.ts";
import { foldersAbove, warnOfCollisions, within } from "./pins/names.ts";
import { nestedRootsAmong } from "./files/nested.ts";
import { type Finding, remember, survey, type Workspace } from "./files/survey.ts";
import { takeStock } from "./files/take_stock.ts";

export interface ApplyOptions {
  force?: boolean;
  /** Patterns from `selectionOf`. */
  only?: readonly string[];
  /** As git does after a switch: apply the pins that changed, and leave other edits and deletions. */
  onlyChanged?: boolean;
  /** The commit that a hook has come from. */
  previous?: string;
}

export interface Step extends Finding {
  /** "skip" is for a pin in another project or repository. */
  action: "remove" | "write" | "keep" | "skip";
}

export const EDIT_ADVICE = '"conta add" keeps it, "conta sync --force" discards it';

export async function planSync(
  workspace: Workspace,
  options: ApplyOptions,
): Promise<{ findings: Finding[]; steps: Step[] }> {
  const findings = await survey(workspace, await scopeOf(workspace, options));
  const hasLeftovers = findings.some(({ state }) => state === "leftover");
  // Another branch may keep the same file in git.
  const tracked = hasLeftovers ? trackedFiles(workspace.project.root) : new Set();
  const due = findings.filter(({ state }) => state !== "right").map(({ name }) => name);
  const isNested = within(options.force ? [] : nestedRootsAmong(workspace.project, due));
  const steps: Step[] = [];
  for (const finding of findings) {
    const isOthers = tracked.has(finding.name) || isNested(finding.name);
    if (finding.state === "leftover" && isOthers) finding.state = "released";
    const { state } = finding;
    if (state === "right" || state === "released") continue;
    let action: Step["action"] = state === "leftover" ? "remove" : "write";
    if (isNested(finding.name)) action = "skip";
    else if (state === "edited" && !options.force) action = "keep";
    steps.push({ ...finding, action });
  }
  return { findings, steps: steps.sort((a, b) => compareCodePoints(a.name, b.name)) };
}

async function scopeOf(
  { list, copy }: Workspace,
  { only = [], onlyChanged }: ApplyOptions,
): Promise<(name: string) => boolean> {
  const patterns = onlyChanged ? copy.only ?? [] : only;
  const isSelected = patterns.length > 0
    ? (await import("./pins/selection.ts")).matcherFor(patterns)
    : () => true;
  if (!onlyChanged) return isSelected;
  return (name) => {
    const held = copy.held.get(name);
    return held ? held.hash !== list.pins.get(name)?.reference.hex : isSelected(name);
  };
}

/** Call with the project locked. One path's failure does not stop the rest. */
export async function applyPins(
  workspace: Workspace,
  connection: Connection,
  options: ApplyOptions,
): Promise<{ written: number; removed: number }> {
  const { project, list, copy, services: { reporter } } = workspace;
  const { client, settings } = connection;
  const failures = new PinFailures();
  const { findings, steps } = spareAbsent(
    workspace,
    await planSync(workspace, options),
    options,
    failures,
  );
  for (const { name, state, held, found } of findings) {
    if (state !== "released" || !found || found.hash === held?.hash) continue;
    reporter.warn(`kept ${quote(name)}, which is no longer pinned but was edited`);
  }
  remember(copy, findings);
  rememberScope(copy, options);
  await takeStock(workspace, options);

  const done = { written: 0, removed: 0 };
  // Loaded on demand, since most runs find nothing to do.
  const outputs = lazy(async () =>
    (await import("./files/outputs.ts")).projectOutputs(
      workspace,
      connection,
      options.force ?? false,
    )
  );

  async function remove({ name }: Step): Promise<void> {
    const { worktree } = await outputs();
    if (!await worktree.remove(project.path(name))) {
      throw new ContaError(
        `is no longer pinned, but no store has it: "conta add" with its path keeps it, "conta sync --force" discards it`,
      );
    }
    copy.held.delete(name);
    done.removed++;
  }
  async function write({ name, pin, action, held }: Step): Promise<void> {
    if (!pin || action === "keep") throw new ContaError(`was edited: ${EDIT_ADVICE}`);
    if (action === "skip") {
      throw new ContaError(
        'lies in a project or git repository of its own: "conta rm --keep" unpins it, "conta sync --force --only" with its path writes it',
      );
    }
    const { reference } = pin;
    const path = project.path(name);
    await (await outputs()).replace({ ...reference, name }, path, { name, executable: false })
      .catch((error: unknown) => {
        if (!(error instanceof WouldLoseWorkError)) throw error;
        throw new ContaError(
          held
            ? `holds content that no store has: ${EDIT_ADVICE}`
            : 'differs from its pin, or something is in its way: "conta add" keeps it if given its ' +
              'path, "conta sync --force" discards it',
        );
      });
    const isFolder = reference.kind === "object" && lstatIfAny(path)?.isDirectory();
    copy.held.set(name, { hash: reference.hex, isFolder });
    done.written++;
  }

  try {
    // Removals go first, since a file may become a folder, or change only its letter case.
    const { remove: removals = [], write: writes = [], keep = [], skip = [] } = Object.groupBy(
      steps,
      ({ action }) => action,
    );
    client.expect(writes.flatMap(({ pin }) => pin?.reference ?? []));
    await failures.each(removals, 1, remove);
    await failures.each([...keep, ...skip, ...writes], filesAtOnce(4 * settings.jobs), write);
  } finally {
    if (done.written > 0) noteMounts(workspace);
    await saveAfterSync(
      workspace,
      done.written > 0 ? (await client.origins()).fetched : undefined,
    );
  }
  if (done.written > 0) warnOfCollisions(list.pins.keys(), reporter);
  failures.throwIfAny();
  return done;
}

/**
 * A file written onto a bare mount point would make the others there look deleted, and vanish itself
 * once the disk is back. So a hook leaves such a folder alone. A `sync` was asked for, and fills it.
 */
function spareAbsent(
  workspace: Workspace,
  plan: { findings: Finding[]; steps: Step[] },
  { onlyChanged, only = [] }: ApplyOptions,
  failures: PinFailures,
): typeof plan {
  const { project, list, copy } = workspace;
  const hasWork = plan.findings.some(({ state }) => state !== "right");
  if (!hasWork || (!onlyChanged && only.length === 0)) return plan;
  const absent = absentFolders(workspace);
  const isAbsent = within(absent);
  if (!onlyChanged) {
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
function rememberScope(copy: WorkingCopy, { only = [], onlyChanged }: ApplyOptions): void {
  if (onlyChanged) return;
  const isWhole = only.length === 0 || copy.only?.length === 0;
  copy.only = isWhole ? [] : [...new Set([...copy.only ?? [], ...only])];
}
