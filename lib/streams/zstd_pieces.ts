// zstd for pieces, which are short enough to be worked on whole.
import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { ignoring } from "../base/errors.ts";
import { free } from "./bytes.ts";

/** On pieces of 64 KiB, level 3 saves about 1% more and takes up to 75% longer. */
const params = { [constants.ZSTD_c_compressionLevel]: 1 };

/** One frame, or undefined where that would save less than a thirty-second. */
export function zstdPiece(bytes: Uint8Array): Uint8Array<ArrayBuffer> | undefined {
  // With room to spare the frame comes in one step, and Deno adds no empty one.
  const chunkSize = bytes.length + (bytes.length >> 7) + 128;
  const options = { params, pledgedSrcSize: bytes.length, chunkSize };
  const frame = owned(zstdCompressSync(bytes, options), chunkSize);
  if (frame.length < bytes.length - (bytes.length >> 5)) return frame;
  free(frame);
}

/** Undefined if it is damaged, or holds more than `size` bytes. */
export function unzstdPiece(frame: Uint8Array, size: number): Uint8Array<ArrayBuffer> | undefined {
  const options = { maxOutputLength: size + 1, chunkSize: size + 64 };
  return ignoring(Error, () => owned(zstdDecompressSync(frame, options), options.chunkSize));
}

/** zlib's output in memory of just its size, so that its last owner can `free` it. */
function owned(output: Uint8Array, chunkSize: number): Uint8Array<ArrayBuffer> {
  const { buffer, byteOffset, length } = output;
  // Any other buffer may be part of a pool.
  const isZlibs = buffer.byteLength === chunkSize && chunkSize > Buffer.poolSize &&
    byteOffset === 0;
  return isZlibs && buffer instanceof ArrayBuffer
    ? new Uint8Array(buffer.transfer(length))
    : new Uint8Array(output);
}
