import { DataError } from "../errors.ts";

export type Bytes = ReadableStream<Uint8Array>;

/** Shows each chunk to `observe` on its way through. */
export function tap(source: Bytes, observe: (chunk: Uint8Array) => void): Bytes {
  return source.pipeThrough(
    new TransformStream({
      transform(chunk, controller) {
        observe(chunk);
        controller.enqueue(chunk);
      },
    }),
  );
}

export async function drain(source: Bytes): Promise<void> {
  await source.pipeTo(new WritableStream());
}

export async function collect(source: AsyncIterable<Uint8Array>): Promise<Buffer<ArrayBuffer>> {
  return Buffer.concat(await Array.fromAsync(source));
}

/** Reads a stream in pieces of chosen lengths. Disposing it cancels the rest. */
export class ByteReader implements Disposable {
  readonly #chunks: AsyncIterator<Uint8Array>;
  #pending: Uint8Array = new Uint8Array();

  /** `truncated` is the message for a stream that ends before the bytes asked for. */
  constructor(source: AsyncIterable<Uint8Array>, readonly truncated: string) {
    this.#chunks = source[Symbol.asyncIterator]();
  }

  async atEnd(): Promise<boolean> {
    while (this.#pending.length === 0) {
      const next = await this.#chunks.next();
      if (next.done) return true;
      this.#pending = next.value;
    }
    return false;
  }

  /** Between one byte and `most` bytes, uncopied. */
  async some(most: number): Promise<Uint8Array> {
    if (this.#pending.length === 0 && await this.atEnd()) throw new DataError(this.truncated);
    const piece = this.#pending.subarray(0, most);
    this.#pending = this.#pending.subarray(piece.length);
    return piece;
  }

  async *pieces(length: number): AsyncGenerator<Uint8Array> {
    for (let left = length; left > 0;) {
      const piece = await this.some(left);
      left -= piece.length;
      yield piece;
    }
  }

  async exactly(length: number): Promise<Buffer> {
    if (length === 0) return Buffer.alloc(0);
    const first = await this.some(length);
    return first.length === length
      ? Buffer.from(first.buffer, first.byteOffset, length)
      : Buffer.concat([first, await collect(this.pieces(length - first.length))]);
  }

  /** Not awaited, since a pending read would hold it up, and its error is already reported. */
  [Symbol.dispose](): void {
    this.#chunks.return?.().catch(() => {});
  }
}
