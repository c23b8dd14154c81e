import { zlibHasThreads } from "../platform/mod.ts";
import { ENGINES } from "./engines.ts";
import { engineOnThread } from "./threads.ts";

/** Small inputs are not worth the start of a thread. */
const THREAD_FROM_BYTES = 4 * 1024 * 1024;

/** Compresses off the main thread, so that several files use several cores. */
export async function* compress(
  source: AsyncIterable<Uint8Array>,
  name: "gzip" | "zstd" | "fast zstd",
  expectedSize: number,
): AsyncGenerator<Uint8Array> {
  const needsThread = !zlibHasThreads && expectedSize >= THREAD_FROM_BYTES;
  using engine = needsThread ? engineOnThread(name) : ENGINES[name]();
  // One chunk is held back, so that the engine gets a short input whole. The next is read while it works.
  let held: Uint8Array[] = [];
  let working: Promise<Uint8Array[]> | undefined;
  for await (const chunk of source) {
    yield* await working ?? [];
    working = held.length > 0 ? engine.step(held, false) : undefined;
    // Its failure is met at the next turn, unless the source has failed first.
    working?.catch(() => {});
    held = [chunk];
  }
  yield* await working ?? [];
  yield* await engine.step(held, true);
}
