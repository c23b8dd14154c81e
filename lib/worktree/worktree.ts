// The one rule for replacing and removing a user's files: the only copy is never destroyed.
import { readdirSync, realpathSync, rmdirSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { Slots } from "../base/concurrency.ts";
import { ContaError, ignoring, UNREACHABLE, UNWRITABLE } from "../base/errors.ts";
import { removeFile } from "../disk/cleanup.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { fingerprint, lstatIfAny, OpenFile, statIfAny } from "../disk/open_file.ts";
import { StagedFile, StagedTree } from "../disk/staging.ts";
import { sweepOnce } from "../disk/temporaries.ts";
import { destinationOf, writing } from "../disk/write.ts";
import { anchored } from "../platform/mod.ts";
import type { Stats } from "../platform/native.ts";
import type { Digests } from "../streams/digests.ts";
import { textOf } from "./raw_names.ts";
import { surveyFolder } from "./survey.ts";
import { walk } from "./walk.ts";

/** What stands at a path, or in its way. */
export type Occupant = { kind: "nothing" | "other"; path: string } | FileOccupant | FolderOccupant;

export interface FileOccupant {
  kind: "file";
  path: string;
  digests: Digests;
  stats: Stats;
}

export interface FolderOccupant {
  kind: "folder";
  path: string;
  /** Its ObjectHash, if that can be had. */
  hash: string | undefined;
}

/** What the caller knows that tells its own files from the user's. */
export interface Evidence {
  /** With `isFresh`, these two read the content, whatever they remember of it. */
  digestsOf(file: OpenFile, isFresh: boolean): Promise<Digests>;
  hashOfFolder?(path: string, isFresh: boolean): Promise<string | undefined>;
  /** Whether this is what conta wrote there. */
  isUnchanged(file: FileOccupant): boolean;
  /** Whether the same content has just been seen in the cache or on a host. */
  hasCopy?(occupant: FileOccupant | FolderOccupant): Promise<boolean>;
}

export interface WorktreeOptions {
  /** What the user has asked to have replaced, whatever it holds. */
  force?: "files" | "everything";
  /** No link below this folder is followed, and folders below it go once they are emptied. */
  root?: string;
  /** A file that was read-only stays so. Otherwise its owner may always write the new one. */
  keepsReadOnly?: boolean;
}

export class Worktree {
  readonly #above = new Map<string, string[]>();
  /** What `vacate` has removed, for its permissions. */
  readonly #vacated = new Map<string, Stats | undefined>();
  readonly #slots = new Slots(filesAtOnce());

  constructor(
    private readonly evidence: Evidence,
    private readonly options: WorktreeOptions = {},
  ) {}

  /** What is about to be destroyed is inspected afresh: a write through `mmap` may move no timestamp. */
  async inspect(target: string, { isFresh = false } = {}): Promise<Occupant> {
    const path = this.#obstacleTo(target);
    const stats = this.#stat(path);
    if (!stats) return { kind: "nothing", path };
    if (stats.isDirectory()) {
      return { kind: "folder", path, hash: await this.evidence.hashOfFolder?.(path, isFresh) };
    }
    using file = stats.isFile() ? OpenFile.tryOpen(path) : undefined;
    if (!file) return { kind: "other", path };
    return {
      kind: "file",
      path,
      digests: await this.evidence.digestsOf(file, isFresh),
      stats: file.stats,
    };
  }

  /** Whether nothing would be lost with it, or the user has said that it may go. */
  async mayReplace(occupant: Occupant): Promise<boolean> {
    const { force } = this.options;
    if (occupant.kind === "nothing" || force === "everything") return true;
    if (occupant.kind === "file") {
      if (force === "files" || this.evidence.isUnchanged(occupant)) return true;
    } else if (occupant.kind !== "folder") {
      return false;
    } else if (ignoring(UNREACHABLE, () => readdirSync(anchored(occupant.path)))?.length === 0) {
      return true;
    } else if (this.options.root !== undefined && await this.#holdsOnlyOwnFiles(occupant.path)) {
      return true;
    }
    return await this.evidence.hasCopy?.(occupant) ?? false;
  }

  /**
   * Puts a file at `path`, whole or not at all. It keeps the permissions of the one it replaces,
   * unless `executable` says otherwise. False if something that must stay is in its way.
   */
  async writeFile(
    path: string,
    fill: (staged: StagedFile) => void | Promise<void>,
    executable?: boolean,
  ): Promise<boolean> {
    using _slot = await this.#slots.take();
    if (!await this.#makeRoomBeside(path)) return false;
    const destination = destinationOf(path);
    const old = lstatIfAny(path) ?? this.#vacated.get(path);
    const kept = old?.isFile() ? keptMode(old, executable) : undefined;
    using staged = await StagedFile.create(destination, {
      mode: kept ?? (executable ? 0o777 : 0o666),
    });
    // The umask may have taken some of it.
    if (kept !== undefined) staged.setMode(kept);
    await fill(staged);
    if (old?.isFile() && this.options.keepsReadOnly) staged.setMode(old.mode & 0o777);
    await staged.sync();
    // Rename cannot put a file in a folder's place.
    using trash = await trashFor(path);
    return await this.#ifExpendable(path, () => {
      trash?.discard(path);
      staged.rename(path);
    });
  }

  /** Like `writeFile`, for a folder that `fill` builds. */
  async writeFolder(path: string, fill: (staged: StagedTree) => Promise<void>): Promise<boolean> {
    if (!await this.#makeRoomBeside(path)) return false;
    using staged = await StagedTree.create(destinationOf(path));
    await fill(staged);
    return await this.#ifExpendable(path, () => staged.publish(path));
  }

  /** Removes what is at `path`, and the folders that this empties. False if it must stay. */
  async remove(path: string): Promise<boolean> {
    if (!await this.vacate(path)) return false;
    this.#vacated.delete(path);
    for (const folder of this.#foldersAbove(path).toReversed()) {
      ignoring([...UNWRITABLE, "ENOTEMPTY", "EBUSY"], () => rmdirSync(folder));
    }
    return true;
  }

  /** Removes what is at `path`, ahead of writing something else there. False if it must stay. */
  async vacate(path: string): Promise<boolean> {
    if (this.#obstacleTo(path) !== path) return false;
    // Half a folder must never stand under its name.
    using trash = await trashFor(path);
    return await this.#ifExpendable(path, () => {
      this.#vacated.set(path, lstatIfAny(path));
      trash?.discard(path);
      writing(destinationOf(path), () => removeFile(path));
    });
  }

  /**
   * Runs `action` if what is at `path` may go. Finding that out can take long, and the user may
   * go on working meanwhile, so the verdict counts only if nothing has moved since.
   */
  async #ifExpendable(path: string, action: () => void): Promise<boolean> {
    const isFree = !lstatIfAny(path) && this.#obstacleTo(path) === path;
    if (isFree || (this.options.force === "files" && !statIfAny(path)?.isDirectory())) {
      action();
      return true;
    }
    for (let tries = 0; tries < 3; tries++) {
      const before = this.#fingerprintOf(path);
      const occupant = await this.inspect(path, { isFresh: this.options.force !== "everything" });
      if (occupant.path !== path || !await this.mayReplace(occupant)) return false;
      if (this.#fingerprintOf(path) !== before) continue;
      action();
      return true;
    }
    return false;
  }

  /** As a folder does whose files were pinned one by one, when a file is to take its place. */
  async #holdsOnlyOwnFiles(folder: string): Promise<boolean> {
    const entries = ignoring(ContaError, () => [...walk(folder)]);
    for (const { full, stats } of entries ?? []) {
      if (stats.isDirectory()) continue;
      const occupant = await this.inspect(textOf(full) ?? folder, { isFresh: true });
      if (occupant.kind !== "file" || !this.evidence.isUnchanged(occupant)) return false;
    }
    return entries !== undefined;
  }

  /** Clears what killed runs left in the folder of `path`, and a file that stands where it must be. */
  async #makeRoomBeside(path: string): Promise<boolean> {
    const obstacle = this.#obstacleTo(path);
    // A parallel job may have removed it first, and made the folder.
    if (
      obstacle !== path && !await this.#removeObstacle(obstacle) && this.#obstacleTo(path) !== path
    ) return false;
    await sweepOnce(dirname(resolve(path)));
    return true;
  }

  #removeObstacle(path: string): Promise<boolean> {
    return this.#ifExpendable(path, () => {
      if (!lstatIfAny(path)?.isDirectory()) {
        writing(destinationOf(path), () => removeFile(path));
      }
    });
  }

  /** `path` itself, unless something that is no folder stands where one of its folders must be. */
  #obstacleTo(path: string): string {
    return this.#foldersAbove(path).find((folder) => lstatIfAny(folder)?.isDirectory() === false) ??
      path;
  }

  /** Those below the root, outermost first. */
  #foldersAbove(path: string): string[] {
    const { root } = this.options;
    if (root === undefined) return [];
    return this.#above.getOrInsertComputed(dirname(path), () => {
      const parts = relative(root, path).split(sep).slice(0, -1);
      return parts.map((_, at) => join(root, ...parts.slice(0, at + 1)));
    });
  }

  #stat(path: string): Stats | undefined {
    return this.options.root === undefined ? statIfAny(path) : lstatIfAny(path);
  }

  #fingerprintOf(path: string): string | undefined {
    const stats = this.#stat(path);
    if (!stats?.isDirectory()) return stats && fingerprint(stats);
    return ignoring(ContaError, () => surveyFolder(realpathSync(path)).fingerprint);
  }
}

async function trashFor(path: string): Promise<StagedTree | undefined> {
  return lstatIfAny(path)?.isDirectory() ? await StagedTree.create(destinationOf(path)) : undefined;
}

function keptMode(old: Stats, executable: boolean | undefined): number {
  const mode = old.mode & 0o777 | 0o600;
  if (executable === undefined) return mode;
  // Whoever may read it may run it.
  return mode & 0o666 | (executable ? (mode & 0o444) >> 2 : 0);
}
