// The work on bytes that the web APIs cannot do: hashing in steps, zstd, and gzip at level 9.
import { createHash } from "node:crypto";
import type { Transform } from "node:stream";
import { finished } from "node:stream/promises";
import { promisify } from "node:util";
import {
  constants,
  createGzip,
  createZstdCompress,
  createZstdDecompress,
  zstdCompress,
} from "node:zlib";
import { free } from "./bytes.ts";
import type { Engine, EngineName } from "./threads.ts";
import { zstdPiece } from "./zstd_pieces.ts";

/** Smaller output chunks halve the speed, and larger ones cost memory. */
const chunkSize = 256 * 1024;

/** Level 2 keeps up with a disk, and level 9 is for what is compressed once and fetched often. */
const ZSTD_LEVELS = { "zstd": 9, "fast zstd": 2 };

export const ENGINES = {
  "both digests": () => hashEngine(["sha256", "sha1"]),
  "sha256": () => hashEngine(["sha256"]),
  // With no file name or time in the header, as the index contract asks.
  "gzip": () => zlibEngine(createGzip({ chunkSize, level: 9 })),
  "zstd": () => zstdEngine(ZSTD_LEVELS["zstd"]),
  "fast zstd": () => zstdEngine(ZSTD_LEVELS["fast zstd"]),
  "zstd pieces": () => piecesEngine(),
  "unzstd": () => zlibEngine(createZstdDecompress({ chunkSize })),
} satisfies Record<EngineName, () => Engine>;

function zstdEngine(level: number): Engine {
  const params = { [constants.ZSTD_c_compressionLevel]: level };
  let stream: Engine | undefined;
  return {
    async step(chunks, isLast) {
      // Not told its input's size, a stream sets up tens of megabytes of tables, for each file.
      if (isLast && !stream) {
        const input = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
        const options = { params, pledgedSrcSize: input.length, chunkSize: input.length + 1024 };
        return [await promisify(zstdCompress)(input, options)];
      }
      return await (stream ??= zlibEngine(createZstdCompress({ chunkSize, params }))).step(
        chunks,
        isLast,
      );
    },
    [Symbol.dispose]: () => stream?.[Symbol.dispose](),
  };
}

/** Gives one chunk for each: its frame, which is shorter, or else itself. */
function piecesEngine(): Engine {
  function encode(chunk: Uint8Array): Uint8Array {
    const frame = zstdPiece(chunk);
    if (frame) free(chunk);
    return frame ?? chunk;
  }
  return { step: (chunks) => Promise.resolve(chunks.map(encode)), [Symbol.dispose]() {} };
}

/** Its only output is a digest for each algorithm, at the end. */
function hashEngine(algorithms: readonly string[]): Engine {
  const hashes = algorithms.map((algorithm) => createHash(algorithm));
  return {
    step(chunks, isLast) {
      for (const chunk of chunks) {
        for (const hash of hashes) hash.update(chunk);
        free(chunk);
      }
      return Promise.resolve(isLast ? hashes.map((hash) => new Uint8Array(hash.digest())) : []);
    },
    [Symbol.dispose]() {},
  };
}

/** The one adapter over the streams of `node:zlib`. */
function zlibEngine(stream: Transform): Engine {
  const output: Uint8Array[] = [];
  stream.on("data", (chunk: Uint8Array) => {
    // The stream goes on filling the buffer that `chunk` is a view of, until that is full.
    output.push(new Uint8Array(chunk));
    const isFull = chunk.byteOffset + chunk.length === chunkSize;
    if (isFull) free(new Uint8Array(chunk.buffer));
  });
  let fail: (error: unknown) => void = () => {};
  stream.on("error", (error) => fail(error));
  return {
    async step(chunks, isLast) {
      for (const chunk of chunks) {
        await new Promise<void>((resolve, reject) => {
          fail = reject;
          stream.write(chunk, (error) => error ? reject(error) : resolve());
        });
        free(chunk);
      }
      if (isLast) await finished(stream.end());
      return output.splice(0);
    },
    [Symbol.dispose]: () => void stream.destroy(),
  };
}
