import { isAbsolute, join, resolve } from "node:path";
import { ContaError, ignoring } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { conflictLine, quote } from "../base/text.ts";
import { relativeName, withoutLinks } from "../disk/paths.ts";
import { isSamePlace } from "../net/location.ts";
import type { StoreSettings } from "../net/s3/access.ts";
import { isWindows } from "../platform/mod.ts";
import { escapeProblem } from "../worktree/names.ts";
import { asFromMainWorktree } from "./clone/main_worktree.ts";
import { type Places, placesOf } from "./clone/places.ts";
import {
  type PushedRecord,
  readPushed,
  storeIn,
  type StoreRecord,
  unpushedTest,
} from "./clone/pushed.ts";
import { hasRecord, readConsent } from "./clone/record.ts";
import { storeKey, trustIn } from "./clone/trust.ts";
import { hasState } from "./clone/working_copy.ts";
import { LIST_FILE, SETTINGS_FILE } from "./find.ts";
import { mergeBaseOf } from "./git/run.ts";
import { mergeLists, sideOf } from "./pins/merge.ts";
import { foldersAbove, projectNameProblem, within } from "./pins/names.ts";
import { readOwnFile } from "./pins/own_files.ts";
import { PinDocument, type ProjectPin } from "./pins/document.ts";
import { parseSettings, type ProjectSettings, type ProjectStore } from "./pins/settings.ts";
import { NEW_SETTINGS } from "./pins/settings_edit.ts";

/** A folder with a conta.toml, and the pin list beside it. */
export class Project {
  settings: ProjectSettings;
  readonly places: Places;
  #sources: Map<string, string> | undefined;

  constructor(readonly root: string, public settingsText: string) {
    this.places = placesOf(root);
    this.settings = this.#parse(settingsText);
  }

  /** A folder that has no conta.toml yet gets one when something is first saved. */
  static open(root: string): Project {
    return new Project(root, readOwnFile(root, SETTINGS_FILE) ?? NEW_SETTINGS);
  }

  /** Every command calls this before it goes by the settings. See `noteFirstUse`. */
  async noteUse(reporter: Reporter, commit?: string): Promise<void> {
    const { places } = this;
    if (!hasRecord(places)) {
      await (await import("./clone/first_use.ts")).noteFirstUse(places, reporter, commit);
    } else if (!hasState(places)) {
      await (await import("./clone/moved.ts")).inheritFromMoved(this, reporter);
    }
  }

  /** The stores, each with how far this clone's user has accepted it. */
  storesWithTrust(): (ProjectStore & StoreSettings)[] {
    const { places, settings } = this;
    const consent = readConsent(places);
    return settings.stores.map((store) => ({
      ...store,
      trust: trustIn(consent, store, places.top),
    }));
  }

  /** Call once the project is locked, since another command may have changed it until then. */
  reload(): void {
    this.editSettings(readOwnFile(this.root, SETTINGS_FILE) ?? this.settingsText);
  }

  editSettings(text: string): void {
    [this.settingsText, this.settings] = [text, this.#parse(text)];
  }

  #parse(text: string): ProjectSettings {
    const isInMerge = conflictLine(text) && mergeBaseOf(this.root, SETTINGS_FILE) !== undefined;
    const settings = parseSettings(isInMerge ? sideOf(text, "ours") : text, this.root);
    return {
      ...settings,
      stores: settings.stores.map((store) => asFromMainWorktree(store, this.places)),
    };
  }

  /** What the record of pushes calls the store at `url`, which conta.toml need not name. */
  keyOf(url: URL): string {
    const named = this.settings.stores.find((store) => isSamePlace(store.url, url));
    return storeKey(named ?? { url, location: url.href }, this.places.top);
  }

  /** Tells the hashes that await a push to the store at `home`, by this clone's own records. */
  unpushedTest(home: URL | undefined): (hash: string) => boolean {
    const { places, settings } = this;
    const named = settings.stores.map(({ url }) => this.keyOf(url));
    return unpushedTest(readConsent(places), readPushed(places), home && this.keyOf(home), named);
  }

  /** The record of the store at `url`, within the clone's. */
  storeIn(record: PushedRecord, url: URL): StoreRecord {
    const store = storeIn(record, this.keyOf(url));
    store.wasNamed ||= this.settings.stores.some((each) => isSamePlace(each.url, url));
    return store;
  }

  /** Conflict markers are an error, unless they are those of the merge that git last made. */
  readList(): PinDocument {
    const { root } = this;
    const text = readOwnFile(root, LIST_FILE) ?? "";
    const base = conflictLine(text) ? mergeBaseOf(root, LIST_FILE) : undefined;
    if (base === undefined) return PinDocument.parse(text);
    const list = mergeLists(base, sideOf(text, "ours"), sideOf(text, "theirs"));
    list.isUnmerged = true;
    return list;
  }

  /** The URL that the list gives for this content. */
  sourceOf(sha256: string): string | undefined {
    this.#sources ??= sourcesIn(this.readList().pins.values());
    return this.#sources.get(sha256);
  }

  /** For pins that come from commits, and not from the list on disk. */
  useSourcesOf(pins: Iterable<ProjectPin>): void {
    this.#sources = sourcesIn(pins);
  }

  path(name: string): string {
    // By hand where it can be, since `join` is a fifth of a `status`.
    return isWindows || name === "" || this.root === "/"
      ? join(this.root, name)
      : `${this.root}/${name}`;
  }

  /** The name of a path as the user typed it. The root is "". */
  nameOf(path: string): string {
    const lexical = relativeName(this.root, resolve(path));
    // The way to the project may lead through a link, as $PWD often does.
    const name = escapeProblem(lexical) === "parent"
      ? relativeName(this.root, withoutLinks(path) ?? path)
      : lexical;
    const problem = name === "" ? undefined : projectNameProblem(name);
    if (!problem) return name;
    const why = escapeProblem(name) || isAbsolute(name)
      ? `lies outside the project at ${quote(this.root)}`
      : problem;
    throw new ContaError(`${quote(path)} ${why}`);
  }

  nameIfAny(path: string): string | undefined {
    return ignoring(ContaError, () => this.nameOf(path));
  }

  /** Those of the `known` names that are at or below each of `paths`, of which each must have one. */
  select(known: Iterable<string>, paths: readonly string[]): string[] {
    const roots = paths.map((path) => this.nameOf(path));
    const names = [...known].filter(within(roots));
    const matched = new Set(["", ...names, ...names.flatMap(foldersAbove)]);
    const stray = paths.find((_path, at) => !matched.has(roots[at]));
    if (stray === undefined) return names;
    throw new ContaError(`${quote(stray)} is not pinned: "conta ls" lists what is`);
  }
}

function sourcesIn(pins: Iterable<ProjectPin>): Map<string, string> {
  return new Map(
    [...pins].flatMap(({ reference, url }) => url ? [[reference.hex, url] as const] : []),
  );
}
