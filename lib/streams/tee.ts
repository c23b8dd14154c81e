import { createHash } from "node:crypto";
import { DataError } from "../base/errors.ts";
import type { Digests } from "./digests.ts";
import { type Bytes, drain, tap } from "./streams.ts";
import { WorkerHasher } from "./worker_hasher.ts";

const ALGORITHMS = ["sha1", "sha256"];

/** Below this, starting workers costs more than they save. */
const WORKER_THRESHOLD = 24 * 1024 * 1024;

interface Hasher extends Disposable {
  /** The same bytes, hashed on their way. */
  through(source: Bytes): Bytes;
  digests(): string[] | Promise<string[]>;
}

export interface TeeOptions {
  /** About how many bytes will come. It only chooses where the hashing runs. */
  expected?: number;
  /** The stream fails at the first chunk that takes it past this size. */
  limit?: number;
}

/** The one hashing tee: passes `source` on to `sink`, feeding both digests and a count. */
export async function hashInto(
  source: Bytes,
  sink: (bytes: Bytes) => Promise<void> = drain,
  { limit = Infinity, expected = 0 }: TeeOptions = {},
): Promise<Digests> {
  // One large stream at a time gets the workers: several at once already keep the cores busy.
  using hasher: Hasher = expected >= WORKER_THRESHOLD && !WorkerHasher.running
    ? new WorkerHasher(ALGORITHMS)
    : inlineHasher();
  let size = 0;
  await sink(hasher.through(tap(source, (chunk) => {
    size += chunk.length;
    if (size > limit) throw new DataError(`runs past its advertised size of ${limit} bytes`);
  })));
  const [sha1, sha256] = await hasher.digests();
  return { sha1, sha256, size };
}

function inlineHasher(): Hasher {
  const hashes = ALGORITHMS.map((algorithm) => createHash(algorithm));
  return {
    through: (source) => tap(source, (chunk) => hashes.forEach((hash) => hash.update(chunk))),
    digests: () => hashes.map((hash) => hash.digest("hex")),
    [Symbol.dispose]() {},
  };
}
