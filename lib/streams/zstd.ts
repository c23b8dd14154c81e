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
const LONGEST_HEADER = 18;

interface Header {
  bytes: Buffer;
  /** Zero where it is not stated. */
  contentSize: number;
  hasChecksum: boolean;
}

async function readHeader(reader: ByteReader): Promise<Header> {
  const start = await reader.peek(LONGEST_HEADER);
  if (start.length >= 4 && start.readUInt32LE() !== MAGIC) {
    throw new DataError("the payload does not start with a zstd frame");
  }
  const descriptor = start.at(4) ?? 0;
  const singleSegment = descriptor >> 5 & 1;
  const dictionaryAt = 6 - singleSegment;
  const sizeAt = dictionaryAt + [0, 1, 2, 4][descriptor & 3];
  const bytes = await reader.exactly(sizeAt + [singleSegment, 2, 4, 8][descriptor >> 6]);
  const size = bytes.subarray(sizeAt);
  const contentSize = size.reduceRight((sum, byte) => sum * 256 + byte, 0) +
    (size.length === 2 ? 256 : 0);
  const windowBytes = singleSegment
    ? contentSize
    : 2 ** (10 + (bytes[5] >> 3)) * (1 + (bytes[5] & 7) / 8);
  if (bytes.subarray(dictionaryAt, sizeAt).some(Boolean)) {
    throw new DataError("the zstd frame needs a dictionary");
  }
  if (windowBytes > WINDOW_LIMIT) {
    throw new DataError("the zstd window is over the limit of 128 MiB");
  }
  return { bytes, contentSize, hasChecksum: (descriptor & 4) !== 0 };
}

/** With its own header, and after `prefix`. */
async function readBlock(
  reader: ByteReader,
  prefix?: Uint8Array,
): Promise<{ bytes: Uint8Array; isLast: boolean }> {
  const header = await reader.peek(3);
  if (header.length < 3) throw new DataError(TRUNCATED);
  const fields = header.readUIntLE(0, 3);
  const [type, size] = [fields >> 1 & 3, fields >> 3];
  if (type === 3 || size > BLOCK_LIMIT) throw new DataError("a zstd block has a bad type or size");
  const bytes = await reader.exactly(3 + (type === 1 ? 1 : size), prefix);
  return { bytes, isLast: (fields & 1) === 1 };
}

/** Yields each block and the checksum apart. Fed otherwise, Deno dies of bad data. */
async function* afterHeader(reader: ByteReader, header: Header): AsyncGenerator<Uint8Array> {
  while (true) {
    const { bytes, isLast } = await readBlock(reader);
    yield bytes;
    if (isLast) break;
  }
  if (header.hasChecksum) yield await reader.exactly(4);
}

function invalid(cause: unknown): DataError {
  return new DataError(`not valid zstd data (${messageOf(cause)})`, { cause });
}

async function* decodeFrame(reader: ByteReader): AsyncGenerator<Uint8Array> {
  const header = await readHeader(reader);
  const isOneBlock = ((await reader.peek(1))[0] & 1) === 1;
  if (isOneBlock && !header.hasChecksum) {
    yield decodeAtOnce((await readBlock(reader, header.bytes)).bytes, header);
    return;
  }

  using engine = ENGINES.unzstd();
  function decode(chunks: Uint8Array[], isLast: boolean): Promise<Uint8Array[]> {
    const output = engine.step(chunks, isLast).catch((cause) => Promise.reject(invalid(cause)));
    // Its failure is met at the next turn, unless the source or the consumer has failed first.
    output.catch(() => {});
    return output;
  }
  // Each block is decoded while the output of the one before goes on its way.
  let decoding = decode([header.bytes], false);
  for await (const part of afterHeader(reader, header)) {
    const output = await decoding;
    decoding = decode([part], false);
    yield* output;
  }
  yield* await decoding;
  yield* await decode([], true);
}

/** A frame of one block, as a small file's is, is not worth a stream. */
function decodeAtOnce(frame: Uint8Array, { contentSize }: Header): Uint8Array {
  // With room to spare, the output comes in one piece and needs no copy.
  const chunkSize = Math.min(contentSize || BLOCK_LIMIT, BLOCK_LIMIT) + 64;
  try {
    return zstdDecompressSync(frame, { maxOutputLength: BLOCK_LIMIT, chunkSize });
  } catch (cause) {
    throw invalid(cause);
  }
}

/** Reads a `.zst` file, which may have several frames, and skippable ones between them. */
export async function* unzstd(source: ByteStream): AsyncGenerator<Uint8Array> {
  using reader = new ByteReader(source, TRUNCATED);
  do {
    const magic = await reader.peek(4);
    const isSkippable = magic.length === 4 && magic.readUInt32LE() >>> 4 === SKIPPABLE_MAGIC >>> 4;
    if (isSkippable) await reader.stream((await reader.exactly(8)).readUInt32LE(4)).pipeTo(sink());
    else yield* decodeFrame(reader);
  } while (!await reader.atEnd());
}

export async function* unzstdOneFrame(
  source: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  using reader = new ByteReader(source, TRUNCATED);
  yield* decodeFrame(reader);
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
  const header = await readHeader(reader);
  yield header.bytes;
  yield* afterHeader(reader, header);
}
