import { zlibHasThreads } from "../platform/mod.ts";
import type { ByteStream } from "./bytes.ts";
import { ENGINES } from "./engines.ts";
import { engineOnThread } from "./threads.ts";

/** Small inputs are not worth the start of a thread. */
const THREAD_FROM_BYTES = 4 * 1024 * 1024;

/** Compresses off the main thread, so that several files use several cores. */
export async function* compress(
  source: ByteStream,
  name: "gzip" | "zstd",
  expectedSize: number,
): AsyncGenerator<Uint8Array> {
  const needsThread = !zlibHasThreads && expectedSize >= THREAD_FROM_BYTES;
  using engine = needsThread ? engineOnThread(name) : ENGINES[name]();
  for await (const chunk of source) yield* await engine.step([chunk], false);
  yield* await engine.step([], true);
}
