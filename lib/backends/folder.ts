import { chmodSync, chownSync, existsSync, mkdirSync, statSync } from "node:fs";
import { open, readdir } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { ABSENT, causeOf, ignore, ignoring, UNWRITABLE } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { removeFile } from "../disk/cleanup.ts";
import { lockFolder } from "../disk/lock.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { replaceFiles } from "../disk/replace.ts";
import { StagedFile } from "../disk/staging.ts";
import { sweepOnce } from "../disk/temporaries.ts";
import { destinationOf, NOT_KEPT, writing } from "../disk/write.ts";
import type { Span } from "../net/headers.ts";
import { SourceError } from "../net/transport.ts";
import { isWindows } from "../platform/mod.ts";
import {
  type Backend,
  isSameContent,
  type Reader,
  readSmall,
  type Seen,
  type SmallFile,
  type Stat,
  type Upload,
} from "./backend.ts";

/** A folder on this machine, a share or a stick. */
export class FolderBackend implements Backend {
  readonly #root: string;

  constructor(readonly url: URL, private readonly reporter: Reporter) {
    this.#root = fileURLToPath(url);
  }

  stat(name: string): Promise<Stat | undefined> {
    const stats = statIfAny(join(this.#root, name));
    const found = stats?.isFile() && { size: stats.size, version: `${Math.floor(stats.mtimeMs)}` };
    return Promise.resolve(found || undefined);
  }

  async list(folder: string, isSample = false): Promise<Map<string, number>> {
    const path = join(this.#root, folder);
    // One that cannot be read must not pass for an empty one.
    const names = await readdir(path).catch(ignore(ABSENT)).catch((cause: unknown) => {
      throw unreadable(path, cause);
    });
    const sizes = new Map<string, number>();
    for (const name of names ?? []) {
      const stats = statIfAny(join(path, name));
      if (stats?.isFile() && sizes.set(name, stats.size).size > 8 && isSample) break;
    }
    return sizes;
  }

  async read<T>(name: string, consume: Reader<T>, span?: Span): Promise<T | undefined> {
    // Only a file that is not there counts as none: one that cannot be read may be someone's work.
    using file = openIfAny(join(this.#root, name));
    return file && await consume(file.stream(span));
  }

  async create(name: string, upload: Upload, isDamaged = false): Promise<boolean> {
    const path = join(this.#root, name);
    if (upload.isShared) {
      writing(destinationOf(path), () => this.#makeSharedFolder(posix.dirname(name)));
    }
    await sweepOnce(dirname(path));
    using staged = await StagedFile.create(destinationOf(path));
    if (upload.isShared) shareWithWriters(staged.path, 0o044);
    if (upload.bytes) staged.write(upload.bytes);
    else await upload.stream().pipeTo(staged.writable);
    if (!isDamaged) return await staged.publishOnce(path);
    await staged.publish(path);
    return true;
  }

  remove(name: string): Promise<void> {
    const path = join(this.#root, name);
    return Promise.try(() => writing(destinationOf(path), () => removeFile(path)));
  }

  async flush(folder: string): Promise<void> {
    // Windows and some shares cannot, and have no need to.
    await using handle = await open(join(this.#root, folder)).catch(ignore(Error));
    await handle?.sync().catch(ignore(Error));
  }

  #makeSharedFolder(name: string): void {
    const path = join(this.#root, name);
    if (existsSync(path)) return;
    if (name !== ".") this.#makeSharedFolder(posix.dirname(name));
    mkdirSync(path, { recursive: true });
    if (name === ".") return;
    // In a sticky store nobody may delete another's content, but all must replace the list above it.
    const sticky = name.includes("/") ? statSync(this.#root).mode & 0o1000 : 0;
    shareWithWriters(path, 0o077 | sticky);
  }

  async replace(
    name: string,
    { bytes, isShared }: SmallFile,
    seen: Seen | undefined,
  ): Promise<boolean> {
    const path = join(this.#root, name);
    writing(destinationOf(path), () => mkdirSync(this.#root, { recursive: true }));
    const onWait = (): void =>
      this.reporter.note(`waiting for another writer of ${quote(this.#root)}`);
    using _lock = await lockFolder(this.#root, onWait);
    if (!isSameContent(await readSmall(this, name), seen)) return false;
    await replaceFiles([[path, bytes]]);
    if (isShared) shareWithWriters(path, 0o044);
    return true;
  }
}

/** Gives `rights` to the group, and to all others, if they may write to the folder that `path` is in. */
function shareWithWriters(path: string, rights: number): void {
  const { mode, gid } = statSync(dirname(path));
  if (isWindows || (mode & 0o022) === 0) return;
  const refusals = [...NOT_KEPT, ...UNWRITABLE, "EINVAL"];
  // The writer's own group may be a far wider one.
  ignoring(refusals, () => chownSync(path, statSync(path).uid, gid));
  const own = statSync(path);
  const isGroups = mode & 0o020 && (own.gid === gid || mode & 0o002);
  const added = rights & (0o1000 | (isGroups ? 0o070 : 0) | (mode & 0o002 ? 0o007 : 0));
  ignoring(refusals, () => chmodSync(path, own.mode & 0o7777 | added));
}

function openIfAny(path: string): OpenFile | undefined {
  try {
    return ignoring(ABSENT, () => OpenFile.open(path));
  } catch (error) {
    throw unreadable(path, error instanceof Error && error.cause || error);
  }
}

/** As a host's refusal is, so that a reader goes on to the next store. */
function unreadable(path: string, cause: unknown): SourceError {
  return new SourceError(pathToFileURL(path), "permanent", `cannot read it: ${causeOf(cause)}`, {
    cause,
  });
}
