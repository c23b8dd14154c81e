// gzip through `DecompressionStream`, which reads one member and nothing after it. A gzip file may
// have several members, and zeros after any, so each member's end is found here.
import { DataError, messageOf } from "../base/errors.ts";
import { type ByteStream, free } from "./bytes.ts";

/** Deno inflates a slice in one allocation, of up to 1,032 times its size. */
const SLICE_BYTES = { least: 1024, most: 32 * 1024 };
const OUTPUT_BYTES_AIMED_AT = 512 * 1024;

/** An empty member ends in nine zeros, and no member in more. */
const TAIL_BYTES = 10;
const EMPTY_MEMBER_TAIL = /^(0300|ffff)0{16}$/;

export async function* gunzip(source: ByteStream): AsyncGenerator<Uint8Array> {
  let member: Member | undefined = new Member();
  for await (const chunk of source) {
    for (let piece of cutAtPossibleEnds(chunk)) {
      if (member?.endsBefore(piece[0])) {
        yield* member.finish();
        member = undefined;
      }
      if (!member) {
        const start = piece.findIndex((byte) => byte !== 0);
        if (start < 0) continue;
        [member, piece] = [new Member(), piece.subarray(start)];
      }
      yield* member.inflate(piece);
    }
    free(chunk);
  }
  if (member) yield* member.finish();
}

/** Cuts before each gzip magic number, and before each of the first zeros that lead up to one or to the chunk's end. */
function* cutAtPossibleEnds(chunk: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < chunk.length;) {
    const end = nextMagic(chunk, start + 1);
    let zeros = end;
    while (zeros > start && chunk[zeros - 1] === 0) zeros--;
    for (let cut = zeros; cut < Math.min(end, zeros + TAIL_BYTES); cut++) {
      if (cut > start) yield chunk.subarray(start, cut);
      start = cut;
    }
    yield chunk.subarray(start, end);
    start = end;
  }
}

/** The offset of 1f 8b 08, or of as much of it as the chunk has room for. Else the chunk's end. */
function nextMagic(chunk: Uint8Array, from: number): number {
  for (let at = chunk.indexOf(0x1f, from); at >= 0; at = chunk.indexOf(0x1f, at + 1)) {
    if ((chunk[at + 1] ?? 0x8b) === 0x8b && (chunk[at + 2] ?? 8) === 8) return at;
  }
  return chunk.length;
}

class Member {
  readonly #inflater = new DecompressionStream("gzip");
  readonly #writer = this.#inflater.writable.getWriter();
  readonly #reader = this.#inflater.readable.getReader();
  #reading = this.#reader.read();
  #sliceBytes = SLICE_BYTES.least;
  #outputBytes = 0;
  /** The last bytes of the input so far. */
  readonly #tail = Buffer.alloc(TAIL_BYTES, 1);

  /** A member ends with the size of its output, and only a zero or another member may follow. */
  endsBefore(nextByte: number): boolean {
    if (nextByte !== 0 && nextByte !== 0x1f) return false;
    if (this.#outputBytes === 0) return EMPTY_MEMBER_TAIL.test(this.#tail.toString("hex"));
    // Four zeros prove nothing, so a member of exactly 4 GiB is read only at the end of a file.
    const statedSize = this.#tail.readUInt32LE(TAIL_BYTES - 4);
    return statedSize !== 0 && statedSize === this.#outputBytes % 2 ** 32;
  }

  async *inflate(input: Uint8Array): AsyncGenerator<Uint8Array> {
    for (let at = 0; at < input.length;) {
      const slice = input.subarray(at, at + this.#sliceBytes);
      const before = this.#outputBytes;
      // The empty write is let through only once all the output of the slice has been read.
      yield* this.#outputUntil(Promise.all([this.#write(slice), this.#write(new Uint8Array())]));
      at += slice.length;
      const fitting = OUTPUT_BYTES_AIMED_AT * slice.length / (this.#outputBytes - before);
      this.#sliceBytes = Math.floor(
        Math.max(SLICE_BYTES.least, Math.min(SLICE_BYTES.most, fitting)),
      );
    }
    const last = input.subarray(-TAIL_BYTES);
    this.#tail.copyWithin(0, last.length).set(last, TAIL_BYTES - last.length);
  }

  /** Closing is what checks the member's CRC. */
  finish(): AsyncGenerator<Uint8Array> {
    return this.#outputUntil(this.#writer.close().then(() => this.#reader.closed));
  }

  #write(slice: Uint8Array): Promise<void> {
    const { buffer, byteOffset, length } = slice;
    const isPlain = buffer instanceof ArrayBuffer;
    return this.#writer.write(
      isPlain ? new Uint8Array(buffer, byteOffset, length) : new Uint8Array(slice),
    );
  }

  async *#outputUntil(written: Promise<unknown>): AsyncGenerator<Uint8Array> {
    const done = written.then(() => undefined);
    while (true) {
      const read = await Promise.race([this.#reading, done]).catch((cause: unknown) => {
        throw new DataError(`not valid gzip data (${messageOf(cause)})`, { cause });
      });
      if (!read?.value) return;
      this.#reading = this.#reader.read();
      // Its failure is met at the next race, unless the consumer has gone by then.
      this.#reading.catch(() => {});
      this.#outputBytes += read.value.length;
      yield read.value;
    }
  }
}
