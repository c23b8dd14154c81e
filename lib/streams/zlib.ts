import type { Transform } from "node:stream";
import { createGzip } from "node:zlib";
import { DataError, messageOf } from "../base/errors.ts";
import { Inflater } from "../platform/inflater.ts";
import type { Bytes } from "./streams.ts";

/** Smaller output chunks halve the speed; larger ones raise Deno's peak memory past its limit. */
export const ENGINE_OPTIONS = { chunkSize: 256 * 1024 };

/**
 * Not `DecompressionStream`: Deno's rejects a file of several members and inflates each input
 * chunk in one allocation, and Bun's is far slower on network-sized chunks.
 */
export async function* gunzip(source: Bytes): Bytes {
  using inflater = new Inflater();
  const output = Buffer.allocUnsafeSlow(ENGINE_OPTIONS.chunkSize);
  function* inflate(chunk: Uint8Array, isLast: boolean): Generator<Uint8Array> {
    for (let input = chunk;;) {
      const { read, written, failure } = inflater.step(input, output, isLast);
      if (failure) throw new DataError(`not valid gzip data (${failure})`);
      input = input.subarray(read);
      if (written > 0) yield output.subarray(0, written);
      if (written === output.length) continue;
      if (input.length > 0) throw new DataError("other data follows the gzip data");
      return;
    }
  }
  for await (const chunk of source) yield* inflate(chunk, false);
  yield* inflate(new Uint8Array(), true);
}

/** Level 9, with no file name or time in the header, as the index contract asks. */
export function createCompanionGzip(): Transform {
  return createGzip({ ...ENGINE_OPTIONS, level: 9 });
}

/** Runs `source` through a `node:zlib` stream. An error of the source keeps its identity. */
export async function* throughEngine(
  source: Bytes,
  engine: Transform,
  format: string,
): AsyncGenerator<Uint8Array> {
  let sourceError: unknown;
  let wake = (): void => {};
  engine.on("close", () => wake());
  const feeding = (async () => {
    for await (const chunk of source) {
      if (engine.destroyed) return;
      // The chunk is only lent, and the engine reads it later.
      await new Promise<void>((resolve) => {
        wake = resolve;
        engine.write(chunk, () => resolve());
      });
    }
    if (!engine.destroyed) engine.end();
  })().catch((error: unknown) => {
    sourceError = error;
    engine.destroy();
  });
  try {
    for await (const chunk of engine) {
      yield chunk;
      releaseIfSpent(chunk);
    }
  } catch (error) {
    throw sourceError ?? new DataError(`not valid ${format} data (${messageOf(error)})`);
  } finally {
    engine.destroy();
  }
  await feeding;
  if (sourceError) throw sourceError;
}

/** The engine fills each buffer once. Left to the collector, they take Deno past its memory limit. */
function releaseIfSpent({ buffer, byteOffset, byteLength }: Uint8Array): void {
  const isEngines = buffer instanceof ArrayBuffer && buffer.byteLength >= ENGINE_OPTIONS.chunkSize;
  if (isEngines && byteOffset + byteLength === buffer.byteLength) buffer.transfer(0);
}
