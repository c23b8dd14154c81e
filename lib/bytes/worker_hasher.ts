import { ContaError } from "../errors.ts";
import {
  type DigestJob,
  FINISHED,
  FIRST_WORKER,
  RING_BYTES,
  SIGNAL,
  WRITTEN,
} from "./digest_ring.ts";

/** Waking a worker costs a system call, so it is woken for this much at a time. */
const WAKE_BYTES = 512 * 1024;

/** Computes digests on other threads, one each, fed through a shared ring of fixed size. */
export class WorkerHasher implements Disposable {
  static running = false;
  static #ring: Uint8Array<SharedArrayBuffer> | undefined;

  readonly #counters: Int32Array<SharedArrayBuffer>;
  readonly #workers: Worker[] = [];
  readonly #digests: Promise<string[]>;
  #failure: Error | undefined;
  #written = 0;
  #announced = 0;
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

  async update(chunk: Uint8Array): Promise<void> {
    for (let copied = 0; copied < chunk.length && !this.#disposed;) {
      const start = this.#written & (RING_BYTES - 1);
      const length = Math.min(chunk.length - copied, RING_BYTES - start, WAKE_BYTES);
      const slow = this.#workerInTheWay(length);
      if (slow) {
        if (this.#failure) throw this.#failure;
        await Atomics.waitAsync(this.#counters, slow.counter, slow.done, 100).value;
        continue;
      }
      this.#memory.set(chunk.subarray(copied, copied + length), start);
      copied += length;
      this.#written = (this.#written + length) | 0;
      if (((this.#written - this.#announced) | 0) >= WAKE_BYTES) this.#announce();
    }
  }

  async digests(): Promise<string[]> {
    this.#finish();
    const digests = await this.#digests;
    if (this.#failure) throw this.#failure;
    return digests;
  }

  [Symbol.dispose](): void {
    this.#disposed = true;
    this.#finish();
    for (const worker of this.#workers) worker.terminate();
    WorkerHasher.running = false;
  }

  #workerInTheWay(length: number): { counter: number; done: number } | undefined {
    for (let counter = FIRST_WORKER; counter < this.#counters.length; counter++) {
      const done = Atomics.load(this.#counters, counter);
      if (((this.#written - done) | 0) + length > RING_BYTES) return { counter, done };
    }
  }

  #finish(): void {
    this.#announce();
    Atomics.store(this.#counters, FINISHED, 1);
    this.#announce();
  }

  #announce(): void {
    this.#announced = this.#written;
    Atomics.store(this.#counters, WRITTEN, this.#written);
    Atomics.add(this.#counters, SIGNAL, 1);
    Atomics.notify(this.#counters, SIGNAL);
  }
}
