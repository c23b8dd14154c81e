// `conta store`: edits the stores in conta.toml, and which of them this clone has accepted.
import { ContaError } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { replaceFiles } from "../disk/replace.ts";
import { isSamePlace } from "../net/location.ts";
import { asFromMainWorktree } from "./clone/main_worktree.ts";
import { lock } from "./clone/places.ts";
import { changeRecord, consentIn } from "./clone/record.ts";
import { storeKey } from "./clone/trust.ts";
import { SETTINGS_FILE } from "./find.ts";
import { revealOwnFiles } from "./git/reveal.ts";
import { dateWitness } from "./git/witness/date.ts";
import { ownFileChange } from "./pins/own_files.ts";
import { establishStore } from "./pushing/open_store.ts";
import type { Project } from "./project.ts";
import type { ProjectStore } from "./pins/settings.ts";
import { withoutStore, withStore } from "./pins/settings_edit.ts";

/** Resolves to whether it is the first store. */
export async function addStore(
  project: Project,
  typed: ProjectStore,
  reporter: Reporter,
): Promise<boolean> {
  const store = asFromMainWorktree(typed, project.places);
  const { url, location, endpoint, region, profile } = store;
  await project.noteUse(reporter);
  using _lock = await lock(project.places, "copy", reporter);
  project.reload();
  const existing = project.settings.stores.find((each) => isSamePlace(each.url, url));
  const isAsGiven = (each: ProjectStore): boolean =>
    each.endpoint === endpoint && each.region === region && each.profile === profile;
  if (existing && !isAsGiven(existing)) {
    throw new ContaError(
      `${quote(location)} is a store already, with other options: edit ${SETTINGS_FILE}`,
    );
  }
  await trustStores(project, [existing ?? store], reporter);
  const fields = { url: location, endpoint, region, profile };
  if (!existing) await saveSettings(project, withStore(project.settingsText, fields));
  await revealOwnFiles(project.root, reporter);
  await establishStore(project, url, reporter);
  return isSamePlace(project.settings.stores[0].url, url);
}

/** A branch that still names it can no longer make this clone write there. */
export async function removeStore(
  project: Project,
  { url, location }: Pick<ProjectStore, "url" | "location">,
  reporter: Reporter,
): Promise<void> {
  const { places } = project;
  using _lock = await lock(places, "copy", reporter);
  project.reload();
  const { stores } = project.settings;
  const nth = stores.findIndex((each) => each.location === location || isSamePlace(each.url, url));
  if (nth < 0) {
    throw new ContaError(`${quote(location)} is not a store here: see "conta store list"`);
  }
  await saveSettings(project, withoutStore(project.settingsText, nth));
  await changeRecord(places, reporter, (record) => {
    const { firstUsed, trusted } = consentIn(record, places.prefix);
    for (const keys of [firstUsed, trusted]) keys.delete(storeKey(stores[nth], places.top));
  });
}

export function trustStores(
  { places }: Project,
  stores: readonly ProjectStore[],
  reporter: Reporter,
): Promise<void> {
  return changeRecord(places, reporter, (record) => {
    const { trusted } = consentIn(record, places.prefix);
    for (const store of stores) trusted.add(storeKey(store, places.top));
  });
}

async function saveSettings(project: Project, text: string): Promise<void> {
  project.editSettings(text);
  await replaceFiles([ownFileChange(project.root, SETTINGS_FILE, text)]);
  dateWitness(project.places);
}
