import { yieldToEventLoop } from "../base/concurrency.ts";
import { causeOf, ContaError, ignoring, UNREACHABLE } from "../base/errors.ts";
import type { Task } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { anchored, isWindows } from "../platform/mod.ts";
import { native, nodeFs, type ReadHandle, type Stats } from "../platform/native.ts";
import type { ByteStream } from "../streams/bytes.ts";
import { RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { hashStream } from "../streams/tee.ts";

const CHUNK_BYTES = 512 * 1024;

interface StreamOptions {
  start?: number;
  end?: number;
  task?: Task;
}

/** A regular file held by descriptor, so that what was checked is what gets read. */
export class OpenFile implements Disposable {
  readonly stats: Stats;
  #closed = false;

  private constructor(readonly path: string, private readonly handle: ReadHandle) {
    this.stats = handle.stat();
  }

  /** `path` is where it is going to be, for a file that is about to be renamed. */
  static open(name: string | Buffer, path = name.toString()): OpenFile {
    let file: OpenFile | undefined;
    try {
      const handle = native.open(name);
      file = handle && new OpenFile(path, handle);
    } catch (cause) {
      throw new ContaError(`cannot read ${quote(path)}: ${causeOf(cause)}`, { cause });
    }
    if (file?.stats.isFile()) return file;
    file?.[Symbol.dispose]();
    throw new ContaError(`cannot read ${quote(path)}: it is not a regular file`);
  }

  static tryOpen(path: string): OpenFile | undefined {
    return statIfAny(path)?.isFile() ? ignoring(UNREACHABLE, () => OpenFile.open(path)) : undefined;
  }

  /** Up to `length` bytes from `position`; fewer only at the end of the file. */
  read(position: number, length: number): Buffer<ArrayBuffer> {
    return this.readInto(Buffer.allocUnsafeSlow(length), position);
  }

  /** Gives the part of `buffer` that it could fill. */
  readInto(buffer: Uint8Array<ArrayBuffer>, position = 0): Buffer<ArrayBuffer> {
    // A cancelled stream may still pull once, and the descriptor's number may be in use again.
    if (this.#closed) throw new ContaError(`${quote(this.path)} is closed`);
    return readAt(this.handle.read, position, buffer);
  }

  /** Fails if the file is edited meanwhile. `task` is advanced by what is read. */
  stream({ start = 0, end = this.stats.size, task }: StreamOptions = {}): ByteStream {
    let position = start;
    return new ReadableStream({
      pull: async (controller) => {
        await yieldToEventLoop();
        const chunk = this.read(position, Math.max(0, Math.min(CHUNK_BYTES, end - position)));
        this.assertUnchanged();
        position += chunk.length;
        task?.advance(chunk.length);
        const isLast = chunk.length === 0 || position >= end;
        if (chunk.length > 0) controller.enqueue(chunk);
        if (isLast) controller.close();
      },
    }, { highWaterMark: 0 });
  }

  /** The digests of the file's bytes, or of what they decode to. */
  hash(codec = RAW, task?: Task, destination?: WritableStream<Uint8Array>): Promise<Digests> {
    const stored = this.stream({ task });
    const plain = codec === RAW ? stored : stored.pipeThrough(codec.decoder());
    return hashStream(plain, { expected: this.stats.size }, destination);
  }

  /** Has the system write the file's pages back. A disk that cannot is still read. */
  flush(): void {
    ignoring(Error, () => this.handle.flush());
  }

  /** Ignores ctime, which a rename or an unlink by another process moves without harm. */
  assertUnchanged(): void {
    const now = this.handle.stat();
    if (now.size !== this.stats.size || now.mtimeMs !== this.stats.mtimeMs) throw this.changed();
  }

  /** Whether `path` still leads to this file, untouched. */
  isStillAtPath(): boolean {
    const now = statIfAny(this.path);
    return now !== undefined && fingerprint(now) === fingerprint(this.stats);
  }

  changed(): ContaError {
    return new ContaError(
      `${
        quote(this.path)
      } changed while it was read. Run the command again once nothing writes to it`,
    );
  }

  [Symbol.dispose](): void {
    if (!this.#closed) this.handle.close();
    this.#closed = true;
  }
}

/** Fills `buffer` from `position`, and gives that part of it. It is short only at the end of the file. */
export function readAt(
  read: ReadHandle["read"],
  position: number,
  buffer: Uint8Array<ArrayBuffer>,
): Buffer<ArrayBuffer> {
  let filled = 0;
  while (filled < buffer.length) {
    const count = read(buffer.subarray(filled), position + filled);
    if (count === 0) break;
    filled += count;
  }
  return Buffer.from(buffer.buffer, buffer.byteOffset, filled);
}

export function statIfAny(path: string): Stats | undefined {
  return ignoring(UNREACHABLE, () => native.stat(path));
}

export function lstatIfAny(path: string): Stats | undefined {
  return ignoring(UNREACHABLE, () => native.lstat(path));
}

export function isExecutable({ mode }: Stats): boolean {
  return !isWindows && (mode & 0o111) !== 0;
}

/** The names in a folder, sorted. One that is missing or unreadable has none. */
export function namesIn(folder: string): string[] {
  return ignoring(UNREACHABLE, () => nodeFs().readdirSync(anchored(folder)).sort()) ?? [];
}

/** What changes when a file does. Times are rounded to Deno's, so both runtimes agree. */
export function fingerprint({ size, dev, ino, mtimeMs, ctimeMs }: Stats): string {
  return `${size} ${dev} ${ino} ${Math.floor(mtimeMs)} ${Math.floor(ctimeMs / 1000)}`;
}
