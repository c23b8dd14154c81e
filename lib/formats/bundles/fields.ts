// The fields that bundles, recipes and catalogues are made of: hashes, and big-endian whole numbers.
import { DataError } from "../../base/errors.ts";

export const HASH_BYTES = 32;

export class FieldWriter {
  #bytes = Buffer.allocUnsafeSlow(256);
  length = 0;

  number(value: number, width: number): this {
    const at = this.#reserve(width);
    this.#bytes.writeUIntBE(value, at, width);
    return this;
  }

  hash(hex: string): this {
    const at = this.#reserve(HASH_BYTES);
    this.#bytes.write(hex, at, "hex");
    return this;
  }

  bytes(bytes: Uint8Array): this {
    const at = this.#reserve(bytes.length);
    this.#bytes.set(bytes, at);
    return this;
  }

  written(): Buffer<ArrayBuffer> {
    return this.#bytes.subarray(0, this.length);
  }

  #reserve(width: number): number {
    if (this.length + width > this.#bytes.length) {
      const larger = Buffer.allocUnsafeSlow(Math.max(2 * this.length, this.length + width));
      larger.set(this.written());
      this.#bytes = larger;
    }
    return (this.length += width) - width;
  }
}

/** Every failure is a `DataError` that names `what` is being read. */
export class FieldReader {
  readonly #bytes: Buffer;
  position = 0;

  constructor({ buffer, byteOffset, length }: Uint8Array, private readonly what: string) {
    this.#bytes = Buffer.from(buffer, byteOffset, length);
  }

  get isAtEnd(): boolean {
    return this.position === this.#bytes.length;
  }

  number(width: number, limit = Infinity): number {
    const value = this.#bytes.readUIntBE(this.skip(width), width);
    if (value > limit) throw this.invalid(`has the number ${value} where the limit is ${limit}`);
    return value;
  }

  hash(): string {
    return this.#bytes.toString("hex", this.skip(HASH_BYTES), this.position);
  }

  /** One byte, as an index into `choices`. */
  oneOf<T>(choices: readonly T[]): T {
    const code = this.number(1);
    if (code < choices.length) return choices[code];
    throw this.invalid(`has the unknown code ${code}, which a newer conta may know`);
  }

  /** A count, and that many items of `width` bytes each. */
  list<T>(width: number, item: () => T): T[] {
    const length = this.number(4);
    if (length * width > this.#bytes.length - this.position) throw this.invalid("is cut short");
    return length === 0 ? [] : Array.from({ length }, item);
  }

  expect(text: string): void {
    if (this.#bytes.toString("latin1", this.skip(text.length), this.position) === text) return;
    throw this.invalid(`lacks the mark "${text}"`);
  }

  /** Gives the position at which the skipped bytes start. */
  skip(width: number): number {
    if (width > this.#bytes.length - this.position) throw this.invalid("is cut short");
    return (this.position += width) - width;
  }

  invalid(problem: string): DataError {
    return new DataError(`${this.what} ${problem}`);
  }
}
