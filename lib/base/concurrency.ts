import { throwIfAny } from "./errors.ts";

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.max(0, ms)));
}

/** For the rare wait during which no other task may run. */
export function pauseThread(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** Time as an argument, so that a policy can be tested without waiting. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  sleep(ms: number): Promise<void>;
}

export const systemClock: Clock = { now: () => performance.timeOrigin + performance.now(), sleep };

/** A value that is made on the first call, and shared by the later ones. */
export function lazy<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => made ??= make();
}

/**
 * Runs `work` on up to `limit` items at once and returns the results in order. One failure does
 * not stop the rest: all are thrown together at the end.
 */
export async function mapAll<T, R>(
  items: readonly T[],
  limit: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  const errors: unknown[] = [];
  const queue = items.entries();
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, async () => {
    for (const [index, item] of queue) {
      try {
        results[index] = await work(item);
      } catch (error) {
        errors[index] = error;
      }
    }
  }));
  throwIfAny([...new Set(Object.values(errors))]);
  return results;
}

/** Like `mapAll`, but starts nothing more after a failure, and throws only that one. */
export async function mapUntilFailure<T, R>(
  items: readonly T[],
  limit: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  let failure: { error: unknown } | undefined;
  return await mapAll(items, limit, async (item) => {
    try {
      if (!failure) return await work(item);
    } catch (error) {
      failure ??= { error };
    }
    throw failure.error;
  });
}

/** Yields the results in order, while `work` has already started on up to `ahead` further items. */
export async function* mapAhead<T, R>(
  items: AsyncIterable<T> | Iterable<T>,
  ahead: number,
  work: (item: T) => Promise<R>,
): AsyncGenerator<R> {
  const started: Promise<R>[] = [];
  for await (const item of items) {
    const result = work(item);
    // Its failure is met in its turn, unless an earlier one has ended the loop.
    result.catch(() => {});
    if (started.push(result) > ahead) yield await started.splice(0, 1)[0];
  }
  for (const result of started) yield await result;
}

/** Hands out a fixed number of slots, first come first served. */
export class Slots {
  readonly #waiting: (() => void)[] = [];
  constructor(public free: number) {}

  /** Disposing the result gives the slot back. Doing so twice is harmless. */
  async take(): Promise<Disposable> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const slot = new DisposableStack();
    slot.defer(() => {
      const next = this.#waiting.shift();
      if (next) next();
      else this.free++;
    });
    return slot;
  }
}

let lastPause = 0;

/** Call from long synchronous loops, so that signal handlers and the progress line can run. */
export async function yieldToEventLoop(): Promise<void> {
  if (performance.now() - lastPause < 50) return;
  await sleep(0);
  lastPause = performance.now();
}

/** Like `lazy`, for a value that needs no waiting. */
export function once<T>(make: () => T): () => T {
  let made: [T] | undefined;
  return () => (made ??= [make()])[0];
}
