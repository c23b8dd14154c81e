import { createHash } from "node:crypto";
import { type DigestJob, FINISHED, RING_BYTES, SIGNAL, WRITTEN } from "./digest_ring.ts";

const STEP_BYTES = 1024 * 1024;

function digestRing({ algorithm, ring, counters, counter }: DigestJob): string {
  const hash = createHash(algorithm);
  for (let done = 0;;) {
    const signal = Atomics.load(counters, SIGNAL);
    const finished = Atomics.load(counters, FINISHED);
    const waiting = (Atomics.load(counters, WRITTEN) - done) | 0;
    if (waiting === 0) {
      if (finished) return hash.digest("hex");
      Atomics.wait(counters, SIGNAL, signal);
      continue;
    }
    const start = done & (RING_BYTES - 1);
    const length = Math.min(waiting, RING_BYTES - start, STEP_BYTES);
    hash.update(ring.subarray(start, start + length));
    done = (done + length) | 0;
    Atomics.store(counters, counter, done);
    Atomics.notify(counters, counter);
  }
}

// Typed by hand, because the rest of the program is checked against a window's globals.
declare const self: {
  onmessage: (event: { data: DigestJob }) => void;
  postMessage(digest: string): void;
};

self.onmessage = ({ data }) => self.postMessage(digestRing(data));
