import { DataError } from "../base/errors.ts";
import { type ByteStream, free } from "./bytes.ts";

/** Reads a stream in pieces of chosen lengths. Disposing it cancels the rest. */
export class ByteReader implements Disposable {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  /** The chunk in hand, and how much of it has been taken. */
  #chunk: Uint8Array = new Uint8Array();
  #taken = 0;

  /** `truncated` is the message for a stream that ends before the bytes asked for. */
  constructor(source: ByteStream, readonly truncated: string) {
    this.#reader = source.getReader();
  }

  async atEnd(): Promise<boolean> {
    while (this.#taken >= this.#chunk.length) {
      free(this.#chunk);
      const { value } = await this.#reader.read();
      if (!value) return true;
      [this.#chunk, this.#taken] = [value, 0];
    }
    return false;
  }

  /** The next `length` bytes. Read them all before asking for anything else. */
  stream(length: number): ByteStream {
    let left = length;
    return new ReadableStream({
      pull: async (controller) => {
        if (left > 0) {
          if (await this.atEnd()) throw new DataError(this.truncated);
          const piece = new Uint8Array(this.#take(left));
          left -= piece.length;
          controller.enqueue(piece);
        }
        if (left === 0) controller.close();
      },
    }, { highWaterMark: 0 });
  }

  /** The next `length` bytes, after those of `prefix`. */
  async exactly(
    length: number,
    prefix: Uint8Array = new Uint8Array(),
  ): Promise<Buffer<ArrayBuffer>> {
    const bytes = Buffer.allocUnsafe(prefix.length + length);
    bytes.set(prefix);
    for (let filled = prefix.length; filled < bytes.length;) {
      if (await this.atEnd()) throw new DataError(this.truncated);
      const piece = this.#take(bytes.length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
    }
    return bytes;
  }

  /** Not awaited, since a pending read would hold it up, and its error is already reported. */
  [Symbol.dispose](): void {
    this.#reader.cancel().catch(() => {});
  }

  /** A view that must be copied before the next chunk is read. */
  #take(most: number): Uint8Array {
    const piece = this.#chunk.subarray(this.#taken, this.#taken + most);
    this.#taken += piece.length;
    return piece;
  }
}
