import type { Transform } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import { DataError, messageOf } from "../errors.ts";
import type { Bytes } from "./streams.ts";

/** Smaller output chunks halve the speed; larger ones raise Deno's peak memory past its limit. */
export const ENGINE_OPTIONS = { chunkSize: 256 * 1024 };

/**
 * Not `DecompressionStream`: Deno's rejects a file of several members and inflates each input
 * chunk in one allocation, and Bun's is far slower on network-sized chunks.
 */
export function gunzip(source: Bytes): Bytes {
  return ReadableStream.from(throughEngine(source, createGunzip(ENGINE_OPTIONS), "gzip"));
}

/** Level 9, with no file name or time in the header, as the index contract asks. */
export function gzip(source: Bytes): Bytes {
  const engine = createGzip({ ...ENGINE_OPTIONS, level: 9 });
  return ReadableStream.from(throughEngine(source, engine, "gzip"));
}

/** Runs `source` through a `node:zlib` stream. An error of the source keeps its identity. */
export async function* throughEngine(
  source: AsyncIterable<Uint8Array>,
  engine: Transform,
  format: string,
): AsyncGenerator<Uint8Array> {
  let sourceError: unknown;
  let cutShort = false;
  let wake = (): void => {};
  engine.on("drain", () => wake()).on("close", () => wake());
  const feeding = (async () => {
    for await (const chunk of source) {
      if (engine.destroyed) return void (cutShort = true);
      if (!engine.write(chunk)) await new Promise<void>((resolve) => wake = resolve);
    }
    if (!engine.destroyed) engine.end();
  })().catch((error: unknown) => {
    sourceError = error;
    engine.destroy();
  });
  try {
    yield* engine;
  } catch (error) {
    throw sourceError ?? new DataError(`not valid ${format} data (${messageOf(error)})`);
  } finally {
    engine.destroy();
  }
  await feeding;
  if (sourceError) throw sourceError;
  if (cutShort) throw new DataError(`other data follows the ${format} data`);
}
