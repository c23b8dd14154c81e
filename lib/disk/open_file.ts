import {
  closeSync,
  constants,
  fstatSync,
  openSync,
  readdirSync,
  readSync,
  type Stats,
  statSync,
} from "node:fs";
import { breathe } from "../base/concurrency.ts";
import { bestEffort, causeOf, ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Digests } from "../streams/digests.ts";
import type { Bytes } from "../streams/streams.ts";

const CHUNK_BYTES = 512 * 1024;

/** A regular file held by descriptor, so that what was checked is what gets read. */
export class OpenFile implements Disposable {
  readonly stats: Stats;
  #closed = false;

  /** Takes over `fd`. */
  constructor(readonly path: string, readonly fd: number) {
    this.stats = fstatSync(fd);
  }

  static open(path: string): OpenFile {
    let file: OpenFile;
    try {
      // Without O_NONBLOCK, a FIFO in the file's place would hang the open.
      file = new OpenFile(path, openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
    } catch (cause) {
      throw new ContaError(`cannot read ${quote(path)}: ${causeOf(cause)}`, { cause });
    }
    if (file.stats.isFile()) return file;
    file[Symbol.dispose]();
    throw new ContaError(`cannot read ${quote(path)}: it is not a regular file`);
  }

  static tryOpen(path: string): OpenFile | undefined {
    return statIfAny(path)?.isFile() ? bestEffort(() => OpenFile.open(path)) : undefined;
  }

  /** Up to `length` bytes from `position`; fewer only at the end of the file. */
  read(position: number, length: number): Buffer<ArrayBuffer> {
    const buffer = Buffer.allocUnsafeSlow(length);
    return buffer.subarray(0, this.#readInto(buffer, position));
  }

  #readInto(buffer: Uint8Array, position: number): number {
    // A cancelled stream may still pull once, and the descriptor's number may be in use again.
    if (this.#closed) throw new ContaError(`${quote(this.path)} is closed`);
    let filled = 0;
    while (filled < buffer.length) {
      const count = readSync(this.fd, buffer, filled, buffer.length - filled, position + filled);
      if (count === 0) break;
      filled += count;
    }
    return filled;
  }

  async *chunks(start = 0, end = this.stats.size): AsyncGenerator<Uint8Array> {
    const buffer = Buffer.allocUnsafeSlow(Math.max(0, Math.min(CHUNK_BYTES, end - start)));
    for (let position = start; position < end;) {
      const count = this.#readInto(buffer.subarray(0, end - position), position);
      if (count === 0) return;
      position += count;
      yield buffer.subarray(0, count);
      await breathe();
    }
  }

  /** Ignores ctime, which a rename or an unlink by another process moves without harm. */
  assertUnchanged(): void {
    const now = fstatSync(this.fd);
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
    if (!this.#closed) closeSync(this.fd);
    this.#closed = true;
  }
}

/** An open file whose content has been verified. */
export class Content implements Disposable {
  /** Its plain bytes, to be read once, where the download has just inflated them. */
  inflated?: Bytes & Disposable;

  /** `digests` describe the inflated bytes where the file is `gzipped`. */
  constructor(readonly file: OpenFile, readonly digests: Digests, readonly gzipped = false) {}

  [Symbol.dispose](): void {
    this.file[Symbol.dispose]();
    this.inflated?.[Symbol.dispose]();
  }
}

export function statIfAny(path: string): Stats | undefined {
  return bestEffort(() => statSync(path, { throwIfNoEntry: false }));
}

/** The names in a folder, sorted. One that is missing or unreadable has none. */
export function namesIn(folder: string): string[] {
  return bestEffort(() => readdirSync(folder).sort()) ?? [];
}

/** What changes when a file does. Times are rounded to Deno's, so both runtimes agree. */
export function fingerprint({ size, dev, ino, mtimeMs, ctimeMs }: Stats): string {
  return `${size} ${dev} ${ino} ${Math.floor(mtimeMs)} ${Math.floor(ctimeMs / 1000)}`;
}
