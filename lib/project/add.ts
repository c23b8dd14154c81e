// `conta add`: pins what is new or changed, and unpins what is gone.
import { mapUntilFailure } from "../base/concurrency.ts";
import { totalSize } from "../base/reporter.ts";
import { compareCodePoints, counted, firstFew, printable } from "../base/text.ts";
import { beginReading } from "../disk/mapped_writes.ts";
import { isExecutable, type OpenFile } from "../disk/open_file.ts";
import type { Kind } from "../formats/bundles/piece.ts";
import { admitFolder } from "../formats/objects/admit.ts";
import { entriesIn, openUnchanged } from "../formats/objects/local_tree.ts";
import type { Addition } from "../store/outbox.ts";
import { fileSource, folderSource } from "../store/sources.ts";
import { refuseLfsPointer } from "../worktree/lfs_pointer.ts";
import { rawName } from "../worktree/raw_names.ts";
import { type AddOptions, type Changes, planAdd } from "./adding/plan.ts";
import { CONFLICT_ADVICE } from "./advice.ts";
import { outboxOf } from "./clone/outbox.ts";
import { isInAnyStore, readPushed } from "./clone/pushed.ts";
import { readConsent } from "./clone/record.ts";
import { expireOutbox } from "./pushing/expiry.ts";
import type { Edit } from "./edit.ts";
import { gitWithInput } from "./git/run.ts";
import { withoutIgnored } from "./git/gitignore.ts";
import { warnOfCollisions, warnOfWindowsNames } from "./pins/names.ts";
import type { Candidate } from "./files/search.ts";
import type { Finding, Workspace } from "./files/survey.ts";

export async function add(
  edit: Edit,
  operands: readonly string[],
  options: AddOptions,
): Promise<Changes> {
  const { project, list, copy, services: { reporter } } = edit;
  const { changes, findings, toStage, ...plan } = await planAdd(edit, operands, options);
  // In the order of the list, so that a folder's files lie together and are fetched as one range.
  const chosen = plan.chosen.sort((a, b) => compareCodePoints(a.name, b.name));
  const pins = await keepInOutbox(edit, [...chosen, ...await lostFromOutbox(edit, findings)]);

  for (const name of changes.removed) {
    list.delete(name);
    copy.forget(name);
  }
  for (const [at, { name }] of chosen.entries()) edit.pin(name, pins[at].hash, pins[at].kind);
  edit.editGitignore((text) => withoutIgnored(text, changes.removed));
  edit.addFolders(plan.folders);
  edit.addPatterns(plan.patterns);
  await edit.save();
  await plan.seen.save();
  if (toStage.length > 0) {
    await gitWithInput(
      project.root,
      ["update-index", "--add", "-z", "--stdin"],
      toStage.join("\0"),
    );
    reporter.note(
      `staged in git, so that teammates leave out the same:${firstFew(toStage.map(printable))}`,
    );
  }
  if (changes.added.length > 0) warnOfCollisions(list.pins.keys(), reporter);
  warnOfWindowsNames(changes.added, reporter);
  if (list.conflicts.size > 0) {
    const names = firstFew([...list.conflicts.keys()].map(printable));
    reporter.warn(`these are still in conflict:${names}\n${CONFLICT_ADVICE}.`);
  }
  await expireOutbox(project, edit.services);
  return changes;
}

/** Files that were added and never pushed, and whose copy in the outbox is gone. */
async function lostFromOutbox(
  { project: { places }, services }: Workspace,
  findings: readonly Finding[],
): Promise<Candidate[]> {
  const [{ own }, pushed] = [readConsent(places), readPushed(places)];
  const waiting = findings.flatMap(({ name, state, found }) =>
    state === "right" && found?.hash && own.has(found.hash) && !isInAnyStore(pushed, found.hash)
      ? [{ name, stats: found.stats, hash: found.hash }]
      : []
  );
  if (waiting.length === 0) return [];
  const outbox = outboxOf(places, services);
  const kept = await outbox.entriesOf(new Set(waiting.map(({ hash }) => hash)));
  return waiting.filter(({ hash }) => !kept.has(hash));
}

async function keepInOutbox(
  edit: Edit,
  files: readonly Candidate[],
): Promise<{ hash: string; kind: Kind }[]> {
  if (files.length === 0) return [];
  const { project, list, copy, services: { cache, reporter } } = edit;
  const size = totalSize(files.map(({ stats }) => stats));
  using task = reporter.task(`adding ${counted(files.length, "file")}`, size);
  const { hasModes } = copy;
  const startedAtMs = new Map<string, number>();

  async function additionOf({ name, stats }: Candidate): Promise<Addition> {
    const path = project.path(name);
    const pinned = list.pins.get(name)?.reference;
    if (stats.isDirectory()) {
      // Its hash must be known before its tar is written, so a copy that holds still is made first.
      const folder = await admitFolder(cache, entriesIn(cache, path), () => {});
      return { ...folderSource(cache, folder.path, folder.hash), earlier: pinned?.hex };
    }
    function open(): OpenFile {
      using scope = new DisposableStack();
      // As the guard saw it.
      const file = scope.use(openUnchanged(rawName(path), stats));
      startedAtMs.set(name, beginReading(file));
      if (stats.size < 1024) refuseLfsPointer(file);
      scope.move();
      return file;
    }
    const executable = hasModes ? isExecutable(stats) : pinned?.kind === "object";
    return { ...fileSource(open, stats.size, executable), earlier: pinned?.hex };
  }
  const additions = await mapUntilFailure(files, 1, additionOf);
  const packed = await edit.keep(additions, task);

  // What a sync has brought does not become this clone's own by being renamed.
  const held = new Set(copy.held.values().map(({ hash }) => hash));
  return packed.map(({ hash, sha256 }, at) => {
    const { name, stats } = files[at];
    if (!held.has(hash)) edit.markOwn(hash);
    if (stats.isFile()) copy.stamps.record(name, stats, sha256, startedAtMs.get(name) ?? 0);
    return { hash, kind: additions[at].kind };
  });
}
