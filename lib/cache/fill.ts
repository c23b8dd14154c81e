// The one way into a cache: lock, look again, sweep, try the sources, publish.
import { DiskError, ignoring } from "../base/errors.ts";
import { type Lock, lockFile } from "../disk/lock.ts";
import { sweepOnce } from "../disk/temporaries.ts";
import type { Destination } from "../disk/write.ts";
import { download, type Wanted } from "../net/download.ts";
import { contentLength } from "../net/headers.ts";
import type { Network } from "../net/network.ts";
import { trySources } from "../net/sources.ts";
import { type Reply, SourceError } from "../net/transport.ts";
import { type ByteStream, observe } from "../streams/bytes.ts";
import type { Cache } from "./cache.ts";

/** Something that a first look did not find. */
export interface Miss<S extends Wanted, T> {
  lock(network: Network): Promise<Lock>;
  /** Another process may have fetched it during the wait for the lock. */
  lookAgain(): Promise<T | undefined>;
  /** Asked for after the second look, which may have found something to revalidate. */
  sources(): readonly S[];
  /** Creates the folder in which `receive` stages. */
  staging(): Destination;
  /** Stages the body, verifies it and publishes it. It runs again after a restart. */
  receive(body: ByteStream, reply: Reply, source: S): Promise<T>;
  /** For one of many files, of which most are small: only a large body waits for the lock. */
  locksLate?: boolean;
  /** May throw, to end the search. */
  onFailure?(failure: SourceError): void;
}

/** Fails with a `SourcesFailedError` if no source delivers. */
export async function fillCache<S extends Wanted, T>(
  network: Network,
  miss: Miss<S, T>,
): Promise<T> {
  using slot = await network.downloads.take();
  using held = new DisposableStack();
  let lock: Lock | undefined;
  async function lockAndLookAgain(): Promise<T | undefined> {
    lock = held.use(await miss.lock(network));
    return await miss.lookAgain();
  }
  const arrived = await (miss.locksLate ? miss.lookAgain() : lockAndLookAgain());
  if (arrived) return arrived;

  async function receive(body: ByteStream, reply: Reply, source: S): Promise<T> {
    const isSmall = (contentLength(reply) ?? Infinity) <= SMALL_BYTES;
    const arrived = lock || isSmall ? undefined : await lockAndLookAgain();
    if (arrived) return arrived;
    // The next download may start while this one is synced.
    if (!isSmall) {
      return await miss.receive(
        body.pipeThrough(observe(() => {}, () => slot[Symbol.dispose]())),
        reply,
        source,
      );
    }
    slot[Symbol.dispose]();
    return await miss.receive(body, reply, source);
  }

  return await trySources(network, miss.sources(), async (source, channel) => {
    // Before the request, so that a cache that cannot be written costs no traffic.
    await sweepOnce(miss.staging().folder);
    try {
      return await download(channel, source, (body, reply) => receive(body, reply, source));
    } catch (error) {
      if (error instanceof SourceError) miss.onFailure?.(error);
      throw error;
    }
  }, () => lock?.beat());
}

/** To fetch this much twice costs less than a lock file does. */
const SMALL_BYTES = 256 * 1024;

/** A holder gives a silent host the same time as its waiters give it, so they allow a bit more. */
const LOCK_GRACE_MS = 1000;

/** Waits for the lock on downloading `key`, for as long as whoever has it makes progress. */
export async function lockDownload(
  cache: Cache,
  key: string,
  { timeoutSeconds, reporter }: Pick<Network, "timeoutSeconds" | "reporter">,
): Promise<Lock> {
  ignoring(DiskError, () => cache.prepare("locks"));
  // Those who give up on a holder meet again at the next lock, so only one of them downloads.
  for (let round = 0;; round++) {
    const lock = await lockFile(cache.path("locks", round === 0 ? key : `${key}.${round}`), {
      patienceMs: timeoutSeconds * 1000 + LOCK_GRACE_MS,
      onWait: () => reporter.note(`waiting for another process that is fetching ${key}`),
    });
    if (lock) return lock;
    reporter.note(`the process that is fetching ${key} makes no progress; going on without it`);
  }
}
