// Zstandard frames (RFC 8878) are walked here, because the runtimes accept a truncated one or
// trailing data, and Deno's compressor may append an empty frame.
import { zstdDecompressSync } from "node:zlib";
import { DataError, messageOf } from "../base/errors.ts";
import { ByteReader } from "./byte_reader.ts";
import { type ByteStream, sink } from "./bytes.ts";
import { ENGINES } from "./engines.ts";
import { compress } from "./zlib.ts";

const MAGIC = 0xfd2fb528;
const SKIPPABLE_MAGIC = 0x184d2a50;
const WINDOW_LIMIT = 2 ** 27;
const BLOCK_LIMIT = 128 * 1024;
const TRUNCATED = "the zstd frame is truncated";

/** Yields the header, each block and the checksum apart. Fed otherwise, Deno dies of bad data. */
async function* frame(reader: ByteReader, magic: Buffer): AsyncGenerator<Uint8Array<ArrayBuffer>> {
  if (magic.readUInt32LE() !== MAGIC) {
    throw new DataError("the payload does not start with a zstd frame");
  }
  const start = await reader.exactly(1, magic);
  const descriptor = start[4];
  const singleSegment = descriptor >> 5 & 1;
  const window = await reader.exactly(1 - singleSegment);
  const dictionary = await reader.exactly([0, 1, 2, 4][descriptor & 3]);
  const contentSize = await reader.exactly([singleSegment, 2, 4, 8][descriptor >> 6]);
  const windowBytes = singleSegment
    ? contentSize.reduceRight((sum, byte) => sum * 256 + byte, 0)
    : 2 ** (10 + (window[0] >> 3)) * (1 + (window[0] & 7) / 8);
  if (dictionary.some(Boolean)) throw new DataError("the zstd frame needs a dictionary");
  if (windowBytes > WINDOW_LIMIT) {
    throw new DataError("the zstd window is over the limit of 128 MiB");
  }
  yield Buffer.concat([start, window, dictionary, contentSize]);

  for (let last = false; !last;) {
    const header = await reader.exactly(3);
    const fields = header.readUIntLE(0, 3);
    const [type, size] = [fields >> 1 & 3, fields >> 3];
    if (type === 3 || size > BLOCK_LIMIT) {
      throw new DataError("a zstd block has a bad type or size");
    }
    last = (fields & 1) === 1;
    yield await reader.exactly(type === 1 ? 1 : size, header);
  }
  if (descriptor & 4) yield await reader.exactly(4);
}

async function* decodeFrame(reader: ByteReader, magic: Buffer): AsyncGenerator<Uint8Array> {
  const invalid = (cause: unknown): DataError =>
    new DataError(`not valid zstd data (${messageOf(cause)})`, { cause });
  const parts = frame(reader, magic);
  // A frame of one block, as a small file's is, is not worth a stream.
  const start: Uint8Array[] = [];
  while (start.length < 3) {
    const next = await parts.next();
    if (!next.done) {
      start.push(next.value);
      continue;
    }
    try {
      yield zstdDecompressSync(Buffer.concat(start), {
        maxOutputLength: BLOCK_LIMIT,
        chunkSize: BLOCK_LIMIT,
      });
    } catch (cause) {
      throw invalid(cause);
    }
    return;
  }

  using engine = ENGINES.unzstd();
  const decode = (chunks: Uint8Array[], isLast: boolean): Promise<Uint8Array[]> =>
    engine.step(chunks, isLast).catch((cause: unknown) => Promise.reject(invalid(cause)));
  yield* await decode(start, false);
  for await (const part of parts) yield* await decode([part], false);
  yield* await decode([], true);
}

/** Reads a `.zst` file, which may have several frames, and skippable ones between them. */
export async function* unzstd(source: ByteStream): AsyncGenerator<Uint8Array> {
  using reader = new ByteReader(source, TRUNCATED);
  do {
    const magic = await reader.exactly(4);
    if (magic.readUInt32LE() >>> 4 !== SKIPPABLE_MAGIC >>> 4) yield* decodeFrame(reader, magic);
    else await reader.stream((await reader.exactly(4)).readUInt32LE()).pipeTo(sink());
  } while (!await reader.atEnd());
}

export async function* unzstdOneFrame(
  source: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  using reader = new ByteReader(source, TRUNCATED);
  yield* decodeFrame(reader, await reader.exactly(4));
  if (!await reader.atEnd()) {
    throw new DataError("a second frame or other data follows the zstd frame");
  }
}

/** Writes exactly one frame. */
export async function* zstd(
  source: AsyncIterable<Uint8Array>,
  expectedSize: number,
  engine: "zstd" | "fast zstd" = "zstd",
): AsyncGenerator<Uint8Array> {
  using reader = new ByteReader(compress(source, engine, expectedSize), TRUNCATED);
  yield* frame(reader, await reader.exactly(4));
}
