// A vault's files, on a static host or in a folder, read by ranges.
import { createHash } from "node:crypto";
import { mapUntilFailure } from "../../../base/concurrency.ts";
import { DataError } from "../../../base/errors.ts";
import type { Context } from "../../../cache/context.ts";
import { StagedFile } from "../../../disk/staging.ts";
import { type Consume, download, type Wanted } from "../../../net/download.ts";
import { contentEncoding, contentLength, contentRange, type Span } from "../../../net/headers.ts";
import { urlBelow } from "../../../net/transport.ts";
import { SourcesFailedError, tryInTurn } from "../../../net/turns.ts";
import { collect } from "../../../streams/streams.ts";
import { hashInto } from "../../../streams/tee.ts";
import { Extents } from "./extents.ts";

/** A file that the manifest lists. */
export interface HostFile {
  path: string;
  size: number;
  sha256?: string | null;
}

export type Chunk = Buffer<ArrayBuffer>;

/** Reading this much that is not wanted costs about as much as one more request. */
const GAP_BYTES = 32 * 1024;
const JOINED_BYTES = 16 * 1024 * 1024;
const RANGES_AT_ONCE = 4;

/** The host answered that it has no such file, or sent one that cannot be it. */
export class MissingFileError extends DataError {}

/** Groups `items` so that each group is worth one request. */
export function joinNeighbours<T extends Span>(items: readonly T[]): (Span & { items: T[] })[] {
  const groups: (Span & { items: T[] })[] = [];
  for (const item of items.toSorted((a, b) => a.start - b.start)) {
    const last = groups.at(-1);
    if (last && item.start - last.end <= GAP_BYTES && item.end - last.start <= JOINED_BYTES) {
      last.end = Math.max(last.end, item.end);
      last.items.push(item);
    } else {
      groups.push({ start: item.start, end: item.end, items: [item] });
    }
  }
  return groups;
}

export class Host implements Disposable {
  /** What comes before `bare/`, which the manifest's layout decides. */
  prefix = "";
  readonly #extents: Extents;
  readonly #keys = new Map<HostFile, string>();
  readonly #wholes = new Map<HostFile, Promise<string>>();
  #ignoresRanges = false;

  constructor(readonly context: Context, readonly base: URL, useCache: boolean) {
    this.#extents = new Extents(useCache && base.protocol !== "file:" ? context.cache : undefined);
  }

  /** A file that is replaced in place, and so is never taken from a cache. */
  readMutable(path: string, limit: number): Promise<Chunk> {
    return this.#download(path, { limit, headers: { "cache-control": "no-cache" } }, collect);
  }

  /** `keep` is for what leads to files, which a later command is likely to need again. */
  async read(file: HostFile, span: Span, keep = true): Promise<Chunk> {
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
        const size = reply.status === 206
          ? contentRange(reply)?.total
          : contentEncoding(reply)
          ? undefined
          : contentLength(reply);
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
    file: HostFile,
    items: readonly T[],
    keep: boolean,
    use: (item: T, bytes: Chunk) => Promise<void>,
  ): Promise<void> {
    await mapUntilFailure(
      joinNeighbours(items),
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
  async verifying<T>(file: HostFile, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      const wasCached = this.#extents.forget(this.#keyOf(file));
      const wasWhole = this.#wholes.delete(file);
      if (wasCached && !wasWhole) return await this.verifying(file, work);
      if (!error.message.includes(file.path)) error.message = `${file.path}: ${error.message}`;
      throw error;
    }
  }

  /** Fetches a file in one piece, for later reads to come from. Resolves to its SHA-256. */
  readWhole(file: HostFile): Promise<string> {
    return this.#wholes.getOrInsertComputed(
      file,
      () =>
        this.#download(
          file.path,
          { size: file.size, pinned: true, label: "a pack" },
          async (body) => {
            const isLocal = this.base.protocol === "file:";
            using staged = isLocal
              ? undefined
              : await StagedFile.create(this.context.cache.place("tmp"), { mode: 0o444 });
            const { sha256, size } = await hashInto(body, staged?.fill, { expected: file.size });
            if (size !== file.size) throw new DataError(`has ${size} bytes, not ${file.size}`);
            if (staged) this.#extents.addWhole(this.#keyOf(file), staged, sha256);
            return sha256;
          },
        ),
    );
  }

  [Symbol.dispose](): void {
    this.#extents[Symbol.dispose]();
  }

  /** The same for a pack before and after it is archived. */
  #keyOf(file: HostFile): string {
    const identity = `${file.path.slice(file.path.lastIndexOf("/"))} ${file.size} ${file.sha256}`;
    return this.#keys.getOrInsertComputed(
      file,
      () => createHash("sha256").update(identity).digest("hex").slice(0, 32),
    );
  }

  async #download<T>(path: string, wanted: Wanted, consume: Consume<T>): Promise<T> {
    // A compaction may have moved a pack since the manifest was read.
    const paths = new Set([path, path.replace(/\/(commits|snapshots)\//, "/archive/")]);
    const network = await this.context.network();
    let missing: MissingFileError | undefined;
    for (const each of paths) {
      const url = urlBelow(this.base, each.startsWith("bare/") ? this.prefix + each : each);
      try {
        return await tryInTurn(
          network,
          [{ url }],
          (_source, turn) => download(turn, url, wanted, consume),
        );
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
