// Takes over what is in .conta/, and state of format 1.
import type { Services } from "../../cache/services.ts";
import { foldersAbove } from "../names.ts";
import { PinDocument } from "../pin_document.ts";
import type { Project } from "../project.ts";
import { survey } from "../survey.ts";
import { oldFolderIn, removeOldFolder } from "./old_folder.ts";
import { noteOwn } from "./record.ts";
import { WorkingCopy } from "./working_copy.ts";

/** Call with the copy locked. The old folder goes last, so a killed run is completed by the next. */
export async function migrate(project: Project, services: Services): Promise<WorkingCopy> {
  const { places } = project;
  const present = new WorkingCopy(places);
  const oldFolder = places.isInTree || present.format ? undefined : oldFolderIn(project.root);
  const copy = oldFolder ? new WorkingCopy(places, oldFolder) : present;
  if (copy.format === 1) {
    await noteOwn(places, services.reporter, await addedHere(project, copy, services));
    const inUse = new Set(copy.held.keys().flatMap(foldersAbove));
    copy.watched.folders = new Set(project.settings.folders).intersection(inUse);
  }
  if (copy.format) {
    await copy.stamps.save(() => true);
    await copy.save();
  }
  if (oldFolder) removeOldFolder(oldFolder);
  return new WorkingCopy(places);
}

/** A hash alone is only a claim: `import pooch` noted some unseen, and an archive can hold any. */
async function addedHere(
  project: Project,
  copy: WorkingCopy,
  services: Services,
): Promise<Set<string>> {
  const marked = new Set(copy.unpushed.values().filter((hash) => services.cache.isUnpushed(hash)));
  const doubted = copy.unpushed.difference(marked);
  const findings = await survey(
    { project, list: new PinDocument(), copy, services },
    (name) => doubted.has(copy.held.get(name)?.hash ?? ""),
  );
  return marked.union(doubted.intersection(new Set(findings.map(({ found }) => found?.hash))));
}
