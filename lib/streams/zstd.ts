// Exactly one Zstandard frame (RFC 8878). Neither runtime holds a stream to that, so the frame is
// walked here: they accept trailing frames, and Deno's compressor even appends one.
import { constants, createZstdCompress, createZstdDecompress } from "node:zlib";
import { DataError } from "../base/errors.ts";
import { ByteReader, type Bytes } from "./streams.ts";
import { ENGINE_OPTIONS, throughEngine } from "./zlib.ts";

const MAGIC = 0xfd2fb528;
const WINDOW_LIMIT = 2 ** 27;
const BLOCK_LIMIT = 128 * 1024;
const TRUNCATED = "the zstd frame is truncated";

/** Yields the header, each block and the checksum apart. Fed otherwise, Deno dies of bad data. */
async function* frame(reader: ByteReader): AsyncGenerator<Uint8Array> {
  const start = await reader.exactly(5);
  if (start.readUInt32LE() !== MAGIC) {
    throw new DataError("the payload does not start with a zstd frame");
  }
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

  const block = Buffer.allocUnsafeSlow(3 + BLOCK_LIMIT);
  for (let last = false; !last;) {
    const header = await reader.fill(block.subarray(0, 3));
    const fields = header.readUIntLE(0, 3);
    const [type, size] = [fields >> 1 & 3, fields >> 3];
    if (type === 3 || size > BLOCK_LIMIT) {
      throw new DataError("a zstd block has a bad type or size");
    }
    last = (fields & 1) === 1;
    const end = 3 + (type === 1 ? 1 : size);
    await reader.fill(block.subarray(3, end));
    yield block.subarray(0, end);
  }
  if (descriptor & 4) yield await reader.exactly(4);
}

export function unzstd(source: Bytes): AsyncGenerator<Uint8Array> {
  async function* onlyFrame(): AsyncGenerator<Uint8Array> {
    using reader = new ByteReader(source, TRUNCATED);
    yield* frame(reader);
    if (!await reader.atEnd()) {
      throw new DataError("a second frame or other data follows the zstd frame");
    }
  }
  return throughEngine(onlyFrame(), createZstdDecompress(ENGINE_OPTIONS), "zstd");
}

export async function* zstd(source: Bytes): AsyncGenerator<Uint8Array> {
  const engine = createZstdCompress({
    ...ENGINE_OPTIONS,
    params: { [constants.ZSTD_c_compressionLevel]: 9 },
  });
  using reader = new ByteReader(throughEngine(source, engine, "zstd"), TRUNCATED);
  yield* frame(reader);
}
