import { ContaError } from "../base/errors.ts";
import { zlibHasThreads } from "../platform/mod.ts";
import { type Bytes, release } from "./streams.ts";
import { createCompanionGzip, throughEngine } from "./zlib.ts";

/** Small files are not worth the start and the memory of a worker each. */
const WORKER_THRESHOLD = 4 * 1024 * 1024;

/** Compresses off the main thread, so that several files use several cores. */
export function gzip(source: Bytes, size: number): Bytes {
  return zlibHasThreads || size < WORKER_THRESHOLD
    ? throughEngine(source, createCompanionGzip(), "gzip")
    : throughWorker(source);
}

async function* throughWorker(source: Bytes): Bytes {
  const worker = new Worker(new URL("./gzip_worker.ts", import.meta.url), { type: "module" });
  using _worker = { [Symbol.dispose]: () => worker.terminate() };
  const messages = new ReadableStream<Uint8Array | "more" | "done">({
    start(controller) {
      worker.onmessage = ({ data }) => controller.enqueue(data);
      worker.onerror = (event) => {
        event.preventDefault();
        controller.error(new ContaError(`a compressing thread failed: ${event.message}`));
      };
    },
  });
  const chunks = source[Symbol.asyncIterator]();
  for await (const message of messages) {
    if (message === "done") return;
    if (message === "more") {
      worker.postMessage((await chunks.next()).value ?? null);
    } else {
      yield message;
      release(message);
    }
  }
}
