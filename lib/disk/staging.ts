import * as fs from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { bestEffort, codeOf } from "../base/errors.ts";
import { runtime } from "../platform/mod.ts";
import type { Digests } from "../streams/digests.ts";
import type { Bytes } from "../streams/streams.ts";
import { isOwnTemporary, markTemporary } from "./cleanup.ts";
import { Content, namesIn, OpenFile, statIfAny } from "./open_file.ts";
import { diskError, type Place, writeAll, writing } from "./write.ts";

/** Starts the UUID of every temporary name, so ours are known in a folder shared with others. */
const UUID_MARK = "c047a000";
const TEMPORARY_NAME = new RegExp(`^(\\.conta-)?${UUID_MARK}-[0-9a-f-]{27}\\.part$`);

/** Where locks do not work, only long stillness shows that a writer is dead. */
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/** Flushing while the rest arrives leaves less for the sync at the end. */
const EARLY_FLUSH_BYTES = 16 * 1024 * 1024;

const fsync = promisify(fs.fsync);

export interface StageOptions {
  /** Less the umask. */
  mode?: number;
  /** Name it `<uuid>.part` instead of hiding it behind `.conta-`. */
  bareName?: boolean;
}

function temporaryPath(folder: string, bareName = false): string {
  return join(
    folder,
    `${bareName ? "" : ".conta-"}${UUID_MARK}${crypto.randomUUID().slice(8)}.part`,
  );
}

export function isTemporaryName(name: string): boolean {
  return TEMPORARY_NAME.test(name);
}

/** Creates a temporary and holds a lock on it, which tells `sweep` that its writer lives. */
async function claim<T>(
  place: Place,
  bareName: boolean | undefined,
  create: (path: string, scope: DisposableStack) => T,
): Promise<{ path: string; created: T; scope: DisposableStack }> {
  const { tryLock } = await runtime();
  writing(place, () => fs.mkdirSync(place.folder, { recursive: true }));
  while (true) {
    using scope = new DisposableStack();
    const path = temporaryPath(place.folder, bareName);
    scope.use(markTemporary(path));
    scope.defer(() => bestEffort(() => fs.rmSync(path, { recursive: true, force: true })));
    const created = writing(place, () => create(path, scope));
    const lock = bestEffort(() => tryLock(path));
    if (typeof lock === "object") scope.use(lock);
    // A sweep can get in between the creation and the lock.
    if (lock !== "busy" && statIfAny(path)) return { path, created, scope: scope.move() };
  }
}

/** Removes the temporaries in `folder` whose writers have died. */
export async function sweep(folder: string): Promise<void> {
  const { tryLock } = await runtime();
  for (const name of namesIn(folder)) {
    const path = join(folder, name);
    if (!isTemporaryName(name) || isOwnTemporary(path)) continue;
    bestEffort(() => {
      const lock = tryLock(path);
      using _held = typeof lock === "object" ? lock : undefined;
      if (lock === "busy" || (lock === "unsupported" && !isAbandoned(path))) return;
      fs.rmSync(path, { recursive: true });
    });
  }
}

export function isAbandoned(path: string): boolean {
  return Date.now() - fs.lstatSync(path).mtimeMs > ABANDONED_AFTER_MS;
}

/** A file being written under a temporary name. Disposing it unpublished removes it. */
export class StagedFile implements Disposable {
  size = 0;
  #flushedAt = 0;
  #flushing: Promise<void> | undefined;
  #flushError: unknown;
  #durable = true;

  private constructor(
    readonly place: Place,
    readonly path: string,
    private readonly fd: number,
    private readonly scope: DisposableStack,
  ) {}

  /** `place` must be on the file system of the final name, because rename cannot leave one. */
  static async create(place: Place, options: StageOptions = {}): Promise<StagedFile> {
    const { path, created, scope } = await claim(
      place,
      options.bareName,
      (path, scope) => scope.adopt(fs.openSync(path, "wx+", options.mode ?? 0o666), fs.closeSync),
    );
    return new StagedFile(place, path, created, scope);
  }

  /** A file that is only ever read back, so it is never flushed. */
  static async scratch(place: Place): Promise<StagedFile> {
    const staged = await StagedFile.create(place, { mode: 0o600 });
    staged.#durable = false;
    return staged;
  }

  write(bytes: Uint8Array): void {
    if (this.scope.disposed) throw diskError(this.place, "the file is closed");
    writing(this.place, () => writeAll(this.fd, bytes));
    this.size += bytes.length;
    if (this.#durable && !this.#flushing && this.size - this.#flushedAt >= EARLY_FLUSH_BYTES) {
      this.#flushedAt = this.size;
      this.#flushing = this.#flush().finally(() => this.#flushing = undefined);
    }
  }

  /** An arrow, so that it can be handed to the tee as its sink. */
  readonly fill = async (bytes: Bytes): Promise<void> => {
    for await (const chunk of bytes) this.write(chunk);
  };

  /** Has the kernel copy or clone `source`. The mode stays, and the mtime is now. */
  async copyFrom(source: string): Promise<void> {
    try {
      const { mode } = fs.fstatSync(this.fd);
      await fs.promises.copyFile(source, this.path, fs.constants.COPYFILE_FICLONE);
      fs.chmodSync(this.path, mode);
      fs.utimesSync(this.path, new Date(), new Date());
    } catch (cause) {
      throw diskError(this.place, cause);
    }
  }

  /** The file as written so far. It stays readable once this is published or disposed. */
  open(finalPath = this.path): OpenFile {
    return new OpenFile(finalPath, writing(this.place, () => fs.openSync(this.path, "r")));
  }

  async sync(): Promise<void> {
    await Promise.all([this.#flushing, this.#flush()]);
    if (this.#flushError) throw diskError(this.place, this.#flushError);
  }

  async publish(target: string): Promise<void> {
    await this.sync();
    this.rename(target);
  }

  /** Publishes and keeps hold of the file, which another process may remove at any moment. */
  async publishContent(target: string, digests: Digests, gzipped = false): Promise<Content> {
    using scope = new DisposableStack();
    const file = scope.use(this.open(target));
    await this.publish(target);
    scope.move();
    return new Content(file, digests, gzipped);
  }

  /** The second half of `publish`, for callers that `sync` several files before naming any. */
  rename(target: string): void {
    writing(this.place, () => fs.renameSync(this.path, target));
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
    readonly place: Place,
    private readonly holder: string,
    private readonly scope: DisposableStack,
  ) {
    this.path = join(holder, "new");
  }

  static async create(place: Place): Promise<StagedTree> {
    const { path, scope } = await claim(place, false, (path) => fs.mkdirSync(path, 0o700));
    return new StagedTree(place, path, scope);
  }

  /** Moves what is at `target` out of sight in one step. It is deleted on disposal. */
  discard(target: string): void {
    if (!fs.lstatSync(target, { throwIfNoEntry: false })) return;
    writing(this.place, () => fs.renameSync(target, join(this.holder, "old")));
  }

  /** Rename cannot replace a folder that has content, so the old one is moved away first. */
  publish(target: string): void {
    this.discard(target);
    try {
      fs.renameSync(this.path, target);
    } catch (cause) {
      bestEffort(() => fs.renameSync(join(this.holder, "old"), target));
      throw diskError(this.place, cause);
    }
  }

  [Symbol.dispose](): void {
    this.scope.dispose();
  }
}
