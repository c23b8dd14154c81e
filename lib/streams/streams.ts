import { DataError } from "../base/errors.ts";

/**
 * A stream whose chunks are lent: each is valid only until the next is asked for, and whoever keeps
 * one must copy it. Reusing buffers saves a third of the time of a download from gzip, and web
 * streams cannot, because their queues read ahead.
 */
export type Bytes = AsyncIterable<Uint8Array>;

/** Shows each chunk to `observe` on its way through. */
export async function* tap(source: Bytes, observe: (chunk: Uint8Array) => void): Bytes {
  for await (const chunk of source) {
    observe(chunk);
    yield chunk;
  }
}

export async function drain(source: Bytes): Promise<void> {
  for await (const _chunk of source);
}

export async function collect(source: Bytes): Promise<Buffer<ArrayBuffer>> {
  return Buffer.concat(await Array.fromAsync(source, (chunk) => Buffer.from(chunk)));
}

/** Reads a stream in pieces of chosen lengths. Disposing it cancels the rest. */
export class ByteReader implements Disposable {
  readonly #chunks: AsyncIterator<Uint8Array>;
  #pending: Uint8Array = new Uint8Array();

  /** `truncated` is the message for a stream that ends before the bytes asked for. */
  constructor(source: Bytes, readonly truncated: string) {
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

  async *pieces(length: number): Bytes {
    for (let left = length; left > 0;) {
      if (this.#pending.length === 0) await this.#refill();
      const piece = this.#take(left);
      left -= piece.length;
      yield piece;
    }
  }

  /** A copy that the caller may keep. */
  exactly(length: number): Promise<Buffer> {
    return this.fill(Buffer.allocUnsafe(length));
  }

  async fill(bytes: Buffer): Promise<Buffer> {
    for (let filled = 0; filled < bytes.length;) {
      if (this.#pending.length === 0) await this.#refill();
      const piece = this.#take(bytes.length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
    }
    return bytes;
  }

  /** Not awaited, since a pending read would hold it up, and its error is already reported. */
  [Symbol.dispose](): void {
    this.#chunks.return?.().catch(() => {});
  }

  async #refill(): Promise<void> {
    if (await this.atEnd()) throw new DataError(this.truncated);
  }

  #take(most: number): Uint8Array {
    const piece = this.#pending.subarray(0, most);
    this.#pending = this.#pending.subarray(piece.length);
    return piece;
  }
}

/** Frees a chunk now, so that the next one reuses its memory instead of faulting in fresh pages. */
export function release({ buffer, byteLength }: Uint8Array): void {
  if (buffer instanceof ArrayBuffer && byteLength > 0 && buffer.byteLength === byteLength) {
    buffer.transfer(0);
  }
}
