// What this copy of a project remembers, in .conta/. Losing it costs a rehash and never a file.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ContaError } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { isHex, isRecord, parseJsonIfValid, quote } from "../base/text.ts";
import { isExecutable, lstatIfAny, statIfAny } from "../disk/open_file.ts";
import { readBytesIfAny } from "../disk/read.ts";
import { destinationOf, writing } from "../disk/write.ts";
import { isWindows } from "../platform/mod.ts";
import { GITIGNORE } from "./gitignore.ts";
import { projectNameProblem, STATE_FOLDER } from "./names.ts";
import { ProjectStamps } from "./stamps.ts";

/** What was at a path when it last matched its pin. */
export interface Held {
  hash: string;
  isFolder?: boolean;
  /** conta wrote it from content that a host has, so it may go without a search for a copy. */
  isFetched?: boolean;
  /** A push has found it in the store, or put it there. */
  isPushed?: boolean;
}

export class WorkingCopy {
  readonly held = new Map<string, Held>();
  /** The hashes that were added here and have not been pushed since. */
  readonly unpushed = new Set<string>();
  /** The patterns of a partial sync. None means all, and undefined that nothing was synced yet. */
  only: string[] | undefined;
  readonly stamps: ProjectStamps;
  readonly isNew: boolean;
  readonly #folder: string;
  readonly #text: string | undefined;

  /** For reading. A command that changes anything takes `lock` first. */
  constructor(root: string) {
    this.#folder = join(root, STATE_FOLDER);
    if (lstatIfAny(this.#folder)?.isDirectory() === false) {
      throw new ContaError(`${quote(this.#folder)} must be a folder of conta's own: move it away`);
    }
    this.stamps = new ProjectStamps(join(this.#folder, "stamps"));
    this.#text = readBytesIfAny(join(this.#folder, "state.json"))?.toString();
    const state = parseJsonIfValid(this.#text ?? "");
    this.isNew = !isRecord(state) || state.format !== 1;
    if (isRecord(state) && !this.isNew) this.#load(state);
  }

  static async lock(root: string, reporter: Reporter): Promise<Disposable> {
    const { lockFolder } = await import("../disk/lock.ts");
    const folder = prepareStateFolder(root);
    return await lockFolder(
      folder,
      () => reporter.note("waiting for another conta command in this project"),
    );
  }

  /** False on a disk that shows every file as executable, or none. There a file keeps its pin's bit. */
  get hasModes(): boolean {
    const probe = statIfAny(join(this.#folder, GITIGNORE));
    return !isWindows && !(probe && isExecutable(probe));
  }

  /** The file to write, with those of the project, if anything has changed. */
  changes(): [path: string, text: string][] {
    const text = JSON.stringify({
      format: 1,
      only: this.only,
      unpushed: [...this.unpushed],
      held: Array.from(
        this.held,
        (
          [name, { hash, isFolder, isFetched, isPushed }],
        ) => [name, hash, (isFolder ? "d" : "") + (isFetched ? "f" : "") + (isPushed ? "p" : "")],
      ),
    });
    return text === this.#text ? [] : [[join(this.#folder, "state.json"), text]];
  }

  async save(): Promise<void> {
    const changes = this.changes();
    if (changes.length > 0) await (await import("../disk/replace.ts")).replaceFiles(changes);
  }

  #load({ held, unpushed, only }: Record<string, unknown>): void {
    const listOf = (value: unknown): unknown[] => Array.isArray(value) ? value : [];
    for (const [name, hash, marks] of listOf(held).map(listOf)) {
      if (typeof name !== "string" || typeof marks !== "string" || !isHex(hash, 64)) continue;
      if (projectNameProblem(name)) continue;
      const [isFolder, isFetched, isPushed] = [..."dfp"].map((mark) => marks.includes(mark));
      this.held.set(name, { hash, isFolder, isFetched, isPushed });
    }
    for (const hash of listOf(unpushed)) if (isHex(hash, 64)) this.unpushed.add(hash);
    if (only) this.only = listOf(only).filter((pattern) => typeof pattern === "string");
  }
}

export function prepareStateFolder(root: string): string {
  const folder = join(root, STATE_FOLDER);
  const ignoreFile = join(folder, GITIGNORE);
  // It is empty if a run was killed while writing it.
  if (lstatIfAny(ignoreFile)?.size || lstatIfAny(folder)?.isDirectory() === false) return folder;
  writing(destinationOf(folder), () => {
    mkdirSync(folder, { recursive: true });
    writeFileSync(ignoreFile, "*\n");
  });
  return folder;
}
