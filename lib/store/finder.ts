// Finds a pin's content in bundles: in the clone's outboxes, in the cache, then in each store.
import { openBackendToRead } from "../backends/open.ts";
import { ContaError, DataError, DiskError, ignore } from "../base/errors.ts";
import type { Services } from "../cache/services.ts";
import type { Entry } from "../formats/bundles/catalogue.ts";
import { NoRoomError } from "../formats/objects/admit.ts";
import { DamagedCopyError, SourceError } from "../net/transport.ts";
import { BundledFile } from "./bundled_file.ts";
import type { Found } from "./catalogues.ts";
import { Fetcher } from "./fetcher.ts";
import { CacheShelf, outboxShelf, type Shelf } from "./shelves.ts";
import { StoreReader } from "./store_reader.ts";

/** Fails with a `DataError` if the file turns out wrong, and is then run on the next copy. */
export type Use<T> = (file: BundledFile) => Promise<T>;

export interface Remote {
  url: URL;
  reader: StoreReader;
  /** For the files that were expected together. */
  ahead: Fetcher;
  answers: Answers;
  /** By hash. A store that has failed for one is not asked for it again. */
  failures: Map<string, SourceError>;
}

/** Lookups in one set of catalogues, of which many can be made at once. */
class Answers {
  readonly #byHash = new Map<string, Promise<Found>>();

  constructor(private readonly lookUp: (hashes: ReadonlySet<string>) => Promise<Found>) {}

  /** If it has to look, it looks for `others` too. */
  async entriesOf(hash: string, others: () => Iterable<string>): Promise<Entry[]> {
    if (!this.#byHash.has(hash)) {
      const hashes = new Set([...others(), hash]).difference(this.#byHash);
      const found = this.lookUp(hashes);
      for (const each of hashes) this.#byHash.set(each, found);
    }
    return (await this.#byHash.get(hash))?.get(hash) ?? [];
  }
}

export class Finder {
  readonly #cache: CacheShelf;
  readonly #shelves: { shelf: Shelf; answers: Answers }[];
  /** The expected hashes that some store is being asked for. */
  readonly #claimed = new Set<string>();
  readonly #remotes = new Map<string, Promise<Remote>>();

  /** `expected` is what the run is about to ask for, in order. It is looked up and fetched together. */
  constructor(
    private readonly services: Services,
    outboxes: readonly string[],
    private readonly expected: () => ReadonlySet<string>,
  ) {
    this.#cache = new CacheShelf(services.cache);
    this.#shelves = [...outboxes.map(outboxShelf), this.#cache].map((shelf) => ({
      shelf,
      // One that cannot be read is a miss.
      answers: new Answers(async (hashes) =>
        await shelf.catalogues.lookUp(hashes).catch(ignore(ContaError)) ?? new Map()
      ),
    }));
  }

  /** Undefined if no copy on this machine would do. It opens no connection. */
  async useLocal<T>(hash: string, use: Use<T>): Promise<T | undefined> {
    for (const { shelf, answers } of this.#shelves) {
      for (const entry of await answers.entriesOf(hash, () => this.#othersWith(hash))) {
        const result = await use(new BundledFile(entry, shelf.source)).catch((error: unknown) => {
          // The cache's hints may be wrong about the size, but an outbox is not.
          if (error instanceof NoRoomError && shelf !== this.#cache) {
            throw new DiskError(error.message);
          }
          return ignore(DataError)(error);
        });
        if (result !== undefined) return result;
      }
    }
  }

  /**
   * Undefined if the store does not name it, or its `failures` say why it did not give it. Unless
   * `keeps`, the cache is left without the pieces, since the caller keeps the whole file.
   */
  async useStored<T>(url: URL, hash: string, use: Use<T>, keeps: boolean): Promise<T | undefined> {
    const remote = await this.remote(url);
    if (remote.failures.has(hash)) return undefined;
    const entries = await remote.answers.entriesOf(hash, () => this.#othersWith(hash))
      .catch((error: unknown) => void remote.failures.set(hash, asFailureOf(url, error)));
    for (const entry of entries ?? []) {
      const result = await this.#useEntry(remote, entry, use, keeps);
      if (result === undefined) continue;
      remote.failures.delete(hash);
      if (keeps && !this.isExpected(hash)) await this.#cache.remember([entry]);
      return result;
    }
  }

  remote(url: URL): Promise<Remote> {
    return this.#remotes.getOrInsertComputed(url.href, async () => {
      const reader = new StoreReader(await openBackendToRead(url, this.services));
      const ahead = new Fetcher(reader.backend, this.#cache.stretches, this.services);
      const answers = new Answers((hashes) => this.#lookAhead(reader, ahead, hashes));
      return { url, reader, ahead, answers, failures: new Map() };
    });
  }

  isExpected(hash: string): boolean {
    return this.expected().has(hash);
  }

  #othersWith(hash: string): Iterable<string> {
    return this.isExpected(hash) ? this.expected() : [];
  }

  /** Starts to fetch what is expected, unless this machine or an earlier store has it. */
  async #lookAhead(
    reader: StoreReader,
    ahead: Fetcher,
    hashes: ReadonlySet<string>,
  ): Promise<Found> {
    const found = await reader.lookUp(hashes);
    const entries: Entry[] = [];
    for (const hash of this.expected().intersection(found)) {
      if (this.#claimed.has(hash) || await this.#seemsLocal(hash)) continue;
      this.#claimed.add(hash);
      entries.push(...found.get(hash)?.slice(0, 1) ?? []);
    }
    ahead.prepare(entries.map(({ piece }) => piece));
    await this.#cache.remember(entries);
    return found;
  }

  async #seemsLocal(hash: string): Promise<boolean> {
    for (const { shelf, answers } of this.#shelves) {
      const entries = await answers.entriesOf(hash, () => []);
      const isHeld = ({ piece }: Entry): boolean =>
        shelf !== this.#cache || this.#cache.stretches.holding(piece) !== undefined;
      if (entries.some(isHeld)) return true;
    }
    return false;
  }

  async #useEntry<T>(
    { url, reader, ahead, failures }: Remote,
    entry: Entry,
    use: Use<T>,
    keeps: boolean,
  ): Promise<T | undefined> {
    for (const options of [{ ahead }, { isFresh: true }, { isFresh: true }]) {
      const fetcher = new Fetcher(reader.backend, this.#cache.stretches, this.services, options);
      try {
        const result = await use(new BundledFile(entry, fetcher));
        if (!keeps) this.#cache.stretches.takeBack(fetcher.fetched);
        return result;
      } catch (error) {
        const isDamage = error instanceof DataError && !(error instanceof NoRoomError);
        const failure = isDamage && !fetcher.deservesRetry
          ? new DamagedCopyError(url, "permanent", `its copy is damaged: ${error.message}`)
          : asFailureOf(url, error);
        failures.set(entry.hash, failure);
        if (!isDamage || !fetcher.deservesRetry) return undefined;
      }
    }
  }
}

/** Anything that another store could not mend is thrown on. */
function asFailureOf(url: URL, error: unknown): SourceError {
  if (error instanceof SourceError) return error;
  if (error instanceof DataError) return new SourceError(url, "permanent", error.message);
  throw error;
}
