// A vault's files, on a static host or in a folder, read by ranges.
import { createHash } from "node:crypto";
import { mapUntilFailure } from "../../../base/concurrency.ts";
import { DataError } from "../../../base/errors.ts";
import { fillCache, lockDownload } from "../../../cache/fill.ts";
import type { Services } from "../../../cache/services.ts";
import { StagedFile } from "../../../disk/staging.ts";
import { type Consume, download, type Wanted } from "../../../net/download.ts";
import { contentEncoding, type Span, totalOf } from "../../../net/headers.ts";
import { type Joining, joinNeighbours } from "../../../net/joining.ts";
import { urlBelow } from "../../../net/location.ts";
import { SourcesFailedError, trySources } from "../../../net/sources.ts";
import { type ByteStream, collect } from "../../../streams/bytes.ts";
import { hashStream } from "../../../streams/tee.ts";
import { NewerSchemaError } from "../format/schemas.ts";
import { Extents, extentUseKey } from "./extents.ts";

/** A file that the manifest lists. */
export interface ListedFile {
  path: string;
  size: number;
  sha256?: string | null;
}

export type Chunk = Buffer<ArrayBuffer>;

/** Reading this much that is not wanted costs about as much as one more request. */
const JOINING: Joining = { widestGap: 32 * 1024, longest: 16 * 1024 * 1024 };
const RANGES_AT_ONCE = 4;

/** The host answered that it has no such file, or sent one that cannot be it. */
export class MissingFileError extends DataError {}

export class VaultHost implements Disposable {
  /** What comes before `bare/`, which the manifest's layout decides. */
  prefix = "";
  readonly #extents: Extents;
  readonly #keys = new Map<ListedFile, string>();
  readonly #wholes = new Map<ListedFile, Promise<string>>();
  #ignoresRanges = false;

  constructor(private readonly services: Services, readonly base: URL, useCache: boolean) {
    this.#extents = new Extents(useCache && base.protocol !== "file:" ? services.cache : undefined);
  }

  /** A file that is replaced in place, and so is never taken from a cache. */
  readMutable(path: string, limit: number): Promise<Chunk> {
    return this.#download(
      path,
      { limit, headers: { "cache-control": "no-cache" } },
      (body) => collect(body),
    );
  }

  /** A file that no manifest lists, so that its size is unknown. */
  readUnlisted(path: string, limit: number): Promise<Chunk> {
    return this.#download(path, { limit }, (body) => collect(body));
  }

  /** `keep` is for what leads to files, which a later command is likely to need again. */
  async read(file: ListedFile, span: Span, keep = true): Promise<Chunk> {
    if (span.start >= span.end || span.end > file.size) {
      throw new DataError("a range lies outside the file");
    }
    const key = this.#keyOf(file);
    if (this.#ignoresRanges && !this.#extents.get(key, span)) await this.readWhole(file);
    const known = this.#extents.get(key, span);
    if (known) return known;
    const bytes = await this.#download(
      file.path,
      { span, pinned: true, limit: file.size },
      (body, reply) => {
        this.#ignoresRanges ||= reply.status !== 206;
        const size = contentEncoding(reply) ? undefined : totalOf(reply);
        if ((size ?? file.size) !== file.size) {
          throw new DataError(
            `has ${size} bytes, not ${file.size}`,
          );
        }
        return collect(body);
      },
    );
    if (bytes.length !== span.end - span.start) {
      throw new DataError("is shorter than its name says");
    }
    if (keep) await this.#extents.add(key, span.start, bytes);
    return bytes;
  }

  /** Reads each of `items` from `file`, with neighbouring ranges joined, and gives it to `use`. */
  async readEach<T extends Span>(
    file: ListedFile,
    items: readonly T[],
    keep: boolean,
    use: (item: T, bytes: Chunk) => Promise<void>,
  ): Promise<void> {
    await mapUntilFailure(
      joinNeighbours(items, JOINING),
      RANGES_AT_ONCE,
      (group) =>
        this.verifying(file, async () => {
          const bytes = await this.read(file, group, keep);
          await mapUntilFailure(
            group.items,
            64,
            (item) => use(item, bytes.subarray(item.start - group.start, item.end - group.start)),
          );
        }),
    );
  }

  /** Runs `work`, which reads `file` and verifies it. Bytes that fail are not kept for next time. */
  async verifying<T>(file: ListedFile, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      const wasCached = this.#extents.forget(this.#keyOf(file));
      const wasWhole = this.#wholes.delete(file);
      if (wasCached && !wasWhole) return await this.verifying(file, work);
      if (error.message.includes(file.path)) throw error;
      const Wrapper = error instanceof NewerSchemaError ? NewerSchemaError : DataError;
      throw new Wrapper(`${file.path}: ${error.message}`, { cause: error });
    }
  }

  /** Fetches a file in one piece, for later reads to come from. Resolves to its SHA-256. */
  readWhole(file: ListedFile): Promise<string> {
    return this.#wholes.getOrInsertComputed(file, () => {
      const wanted = { size: file.size, pinned: true, label: "a pack" };
      // A folder is read in place, so its files are only hashed.
      if (this.base.protocol === "file:") {
        return this.#download(file.path, wanted, (body) => measure(file, body));
      }
      return this.#wherever(file.path, (url) => this.#cacheWhole(file, { ...wanted, url }));
    });
  }

  [Symbol.dispose](): void {
    this.#extents[Symbol.dispose]();
  }

  /** The same for a pack before and after it is archived. */
  #keyOf(file: ListedFile): string {
    const identity = `${file.path.slice(file.path.lastIndexOf("/"))} ${file.size} ${file.sha256}`;
    return this.#keys.getOrInsertComputed(
      file,
      () => createHash("sha256").update(identity).digest("hex").slice(0, 32),
    );
  }

  async #cacheWhole(file: ListedFile, wanted: Wanted): Promise<string> {
    const { cache, network } = this.services;
    const key = this.#keyOf(file);
    return await fillCache(await network(), {
      lock: (network) => lockDownload(cache, extentUseKey(key), network),
      lookAgain: () => Promise.resolve(this.#extents.adoptWhole(key, file.size)),
      sources: () => [wanted],
      staging: () => cache.prepare("tmp"),
      receive: async (body) => {
        using staged = await StagedFile.create(cache.prepare("tmp"), { mode: 0o444 });
        const sha256 = await measure(file, body, staged.writable);
        this.#extents.addWhole(key, staged, sha256);
        return sha256;
      },
    });
  }

  async #download<T>(path: string, wanted: Omit<Wanted, "url">, consume: Consume<T>): Promise<T> {
    const network = await this.services.network();
    return await this.#wherever(
      path,
      (url) =>
        trySources(
          network,
          [{ ...wanted, url }],
          (source, channel) => download(channel, source, consume),
        ),
    );
  }

  async #wherever<T>(path: string, read: (url: URL) => Promise<T>): Promise<T> {
    // A compaction may have moved a pack since the manifest was read.
    const paths = new Set([path, path.replace(/\/(commits|snapshots)\//, "/archive/")]);
    let missing: MissingFileError | undefined;
    for (const each of paths) {
      const url = urlBelow(this.base, each.startsWith("bare/") ? this.prefix + each : each);
      try {
        return await read(url);
      } catch (error) {
        if (!(error instanceof SourcesFailedError)) throw error;
        const { status = 0, cause, message } = error.attempts[error.attempts.length - 1];
        if (![403, 404, 410, 416].includes(status) && !(cause instanceof DataError)) throw error;
        missing ??= new MissingFileError(message);
      }
    }
    throw missing;
  }
}

async function measure(
  { size }: ListedFile,
  body: ByteStream,
  destination?: WritableStream<Uint8Array>,
): Promise<string> {
  const digests = await hashStream(body, { expected: size, sha256Only: true }, destination);
  if (digests.size !== size) throw new DataError(`has ${digests.size} bytes, not ${size}`);
  return digests.sha256;
}
