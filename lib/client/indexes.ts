import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { lazy } from "../base/concurrency.ts";
import {
  ContaError,
  DataError,
  DiskError,
  ignore,
  ignoring,
  UNREACHABLE,
  UsageError,
} from "../base/errors.ts";
import { indented } from "../base/text.ts";
import { SHARED_INDEX } from "../cache/cache.ts";
import { lockDownload } from "../cache/fill.ts";
import type { Services } from "../cache/services.ts";
import { removeIfPossible } from "../disk/cleanup.ts";
import { fingerprint, statIfAny } from "../disk/open_file.ts";
import { StagedFile } from "../disk/staging.ts";
import { Index, INDEX_LOCATION } from "../formats/index/published.ts";
import { parseLocation, urlBelow } from "../net/location.ts";
import { SourcesFailedError, trySources } from "../net/sources.ts";
import { SourceError } from "../net/transport.ts";
import { BUILT_IN_ENTRY_POINTS } from "./entry_points.ts";
import { fetchIndex, type IndexFile } from "./fetch_index.ts";

export interface IndexSettings {
  entryPoints: readonly string[];
  searchPaths: readonly string[];
  offline: boolean;
}

/** A cached index that cannot be read counts as none, since it can be fetched again. */
export function readIndexFile(path: string, isLocal: boolean): IndexFile | undefined {
  const bytes = ignoring([...UNREACHABLE, "EISDIR"], () => readFileSync(path));
  return bytes && ignoring(DataError, () => ({ bytes, index: new Index(bytes, isLocal) }));
}

/** The cached index, and what the entry points have. Each is read at most once in a run. */
export class Indexes {
  /** What went wrong at the entry points that were asked. */
  readonly failures: SourceError[] = [];

  readonly #paths: { remote: string; local: string };
  readonly #answers: Promise<IndexFile | undefined>[] = [];
  readonly #known: IndexFile[] = [];
  readonly #storing = new Map<Index, Promise<void>>();
  readonly #name: string;
  readonly #versionAtStart: string;
  readonly #atStart: IndexFile | undefined;
  #stored: Index | undefined;
  #unasked: { url: URL }[];
  #neighbours: Index[] | undefined;

  constructor(private readonly settings: IndexSettings, private readonly services: Services) {
    const { cache } = services;
    if (settings.entryPoints.length === 0) {
      throw new UsageError(
        'there is no entry point: give the URL or path of a meta.json in CONTA_INDEX, or as "index" in conta.toml',
      );
    }
    this.#unasked = settings.entryPoints.map((text) => ({ url: entryPointUrl(text) }));
    const identity = this.#unasked.map(({ url }) => url.href).join("\n");
    const name = createHash("sha256").update(identity).digest("hex").slice(0, 32);
    const shared = join(cache.root, SHARED_INDEX);
    // A file of that name that is no index is someone else's.
    const usesShared = identity === BUILT_IN_ENTRY_POINTS.join("\n") &&
      (!statIfAny(shared) || readIndexFile(shared, false) !== undefined);
    this.#paths = {
      remote: usesShared ? shared : cache.path("indexes", `${name}.json`),
      // The name records where it came from, since only a local index may name local files.
      local: cache.path("indexes", `${name}.local.json`),
    };
    this.#name = name;
    this.#versionAtStart = this.#version();
    this.#atStart = this.#readCached();
  }

  /** The cached index, or else the first that can be had. */
  async any(): Promise<Index> {
    return (this.#atStart ?? await this.#takeTurn())?.index ?? (await this.refresh()).index;
  }

  /** The SHA-1s that any index on this machine gives a SHA-256. They only say which file to hash. */
  *candidatesFor(sha256: string): Generator<string> {
    const own = this.#atStart?.index.find(sha256).map(({ sha1 }) => sha1) ?? [];
    yield* own;
    this.#neighbours ??= [this.services.cache.root, ...this.settings.searchPaths]
      .map((folder) => join(folder, SHARED_INDEX))
      .filter((path) => path !== this.#paths.remote)
      .flatMap((path) => readIndexFile(path, false)?.index ?? []);
    for (const index of this.#neighbours) {
      yield* index.find(sha256).map(({ sha1 }) => sha1).filter((sha1) => !own.includes(sha1));
    }
  }

  /**
   * The cached index, then each entry point's, asking for the next only when the caller wants it.
   * One from a later entry point is cached only if it lists `digest`.
   */
  async *oneByOne(digest: string): AsyncGenerator<IndexFile> {
    if (this.#atStart) yield this.#atStart;
    const arrived = await this.#takeTurn();
    if (arrived) yield arrived;
    for (let position = 0;; position++) {
      const answer = await this.#answer(position);
      if (!answer) return;
      if (position === 0 || answer.index.find(digest).length > 0) await this.#storeIfFuller(answer);
      yield answer;
    }
  }

  /** Of processes that miss at once, one asks the entry point. The others get the index that it cached. */
  readonly #takeTurn = lazy(async () => {
    const network = await this.services.network();
    using lock = await lockDownload(this.services.cache, `index-${this.#name}`, network);
    const arrived = this.#version() === this.#versionAtStart ? undefined : this.#readCached();
    if (arrived) return arrived;
    const answer = await this.#answer(0, lock.beat);
    if (answer) await this.#storeIfFuller(answer);
  });

  /** Caches and returns the index of the first entry point that verifies. */
  async refresh(): Promise<{ index: Index; changed: boolean }> {
    const answer = await this.#answer(0);
    if (!answer) throw this.unavailable();
    await this.#store(answer);
    return { index: answer.index, changed: answer.bytes !== this.#atStart?.bytes };
  }

  unavailable(subject = ""): ContaError {
    const next = this.settings.offline
      ? 'Run "conta refresh" while online first.'
      : "Check the network and CONTA_INDEX, then try again.";
    return new ContaError(`cannot read an index${subject}:${this.failureLines()}\n${next}`);
  }

  failureLines(): string {
    return indented(this.failures.map(({ message }) => message));
  }

  #version(): string {
    return Object.values(this.#paths).map(statIfAny).map((stats) => stats && fingerprint(stats))
      .join();
  }

  #readCached(): IndexFile | undefined {
    const entryPoints = this.settings.entryPoints.map(entryPointUrl);
    const anyLocal = entryPoints.some((url) => url.protocol === "file:");
    const file = readIndexFile(this.#paths.remote, false) ??
      (anyLocal ? readIndexFile(this.#paths.local, true) : undefined);
    if (!file) return undefined;
    this.#known.push(file);
    this.#stored = file.index;
    // A guess, since its address is not kept. If it is wrong, the entry points are asked next.
    return { ...file, url: new URL(INDEX_LOCATION, entryPoints[0]) };
  }

  /** An entry point that lags serves this run, and leaves the cache its fuller index. */
  async #storeIfFuller(file: IndexFile): Promise<void> {
    if (this.#storing.has(file.index)) {
      return await this.#storing.get(file.index)?.catch(ignore(DiskError));
    }
    if (this.#stored && file.index.size < this.#stored.size) return;
    // The blob may yet be found locally, and a failed download reports the disk itself.
    await this.#store(file).catch(ignore(DiskError));
  }

  #answer(position: number, beat?: () => void): Promise<IndexFile | undefined> {
    return this.#answers[position] ??= this.#askNext(beat);
  }

  async #askNext(beat?: () => void): Promise<IndexFile | undefined> {
    const failed = new Map<unknown, SourceError>();
    try {
      return await trySources(
        await this.services.network(),
        this.#unasked,
        async (source, channel) => {
          try {
            const answer = await fetchIndex(channel, source.url, this.#known);
            // One passed over for a passing fault may still have a blob that this one lacks.
            this.#unasked = this.#unasked.filter((other) =>
              other !== source && !/^(permanent|silent)$/.test(failed.get(other)?.kind ?? "")
            );
            this.#known.push(answer);
            this.failures.push(...failed.values());
            return answer;
          } catch (error) {
            if (error instanceof SourceError) failed.set(source, error);
            throw error;
          }
        },
        beat,
      );
    } catch (error) {
      if (!(error instanceof SourcesFailedError)) throw error;
      this.failures.push(...error.attempts);
    }
  }

  #store(file: IndexFile): Promise<void> {
    return this.#storing.getOrInsertComputed(file.index, async () => {
      if (file.index === this.#stored) return;
      this.#stored = file.index;
      const { remote, local } = this.#paths;
      this.services.cache.prepare("indexes");
      using staged = await StagedFile.create(this.services.cache.prepare("tmp"));
      staged.write(file.bytes);
      await staged.publish(file.index.isLocal ? local : remote);
      removeIfPossible(file.index.isLocal ? remote : local);
    });
  }
}

/** A folder or a bucket's prefix stands for the index repository or the site that it is the root of. */
function entryPointUrl(text: string): URL {
  const url = parseLocation(text, "CONTA_INDEX");
  const isRoot = url.protocol === "file:"
    ? statIfAny(fileURLToPath(url))?.isDirectory()
    : url.pathname.endsWith("/") || (url.protocol === "s3:" && !url.pathname.endsWith(".json"));
  return isRoot ? urlBelow(url, "version/1/meta.json") : url;
}
