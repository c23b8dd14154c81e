/** The memory that the tee shares with its digest workers. */
export const RING_BYTES = 8 * 1024 * 1024;

/**
 * Indexes into `counters`. `WRITTEN` and each worker's own counter are byte counts that wrap at
 * 32 bits, so only their differences mean anything. `SIGNAL` changes whenever there is news.
 */
export const WRITTEN = 0;
export const FINISHED = 1;
export const SIGNAL = 2;
export const FIRST_WORKER = 3;

export interface DigestJob {
  algorithm: string;
  ring: Uint8Array<SharedArrayBuffer>;
  counters: Int32Array<SharedArrayBuffer>;
  counter: number;
}
