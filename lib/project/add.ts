// `conta add`: pins what is new or changed, and unpins what is gone.
import { mapAll, mapUntilFailure } from "../base/concurrency.ts";
import { totalSize } from "../base/reporter.ts";
import { counted, firstFew, printable } from "../base/text.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { isExecutable, lstatIfAny } from "../disk/open_file.ts";
import { beginReading } from "../disk/mapped_writes.ts";
import { sweep } from "../disk/temporaries.ts";
import { admitFile, admitFolder } from "../formats/objects/admit.ts";
import { entriesIn, openUnchanged } from "../formats/objects/local_tree.ts";
import { type CachedObject, lookUpObject } from "../formats/objects/cached.ts";
import { CANONICAL_TIMESTAMP } from "../formats/objects/tar_header.ts";
import { refuseLfsPointer } from "../worktree/lfs_pointer.ts";
import { rawName } from "../worktree/raw_names.ts";
import { type AddOptions, type Changes, planAdd } from "./adding/plan.ts";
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
  // The largest first, so that the disk has work while the small ones keep the processor busy.
  const chosen = plan.chosen.sort((a, b) => b.stats.size - a.stats.size);
  const objects = await copyToCache(edit, [...chosen, ...await lostFromCache(edit, findings)]);

  for (const name of changes.removed) {
    list.delete(name);
    copy.held.delete(name);
  }
  for (const [at, { name }] of chosen.entries()) edit.pin(name, objects[at]);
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
  return changes;
}

/** Files that were added and never pushed, and whose copy in the cache is gone or damaged. */
async function lostFromCache(
  { copy, services }: Workspace,
  findings: readonly Finding[],
): Promise<Candidate[]> {
  const lost = await mapAll(findings, filesAtOnce(8), async ({ name, state, found }) => {
    if (state !== "right" || !found?.hash || !copy.unpushed.has(found.hash)) return [];
    if (!services.cache.isUnpushed(found.hash)) services.cache.markUnpushed(found.hash);
    // An edit moves the fixed time of an object, and so does a `cache verify` that finds it damaged.
    const cached = lstatIfAny(services.cache.path("objects", found.hash));
    if (cached?.isFile() && cached.mtimeMs === CANONICAL_TIMESTAMP * 1000) return [];
    return await lookUpObject(services.cache, found.hash) ? [] : [{ name, stats: found.stats }];
  });
  return lost.flat();
}

async function copyToCache(
  edit: Edit,
  files: readonly Candidate[],
): Promise<CachedObject[]> {
  const { cache, reporter } = edit.services;
  if (files.length === 0) return [];
  await sweep(cache.path("tmp"));
  using task = reporter.task(
    `adding ${counted(files.length, "file")}`,
    totalSize(files.map(({ stats }) => stats)),
  );
  const { hasModes } = edit.copy;
  // A renamed file needs no push, and what a sync has brought does not become this clone's own so.
  const earlier = [...edit.copy.held.values()];
  const held = new Set(earlier.map(({ hash }) => hash));
  const known = new Set(
    earlier.filter((each) => each.isFetched || each.isPushed).map(({ hash }) => hash),
  );
  const beforeNaming = (hash: string): void => {
    if (!known.has(hash)) edit.markUnpushed(hash);
    if (!held.has(hash)) edit.markOwn(hash);
  };
  return await mapUntilFailure(files, filesAtOnce(), async ({ name, stats }) => {
    const path = edit.project.path(name);
    if (stats.isDirectory()) {
      return await admitFolder(cache, entriesIn(cache, path, task), beforeNaming);
    }
    // As the guard saw it.
    using file = openUnchanged(rawName(path), stats);
    const startedAtMs = beginReading(file);
    if (stats.size < 1024) refuseLfsPointer(file);
    const executable = hasModes
      ? isExecutable(stats)
      : edit.list.pins.get(name)?.reference.kind === "object";
    const object = await admitFile(cache, {
      content: file.stream({ task }),
      executable,
      size: stats.size,
    }, beforeNaming);
    if (object.checked) {
      edit.copy.stamps.record(name, stats, object.checked.digests.sha256, startedAtMs);
    }
    return object;
  });
}
