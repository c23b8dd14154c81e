// The zip of a pack: stored members, fixed times, Zip64 only where needed. It is written here
// because an index must know each member's offset, and read here because it is read by ranges.
import { crc32 } from "node:zlib";
import { DataError } from "../../../base/errors.ts";
import type { Span } from "../../../net/headers.ts";

export const LOCAL_HEADER_BYTES = 30;

const SIGNATURE = {
  local: 0x04034b50,
  central: 0x02014b50,
  end: 0x06054b50,
  end64: 0x06064b50,
  locator: 0x07064b50,
};
const [MAX_16, MAX_32] = [0xffff, 0xffffffff];
const JANUARY_1980 = 0x21;
const END_BYTES = 22;
const DIRECTORY_LIMIT = 1024 ** 3;

type Field = readonly [bytes: 2 | 4 | 8, value: number];

function record(fields: readonly Field[], ...rest: Uint8Array[]): Buffer {
  const bytes = Buffer.alloc(fields.reduce((sum, [width]) => sum + width, 0));
  let at = 0;
  for (const [width, value] of fields) {
    at = width === 8
      ? bytes.writeBigUInt64LE(BigInt(value), at)
      : bytes.writeUIntLE(value, at, width);
  }
  return Buffer.concat([bytes, ...rest]);
}

export class ZipWriter {
  readonly #directory: Buffer[] = [];

  /** `offset` is how many bytes precede the first member. */
  constructor(private readonly write: (bytes: Uint8Array) => void, private offset = 0) {}

  /** Returns where the member's bytes lie. None is large enough to need Zip64 for its size. */
  add(name: string, data: Uint8Array): Span {
    const isFar = this.offset >= MAX_32;
    const extra = isFar ? record([[2, 1], [2, 8], [8, this.offset]]) : Buffer.alloc(0);
    const common: Field[] = [
      [2, 0], // flags
      [2, 0], // stored
      [2, 0], // midnight
      [2, JANUARY_1980],
      [4, crc32(data)],
      [4, data.length],
      [4, data.length],
      [2, name.length],
    ];
    const version = isFar ? 45 : 20;
    this.#directory.push(record(
      [
        [4, SIGNATURE.central],
        [2, 0x0300 | version], // made on Unix
        [2, version],
        ...common,
        [2, extra.length],
        [2, 0], // comment
        [4, 0], // disk and internal attributes
        [4, 0o600 << 16],
        [4, Math.min(this.offset, MAX_32)],
      ],
      Buffer.from(name),
      extra,
    ));
    this.#emit(record([[4, SIGNATURE.local], [2, 20], ...common, [2, 0]], Buffer.from(name)));
    const start = this.offset;
    this.#emit(data);
    return { start, end: this.offset };
  }

  finish(): void {
    const [start, count] = [this.offset, this.#directory.length];
    for (const entry of this.#directory) this.#emit(entry);
    const [end, size] = [this.offset, this.offset - start];
    if (count > MAX_16 || end >= MAX_32) {
      this.#emit(
        record([[4, SIGNATURE.end64], [8, 44], [2, 45], [2, 45], [8, 0], [8, count], [8, count], [
          8,
          size,
        ], [8, start]]),
      );
      this.#emit(record([[4, SIGNATURE.locator], [4, 0], [8, end], [4, 1]]));
    }
    const short = Math.min(count, MAX_16);
    this.#emit(
      record([[4, SIGNATURE.end], [4, 0], [2, short], [2, short], [4, Math.min(size, MAX_32)], [
        4,
        Math.min(start, MAX_32),
      ], [2, 0]]),
    );
  }

  #emit(bytes: Uint8Array): void {
    this.write(bytes);
    this.offset += bytes.length;
  }
}

/** The member whose local header is at `at`, if its name is within `bytes`. */
export function localMember(bytes: Buffer, at: number): (Span & { name: string }) | undefined {
  const nameAt = at + LOCAL_HEADER_BYTES;
  if (nameAt > bytes.length || bytes.readUInt32LE(at) !== SIGNATURE.local) return undefined;
  const nameEnd = nameAt + bytes.readUInt16LE(at + 26);
  if (nameEnd > bytes.length) return undefined;
  if (bytes.readUInt16LE(at + 8) !== 0) throw new DataError("a member is compressed");
  const start = nameEnd + bytes.readUInt16LE(at + 28);
  return {
    name: bytes.toString("latin1", nameAt, nameEnd),
    start,
    end: start + bytes.readUInt32LE(at + 18),
  };
}

/** Where each member's bytes lie, from the central directory of a zip of `size` bytes. */
export async function readDirectory(
  size: number,
  read: (span: Span) => Promise<Buffer>,
): Promise<Map<string, Span>> {
  const malformed = new DataError("the zip's central directory is malformed");
  const tail = await read({ start: Math.max(0, size - END_BYTES - MAX_16), end: size });
  try {
    const endAt = tail.lastIndexOf(record([[4, SIGNATURE.end]]), tail.length - END_BYTES);
    const is64 = endAt >= 76 && tail.readUInt32LE(endAt - 20) === SIGNATURE.locator;
    const [length, start] = is64
      ? [36, 28].map((before) => Number(tail.readBigUInt64LE(endAt - before)))
      : [12, 16].map((after) => tail.readUInt32LE(endAt + after));
    if (endAt < 0 || start + length > size || length > DIRECTORY_LIMIT) throw malformed;
    return length === 0
      ? new Map()
      : membersIn(await read({ start, end: start + length }), start, malformed);
  } catch (error) {
    throw error instanceof RangeError ? malformed : error;
  }
}

function membersIn(directory: Buffer, limit: number, malformed: Error): Map<string, Span> {
  const members = new Map<string, Span>();
  for (let at = 0; at < directory.length;) {
    if (directory.readUInt32LE(at) !== SIGNATURE.central) throw malformed;
    const [method, nameLength, extraLength, commentLength] = [10, 28, 30, 32].map((field) =>
      directory.readUInt16LE(at + field)
    );
    const [size, shortOffset] = [20, 42].map((field) => directory.readUInt32LE(at + field));
    const extraAt = at + 46 + nameLength;
    const name = directory.toString("latin1", at + 46, extraAt);
    const offset = shortOffset === MAX_32
      ? Number(directory.readBigUInt64LE(extraAt + 4))
      : shortOffset;
    // A pack's local headers have no extra field.
    const start = offset + LOCAL_HEADER_BYTES + nameLength;
    if (method !== 0) throw new DataError("a member is compressed");
    if (members.has(name)) throw new DataError("a member appears twice");
    if (start + size > limit) throw malformed;
    members.set(name, { start, end: start + size });
    at = extraAt + extraLength + commentLength;
  }
  return members;
}
