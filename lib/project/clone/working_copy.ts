// What this copy of a project remembers of its files. Losing it costs a rehash and never a file.
import { join } from "node:path";
import { isHex, isRecord, listOf, parseJsonIfValid, stringsIn } from "../../base/text.ts";
import { isExecutable, lstatIfAny, statIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny, requireOwnFile } from "../../disk/read.ts";
import { isWindows } from "../../platform/mod.ts";
import { projectNameProblem } from "../pins/names.ts";
import { type Places, RECORD_LIMIT } from "./places.ts";
import { ProjectStamps } from "./stamps.ts";

export const STATE_FILE = "state.json";
export const STAMPS_FILE = "stamps";

/** What was at a path when it last matched its pin. */
export interface Held {
  hash: string;
  isFolder?: boolean;
}

/** Held at a path that had a file of the user's before it had a pin. */
export const NOTHING_HELD: Held = { hash: "0".repeat(64) };

export function hasState({ copy }: Places): boolean {
  return lstatIfAny(join(copy, STATE_FILE)) !== undefined;
}

export class WorkingCopy {
  readonly held = new Map<string, Held>();
  /**
   * Saved before conta or git changes these paths. Until the next look, each may be gone, or have
   * this hash, by no act of the user's.
   */
  readonly changing = new Map<string, string>();
  /** The fingerprints of the settings and the list that a hook last acted on. */
  followed = "";
  /** What the formats before 3 said of pushes, for `migrate`: two sets of hashes, and one of names. */
  readonly earlier = {
    unpushed: new Set<string>(),
    stored: new Set<string>(),
    fetched: new Set<string>(),
  };
  /** Unpushed versions that `migrate` did not find. It may have been given another cache. */
  unmoved = new Set<string>();
  /** The patterns of a partial sync. None means all, and undefined that nothing was synced yet. */
  only: string[] | undefined;
  /** The folders and patterns in conta.toml from which a bare `add` takes new files. See watched.ts. */
  watched = { folders: new Set<string>(), patterns: new Set<string>() };
  /** Those that it has watched, and that have left conta.toml since. */
  dropped = new Set<string>();
  /** The folders with pinned files that were seen to be the top of another disk. */
  mounts = new Set<string>();
  readonly stamps: ProjectStamps;
  /** Of the file that was read, or undefined if there was none. Those before 3 need `migrate`. */
  readonly format: 1 | 2 | 3 | undefined;
  readonly #text: string | undefined;

  /** A command that changes anything locks `places.copy` first. `from` is the folder to read. */
  constructor(private readonly places: Places, from = places.copy) {
    for (const name of [STATE_FILE, STAMPS_FILE]) requireOwnFile(join(from, name), RECORD_LIMIT);
    this.stamps = new ProjectStamps(join(from, STAMPS_FILE), join(places.copy, STAMPS_FILE));
    const text = readBytesIfAny(join(from, STATE_FILE))?.toString();
    this.#text = from === places.copy ? text : undefined;
    const state = parseJsonIfValid(text ?? "");
    if (!isRecord(state) || (state.format !== 1 && state.format !== 2 && state.format !== 3)) {
      return;
    }
    this.format = state.format;
    this.#load(state);
  }

  get isOld(): boolean {
    return this.format !== undefined && this.format < 3;
  }

  /** False on a disk that shows every file as executable, or none. There a file keeps its pin's bit. */
  get hasModes(): boolean {
    const probe = statIfAny(this.places.plainFile);
    return !isWindows && !(probe && isExecutable(probe));
  }

  hold(name: string, held: Held): void {
    this.held.set(name, held);
    this.changing.delete(name);
  }

  forget(name: string): void {
    this.held.delete(name);
    this.changing.delete(name);
  }

  /** The file to write, with those of the project, if anything has changed. */
  changes(): [path: string, text: string][] {
    const text = JSON.stringify({
      format: 3,
      only: this.only,
      folders: [...this.watched.folders],
      patterns: [...this.watched.patterns],
      dropped: [...this.dropped],
      mounts: [...this.mounts],
      unmoved: [...this.unmoved],
      followed: this.followed,
      changing: [...this.changing],
      held: Array.from(this.held, ([name, held]) => [name, held.hash, held.isFolder ? "d" : ""]),
    });
    return text === this.#text ? [] : [[join(this.places.copy, STATE_FILE), text]];
  }

  async save(): Promise<void> {
    const changes = this.changes();
    if (changes.length > 0) await (await import("../../disk/replace.ts")).replaceFiles(changes);
  }

  #load(state: Record<string, unknown>): void {
    const { held, changing, unpushed, only, folders, patterns, dropped, mounts, unmoved } = state;
    if (typeof state.followed === "string") this.followed = state.followed;
    for (const [name, hash] of listOf(changing).map(stringsIn)) {
      if (isHex(hash, 64) && !projectNameProblem(name)) this.changing.set(name, hash);
    }
    for (const [name, hash, marks] of listOf(held).map(listOf)) {
      if (typeof name !== "string" || typeof marks !== "string" || !isHex(hash, 64)) continue;
      if (projectNameProblem(name)) continue;
      this.held.set(name, { hash, isFolder: marks.includes("d") });
      if (/[fp]/.test(marks)) this.earlier.stored.add(hash);
      if (marks.includes("f")) this.earlier.fetched.add(name);
    }
    for (const hash of listOf(unpushed)) if (isHex(hash, 64)) this.earlier.unpushed.add(hash);
    if (only) this.only = stringsIn(only);
    this.watched = { folders: new Set(stringsIn(folders)), patterns: new Set(stringsIn(patterns)) };
    this.dropped = new Set(stringsIn(dropped));
    this.unmoved = new Set(listOf(unmoved).filter((hash) => isHex(hash, 64)));
    this.mounts = new Set(stringsIn(mounts));
  }
}
