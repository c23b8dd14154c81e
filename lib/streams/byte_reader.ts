import { DataError } from "../base/errors.ts";
import { type ByteStream, free } from "./bytes.ts";

const NOTHING = new Uint8Array();

/** Reads a stream in pieces of chosen lengths. Disposing it cancels the rest. */
export class ByteReader implements Disposable {
  readonly #next: () => Promise<{ value?: Uint8Array }>;
  readonly #cancel: () => Promise<unknown> | undefined;
  /** The chunk in hand, and how much of it has been taken. */
  #chunk: Uint8Array = NOTHING;
  #taken = 0;

  /** `truncated` is the message for a stream that ends before the bytes asked for. */
  constructor(source: ByteStream | AsyncIterable<Uint8Array>, readonly truncated: string) {
    if (source instanceof ReadableStream) {
      // Unlike an iterator's, a reader's cancel does not wait for a pending read.
      const reader = source.getReader();
      [this.#next, this.#cancel] = [() => reader.read(), () => reader.cancel()];
    } else {
      const chunks = source[Symbol.asyncIterator]();
      [this.#next, this.#cancel] = [() => chunks.next(), () => chunks.return?.()];
    }
  }

  async atEnd(): Promise<boolean> {
    while (this.#taken >= this.#chunk.length) {
      free(this.#chunk);
      [this.#chunk, this.#taken] = [NOTHING, 0];
      const { value } = await this.#next();
      if (!value) return true;
      [this.#chunk, this.#taken] = [value, 0];
    }
    return false;
  }

  /** A view of the next `length` bytes, or of all that are left, without taking them. */
  async peek(length: number): Promise<Buffer> {
    while (!await this.atEnd() && this.#chunk.length - this.#taken < length) {
      const { value } = await this.#next();
      if (!value) break;
      [this.#chunk, this.#taken] = [Buffer.concat([this.#chunk.subarray(this.#taken), value]), 0];
    }
    const view = this.#chunk.subarray(this.#taken, this.#taken + length);
    return Buffer.from(view.buffer, view.byteOffset, view.length);
  }

  /** Takes bytes that `peek` has just shown. */
  skip(length: number): void {
    this.#taken += length;
  }

  /** The next `length` bytes. Read them all before asking for anything else. */
  stream(length: number): ByteStream {
    return ReadableStream.from(this.chunks(length));
  }

  /** The same, for a step inside a filter, which needs no stream of its own. */
  async *chunks(length: number): AsyncGenerator<Uint8Array> {
    for (let left = length; left > 0;) {
      if (await this.atEnd()) throw new DataError(this.truncated);
      const isWhole = this.#taken === 0 && this.#chunk.length <= left;
      const piece = isWhole ? this.#chunk : new Uint8Array(this.#take(left));
      if (isWhole) this.#chunk = NOTHING;
      left -= piece.length;
      yield piece;
    }
  }

  /** The next `length` bytes, after those of `prefix`. */
  async exactly(length: number, prefix?: Uint8Array): Promise<Buffer<ArrayBuffer>> {
    const start = prefix?.length ?? 0;
    const bytes = Buffer.allocUnsafe(start + length);
    if (prefix) bytes.set(prefix);
    for (let filled = start; filled < bytes.length;) {
      if (this.#taken >= this.#chunk.length && await this.atEnd()) {
        throw new DataError(this.truncated);
      }
      const piece = this.#take(bytes.length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
    }
    return bytes;
  }

  /** Not awaited, since a pending read would hold it up, and its error is already reported. */
  [Symbol.dispose](): void {
    this.#cancel()?.catch(() => {});
  }

  /** A view that must be copied before the next chunk is read. */
  #take(most: number): Uint8Array {
    const piece = this.#chunk.subarray(this.#taken, this.#taken + most);
    this.#taken += piece.length;
    return piece;
  }
}
