// Takes over what is in .conta/, and state of earlier formats.
import { join } from "node:path";
import type { Services } from "../../cache/services.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { foldersAbove } from "../pins/names.ts";
import { PinDocument } from "../pins/document.ts";
import type { Project } from "../project.ts";
import { survey } from "../files/survey.ts";
import { adoptOldClone, fillOutbox } from "./migrate_content.ts";
import { oldFolderIn, recordInTree, removeOldFolder } from "./old_folder.ts";
import { changeRecord, consentIn, noteHashes, readConsent } from "./record.ts";
import { STATE_FILE, WorkingCopy } from "./working_copy.ts";

/** Call with the copy locked. The old folder goes last, so a killed run is completed by the next. */
export async function migrate(project: Project, services: Services): Promise<WorkingCopy> {
  const { places } = project;
  const present = new WorkingCopy(places);
  const oldFolder = places.isInTree ? undefined : oldFolderIn(project.root);
  if (!places.isInTree) await moveTheRest(project, present, services);
  if (!oldFolder && !present.isOld) return present;
  const old = oldFolder ? new WorkingCopy(places, oldFolder) : present;
  // There may be newer state, as when git could not be asked at first. One that is newer still
  // came after this clone had moved, as by a patch, and its claims count for nothing.
  const copy = present.format ? present : old;

  const isOwn = old === copy || changedAt(oldFolder ?? "") <= changedAt(places.copy);
  const added = old.format === 1 && isOwn
    ? await addedHere(project, old, services, old === copy)
    : [];
  const earlier = oldFolder ? recordInTree(project.root) : undefined;
  const unpushed = old.earlier.unpushed.union(copy.earlier.unpushed);
  await changeRecord(places, services.reporter, (record) => {
    const consent = consentIn(record, places.prefix);
    consent.own = consent.own.union(new Set([...added, ...earlier?.own ?? []]));
    consent.fetched = consent.fetched.union(earlier?.fetched ?? new Set());
    consent.claimed = consent.claimed.union(
      new Set([...unpushed.difference(consent.own), ...earlier?.claimed ?? []]),
    );
    consent.trusted = consent.trusted.union(earlier?.trusted ?? new Set());
  });
  const unmoved = await fillOutbox(project, services, [...new Set([old, copy])], unpushed);
  // In format 1, a cache's mark is what shows that a version was added here.
  const isVouchedFor = old.format === 1 && isOwn;
  copy.unmoved = copy.unmoved.union(
    isVouchedFor ? unmoved : unmoved.intersection(readConsent(places).own),
  );
  if (oldFolder) await adoptOldClone(places, oldFolder, services.reporter);
  if (copy.format === 1) {
    const own = copy.held.keys().filter((name) => !copy.earlier.fetched.has(name));
    copy.watched.folders = new Set(project.settings.folders).intersection(
      new Set(own.flatMap(foldersAbove)),
    );
  }
  if (copy.format) {
    await copy.stamps.save(() => true);
    await copy.save();
  }
  if (oldFolder) removeOldFolder(oldFolder);
  return new WorkingCopy(places);
}

async function moveTheRest(project: Project, copy: WorkingCopy, services: Services): Promise<void> {
  const marked = new Set(copy.unmoved.values().filter((hash) => services.cache.isUnpushed(hash)));
  if (marked.size === 0) return;
  await fillOutbox(project, services, [copy], marked);
  await noteHashes(project.places, services.reporter, "own", marked);
  copy.unmoved = copy.unmoved.difference(marked);
  await copy.save();
}

function changedAt(folder: string): number {
  const { mtimeMs = 0, ctimeMs = 0 } = lstatIfAny(join(folder, STATE_FILE)) ?? {};
  return Math.max(mtimeMs, ctimeMs);
}

/**
 * A hash alone is only a claim: `import pooch` noted some unseen, and an archive can hold any. The
 * cache's mark backs it only where git says that no commit made it, and the file only before any sync.
 */
async function addedHere(
  project: Project,
  copy: WorkingCopy,
  services: Services,
  isBeforeSync: boolean,
): Promise<Set<string>> {
  const isMarked = (hash: string): boolean =>
    !project.places.isInTree && services.cache.isUnpushed(hash);
  const marked = new Set(copy.earlier.unpushed.values().filter(isMarked));
  const doubted = copy.earlier.unpushed.difference(marked);
  const findings = await survey(
    { project, list: new PinDocument(), copy, services },
    (name) => isBeforeSync && doubted.has(copy.held.get(name)?.hash ?? ""),
  );
  return marked.union(doubted.intersection(new Set(findings.map(({ found }) => found?.hash))));
}
