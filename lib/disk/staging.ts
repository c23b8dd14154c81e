import * as fs from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { ABSENT, codeOf, ContaError, ignoring, UNREACHABLE, UNWRITABLE } from "../base/errors.ts";
import { runtime } from "../platform/load.ts";
import { copiesInPlace } from "../platform/mod.ts";
import type { ReadHandle, Stats } from "../platform/native.ts";
import { free, sink } from "../streams/bytes.ts";
import { RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { markTemporary, removeIfPossible } from "./cleanup.ts";
import { Content } from "./content.ts";
import { OpenFile, readAt, statIfAny } from "./open_file.ts";
import { renameFirmly } from "./rename.ts";
import { keepFresh, temporaryName } from "./temporaries.ts";
import { type Destination, diskError, NOT_KEPT, writeAll, writing } from "./write.ts";

/** Flushing while the rest arrives leaves less for the sync at the end. */
const EARLY_FLUSH_BYTES = 16 * 1024 * 1024;

/** A smaller file is copied sooner by a read and a write. */
const CLONE_FROM_BYTES = 1024 * 1024;

const fsync = promisify(fs.fsync);

let batch: Promise<void> | undefined;

/** Lets every job that can go on write its file first. A folder is then flushed once for all of them. */
function endOfBatch(): Promise<void> {
  return batch ??= new Promise((resolve) =>
    setImmediate(() => {
      batch = undefined;
      resolve();
    })
  );
}

export interface StageOptions {
  /** Less the umask. */
  mode?: number;
  /** Name it `<uuid>.part` instead of hiding it behind `.conta-`. */
  bareName?: boolean;
  /** A crash may tear it, so it is not flushed while it is written. */
  isExpendable?: boolean;
}

/** Creates a temporary, and holds a lock on it that keeps `sweep` away however long it lies still. */
async function claim<T>(
  destination: Destination,
  bareName: boolean | undefined,
  create: (path: string, scope: DisposableStack) => T,
): Promise<{ path: string; created: T; scope: DisposableStack }> {
  const { tryLock } = await runtime();
  using scope = new DisposableStack();
  const path = join(destination.folder, `${bareName ? "" : ".conta-"}${temporaryName()}`);
  scope.use(markTemporary(path));
  scope.defer(() => void (fs.existsSync(path) && removeIfPossible(path)));
  const created = writing(destination, () => {
    try {
      return create(path, scope);
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
      fs.mkdirSync(resolve(destination.folder), { recursive: true });
      return create(path, scope);
    }
  });
  const lock = ignoring(UNREACHABLE, () => tryLock(path));
  if (typeof lock === "object") scope.use(lock);
  return { path, created, scope: scope.move() };
}

/** A file being written under a temporary name. Disposing it unpublished removes it. */
export class StagedFile implements Disposable {
  size = 0;
  #flushedAt = 0;
  #flushing: Promise<void> | undefined;
  #flushError: unknown;
  #durable = true;

  private constructor(
    readonly destination: Destination,
    readonly path: string,
    private readonly fd: number,
    private readonly scope: DisposableStack,
  ) {}

  /** `place` must be on the file system of the final name, because rename cannot leave one. */
  static async create(destination: Destination, options: StageOptions = {}): Promise<StagedFile> {
    const { path, created, scope } = await claim(
      destination,
      options.bareName,
      (path, scope) => scope.adopt(fs.openSync(path, "wx+", options.mode ?? 0o666), fs.closeSync),
    );
    const staged = new StagedFile(destination, path, created, scope);
    staged.#durable = !options.isExpendable;
    return staged;
  }

  /** A file that is only ever read back, so it is never flushed. */
  static scratch(destination: Destination): Promise<StagedFile> {
    return StagedFile.create(destination, { mode: 0o600, isExpendable: true });
  }

  write(bytes: Uint8Array): void {
    if (this.scope.disposed) throw diskError(this.destination, "the file is closed");
    writing(this.destination, () => writeAll(this.fd, bytes));
    this.size += bytes.length;
    if (this.#durable && !this.#flushing && this.size - this.#flushedAt >= EARLY_FLUSH_BYTES) {
      this.#flushedAt = this.size;
      this.#flushing = this.#flush().finally(() => this.#flushing = undefined);
    }
  }

  /** Appends what is piped to it. */
  get writable(): WritableStream<Uint8Array> {
    return sink((chunk) => this.write(chunk));
  }

  stat(): Stats {
    return fs.fstatSync(this.fd);
  }

  /** Reads back what has been written, while more may come. */
  read(position: number, length: number): Buffer<ArrayBuffer> {
    if (this.scope.disposed) throw diskError(this.destination, "the file is closed");
    const read: ReadHandle["read"] = (into, at) => fs.readSync(this.fd, into, 0, into.length, at);
    return readAt(read, position, Buffer.allocUnsafeSlow(Math.min(length, this.size - position)));
  }

  /** Where the file system refuses, the file stays as it is, unless more people could then read it. */
  setMode(mode: number): void {
    writing(this.destination, () => ignoring(NOT_KEPT, () => fs.chmodSync(this.path, mode)));
    if ((fs.fstatSync(this.fd).mode & ~mode & 0o044) === 0) return;
    throw diskError(this.destination, "this file system would let others read what is private now");
  }

  /** Fills an empty file with the plain bytes of `content`. */
  async copy(content: Content): Promise<void> {
    const { file, codec } = content;
    if (codec === RAW && file.stats.size < CLONE_FROM_BYTES) {
      const bytes = file.read(0, file.stats.size);
      file.assertUnchanged();
      this.write(bytes);
      return free(bytes);
    }
    if (codec === RAW && await this.#clone(file)) return;
    await content.stream().pipeTo(this.writable);
  }

  /** Has the kernel copy, or share the blocks. If it will not, the file is left empty. */
  async #clone(file: OpenFile): Promise<boolean> {
    const { mode } = fs.fstatSync(this.fd);
    // For a moment the copy has the source's mode, which a private file must not.
    const isSafe = copiesInPlace && (file.stats.mode & ~mode & 0o044) === 0;
    if (!isSafe || !file.isStillAtPath()) return false;
    try {
      // Where the mode cannot be put back, this fails before the copy has changed it.
      fs.chmodSync(this.path, mode);
      await fs.promises.copyFile(file.path, this.path, fs.constants.COPYFILE_FICLONE);
      fs.chmodSync(this.path, mode);
      fs.utimesSync(this.path, new Date(), new Date());
      file.assertUnchanged();
      // The kernel copies by name, which proves nothing unless the name led to this file throughout.
      if (statIfAny(file.path)?.ino === file.stats.ino) return true;
    } catch (cause) {
      if (cause instanceof ContaError) throw cause;
      if (![...ABSENT, ...NOT_KEPT].includes(codeOf(cause) ?? "")) {
        throw diskError(this.destination, cause);
      }
    }
    writing(this.destination, () => fs.ftruncateSync(this.fd));
    return false;
  }

  /** The file as written so far. It stays readable once this is published or disposed. */
  open(finalPath = this.path): OpenFile {
    return writing(this.destination, () => OpenFile.open(this.path, finalPath));
  }

  async sync(): Promise<void> {
    await endOfBatch();
    await Promise.all([this.#flushing, this.#flush()]);
    if (this.#flushError) throw diskError(this.destination, this.#flushError);
  }

  async publish(target: string): Promise<void> {
    await this.sync();
    this.rename(target);
  }

  /** Publishes and keeps hold of the file, which another process may remove at any moment. */
  async publishContent(target: string, digests: Digests, codec = RAW): Promise<Content> {
    using scope = new DisposableStack();
    const file = scope.use(this.open(target));
    await this.publish(target);
    scope.move();
    return new Content(file, digests, codec);
  }

  /** The second half of `publish`, for callers that `sync` several files before naming any. */
  rename(target: string): void {
    writing(this.destination, () => renameFirmly(this.path, target));
  }

  /** Publishes a write-once name. False if it is taken, and then what is there stays. */
  async publishOnce(target: string): Promise<boolean> {
    await this.sync();
    try {
      fs.linkSync(this.path, target);
    } catch (error) {
      // Some file systems have no hard links.
      if (codeOf(error) === "EEXIST" || statIfAny(target)) return false;
      this.rename(target);
    }
    return true;
  }

  /** The kernel reports a lost write only once, so it is kept for `sync`. */
  #flush(): Promise<void> {
    return fsync(this.fd).catch((error: unknown) => void (this.#flushError ??= error));
  }

  [Symbol.dispose](): void {
    this.scope.dispose();
  }
}

/** A private folder in which a tree is built at `path`, to be renamed into place whole. */
export class StagedTree implements Disposable {
  readonly path: string;

  private constructor(
    readonly destination: Destination,
    private readonly holder: string,
    private readonly scope: DisposableStack,
  ) {
    this.path = join(holder, "new");
  }

  static async create(destination: Destination): Promise<StagedTree> {
    const { path, scope } = await claim(destination, false, (path) => fs.mkdirSync(path, 0o700));
    scope.use(keepFresh(path));
    return new StagedTree(destination, path, scope);
  }

  /** Moves what is at `target` out of sight in one step. It is deleted on disposal. */
  discard(target: string): void {
    if (!fs.lstatSync(target, { throwIfNoEntry: false })) return;
    writing(this.destination, () => renameFirmly(target, join(this.holder, "old")));
  }

  /** Rename cannot replace a folder that has content, so the old one is moved away first. */
  publish(target: string): void {
    this.discard(target);
    try {
      renameFirmly(this.path, target);
    } catch (cause) {
      ignoring(UNWRITABLE, () => renameFirmly(join(this.holder, "old"), target));
      throw diskError(this.destination, cause);
    }
  }

  [Symbol.dispose](): void {
    this.scope.dispose();
  }
}
