import { ContaError } from "../base/errors.ts";
import {
  type DigestJob,
  FINISHED,
  FIRST_WORKER,
  RING_BYTES,
  SIGNAL,
  WRITTEN,
} from "./digest_ring.ts";
import type { Bytes } from "./streams.ts";

/** Waking a worker costs a system call, so it is woken for this much at a time. */
const BATCH_BYTES = 512 * 1024;

/** Computes digests on other threads, one each, fed through a shared ring of fixed size. */
export class WorkerHasher implements Disposable {
  static running = false;
  static #ring: Uint8Array<SharedArrayBuffer> | undefined;

  readonly #counters: Int32Array<SharedArrayBuffer>;
  readonly #workers: Worker[] = [];
  readonly #digests: Promise<string[]>;
  #failure: Error | undefined;
  #written = 0;
  #disposed = false;

  constructor(algorithms: readonly string[]) {
    WorkerHasher.running = true;
    const counters = new Int32Array(new SharedArrayBuffer(4 * (FIRST_WORKER + algorithms.length)));
    this.#counters = counters;
    this.#digests = Promise.all(
      algorithms.map((algorithm, index) =>
        new Promise<string>((resolve) => {
          const worker = new Worker(new URL("./digest_worker.ts", import.meta.url), {
            type: "module",
          });
          this.#workers.push(worker);
          worker.onmessage = (event) => resolve(String(event.data));
          worker.onerror = (event) => {
            event.preventDefault();
            this.#failure = new ContaError(`a hashing thread failed: ${event.message}`);
            resolve("");
          };
          const job: DigestJob = {
            algorithm,
            ring: this.#memory,
            counters,
            counter: FIRST_WORKER + index,
          };
          worker.postMessage(job);
        })
      ),
    );
  }

  /** One ring serves every hasher in turn, so that memory does not wait for the collector. */
  get #memory(): Uint8Array<SharedArrayBuffer> {
    return WorkerHasher.#ring ??= new Uint8Array(new SharedArrayBuffer(RING_BYTES));
  }

  /** Passes on the ring's own batches, so that the disk gets few, large writes with no more copying. */
  async *through(source: Bytes): Bytes {
    let filled = 0;
    for await (const chunk of source) {
      for (let copied = 0; copied < chunk.length;) {
        if (filled === 0) await this.#roomForBatch();
        const piece = chunk.subarray(copied, copied + BATCH_BYTES - filled);
        if (this.#disposed) throw new ContaError("the hasher is closed");
        this.#memory.set(piece, (this.#written & (RING_BYTES - 1)) + filled);
        copied += piece.length;
        filled = (filled + piece.length) % BATCH_BYTES;
        if (filled === 0) yield this.#handOver(BATCH_BYTES);
      }
    }
    if (filled > 0) yield this.#handOver(filled);
  }

  async digests(): Promise<string[]> {
    this.#announce(FINISHED, 1);
    const digests = await this.#digests;
    if (this.#failure) throw this.#failure;
    return digests;
  }

  [Symbol.dispose](): void {
    this.#disposed = true;
    this.#announce(FINISHED, 1);
    for (const worker of this.#workers) worker.terminate();
    WorkerHasher.running = false;
  }

  async #roomForBatch(): Promise<void> {
    for (let counter = FIRST_WORKER; counter < this.#counters.length && !this.#disposed;) {
      if (this.#failure) throw this.#failure;
      const done = Atomics.load(this.#counters, counter);
      if (((this.#written - done) | 0) + BATCH_BYTES <= RING_BYTES) counter++;
      else await Atomics.waitAsync(this.#counters, counter, done, 100).value;
    }
  }

  #handOver(length: number): Uint8Array {
    const start = this.#written & (RING_BYTES - 1);
    this.#written = (this.#written + length) | 0;
    this.#announce(WRITTEN, this.#written);
    return this.#memory.subarray(start, start + length);
  }

  #announce(counter: number, value: number): void {
    Atomics.store(this.#counters, counter, value);
    Atomics.add(this.#counters, SIGNAL, 1);
    Atomics.notify(this.#counters, SIGNAL);
  }
}
