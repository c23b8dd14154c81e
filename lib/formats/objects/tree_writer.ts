import * as fs from "node:fs";
import { promisify } from "node:util";
import { mapUntilFailure } from "../../base/concurrency.ts";
import { codeOf, ContaError, DataError, ignoring } from "../../base/errors.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import type { StagedTree } from "../../disk/staging.ts";
import { diskError, NOT_KEPT, writeAll } from "../../disk/write.ts";
import { isWindows } from "../../platform/mod.ts";
import type { Stats } from "../../platform/native.ts";
import { type ByteStream, sink } from "../../streams/bytes.ts";
import { systemProblem } from "../../worktree/names.ts";
import { quoteRaw, type RawName, rawName, systemPath } from "../../worktree/raw_names.ts";
import { CANONICAL_TIMESTAMP } from "./tar_header.ts";
import type { TreeSink } from "./tree.ts";

const fsync = promisify(fs.fsync);

export interface Owner {
  uid: number;
  gid: number;
}

/** Gives a node that is as `now` the spec's mode, owner and timestamps. A symlink has no `mode`. */
export function normalise(
  path: string | Buffer,
  now: Stats,
  mode: number | undefined,
  owner: Owner | undefined,
): void {
  if (owner && (owner.uid !== now.uid || owner.gid !== now.gid)) {
    ignoring(NOT_KEPT, () => fs.lchownSync(path, owner.uid, owner.gid));
  }
  if (mode !== undefined && mode !== (now.mode & 0o7777) && !isWindows) {
    ignoring(NOT_KEPT, () => fs.chmodSync(path, mode));
  }
  ignoring(NOT_KEPT, () => fs.lutimesSync(path, CANONICAL_TIMESTAMP, CANONICAL_TIMESTAMP));
}

/**
 * Builds a tree in a staging folder. Every node is created exclusively, under parents made here,
 * so nothing is written through a link, and names that the disk takes for one collide.
 */
export class TreeWriter implements TreeSink {
  readonly #root: RawName;
  readonly #directories: RawName[] = [];
  /** The files that wait for the next batch of syncs, and the batch that is under way. */
  readonly #unsynced: RawName[] = [];
  #syncing: Promise<unknown> | undefined;
  readonly executables: RawName[] = [];

  /** With `canonical`, nodes get the spec's stored form. Without, they are like any new files. */
  constructor(private readonly staged: StagedTree, private readonly canonical?: { owner?: Owner }) {
    this.#root = rawName(staged.path);
  }

  directory(path: RawName): void {
    this.#at(path, (full) => fs.mkdirSync(full));
    this.#directories.push(path);
  }

  symlink(path: RawName, target: RawName): void {
    if (isWindows) {
      throw new DataError(
        `the object holds the symlink ${quoteRaw(path)}, which conta cannot make on Windows`,
      );
    }
    this.#at(path, (full) => fs.symlinkSync(systemPath(target), full));
    this.#normalise(path, undefined);
  }

  async file(
    path: RawName,
    executable: boolean,
    content: ByteStream,
  ): Promise<void> {
    using scope = new DisposableStack();
    // Left open, the stream would keep its hashing thread.
    scope.defer(() => void content.cancel().catch(() => {}));
    const fd = this.#at(path, (full) => fs.openSync(full, "wx", executable ? 0o777 : 0o666));
    scope.defer(() => fs.closeSync(fd));
    await content.pipeTo(sink((chunk) => this.#guard(path, () => writeAll(fd, chunk))));
    this.#normalise(path, executable ? 0o755 : 0o644);
    if (executable) this.executables.push(path);
    if (this.#unsynced.push(path) >= filesAtOnce()) await this.#startSyncing();
  }

  /** Call once the hash has matched, and before publishing. */
  async finish(): Promise<void> {
    for (const path of this.#directories.toReversed()) this.#normalise(path, 0o755);
    await this.#startSyncing();
    await this.#syncing;
  }

  /** The disk syncs one batch while the next is written. */
  async #startSyncing(): Promise<void> {
    await this.#syncing;
    this.#syncing = mapUntilFailure(this.#unsynced.splice(0), filesAtOnce(), async (path) => {
      // Windows flushes only what is open for writing.
      const fd = this.#at(path, (full) => fs.openSync(full, "r+"));
      try {
        await fsync(fd);
      } catch (error) {
        throw diskError(this.staged.destination, error);
      } finally {
        fs.closeSync(fd);
      }
    });
    // Its failure is met by the next batch, unless the tree has been given up by then.
    this.#syncing.catch(() => {});
  }

  #normalise(path: RawName, mode: number | undefined): void {
    if (!this.canonical) return;
    this.#at(path, (full) => normalise(full, fs.lstatSync(full), mode, this.canonical?.owner));
  }

  #at<T>(path: RawName, action: (full: string | Buffer) => T): T {
    // On its own first, so that a refusal shows the name without the staging folder.
    systemPath(path);
    const problem = systemProblem(path);
    if (problem) throw new DataError(`the path ${quoteRaw(path.slice(0, 300))} ${problem}`);
    return this.#guard(path, () => action(systemPath(path ? `${this.#root}/${path}` : this.#root)));
  }

  #guard<T>(path: RawName, action: () => T): T {
    try {
      return action();
    } catch (error) {
      if (error instanceof ContaError) throw error;
      const name = quoteRaw(path.slice(0, 300));
      if (codeOf(error) === "EEXIST") {
        throw new DataError(`${name} collides with another name on this case-insensitive disk`);
      }
      if (codeOf(error) === "ENAMETOOLONG" || codeOf(error) === "EILSEQ") {
        throw new DataError(
          `the path ${name} is too long for this disk, or not a name it can hold`,
        );
      }
      throw diskError(this.staged.destination, error);
    }
  }
}
