// Brings pieces from a store into the cache, neighbours as one range, ahead of whoever reads them.
import { type Backend, blameFile } from "../backends/backend.ts";
import { Slots } from "../base/concurrency.ts";
import { DataError } from "../base/errors.ts";
import { lockDownload } from "../cache/fill.ts";
import type { Services } from "../cache/services.ts";
import { type Bundle, type Piece, storedBytes } from "../formats/bundles/piece.ts";
import type { Span } from "../net/headers.ts";
import { joinNeighbours } from "../net/joining.ts";
import { observe } from "../streams/bytes.ts";
import type { PieceSource } from "./bundled_file.ts";
import { bundlePath } from "./layout.ts";
import type { Stretch, Stretches } from "./stretches.ts";

const KIB = 1024;
/** A range of this size takes a lock, and one of the few slots for hashing on a thread. */
const LONG_BYTES = 1024 * KIB;
const longRanges = new Slots(4);

/** For the pieces of one bundle: up to a third of what is read may be unwanted, and a little more. */
export function rangesFor(pieces: readonly Piece[]): Span[] {
  const mostWaste = storedBytes(pieces) / 2 + 128 * KIB;
  return joinNeighbours(pieces, { widestGap: 1024 * KIB, mostWaste });
}

interface Download extends Span {
  done: Promise<Stretch>;
}

export class Fetcher implements PieceSource {
  /** What it has put into the cache. */
  readonly fetched = new Set<Stretch>();
  /** Whether a failure of its reader may be the cache's fault or another file's, and not the store's. */
  deservesRetry = false;
  readonly #downloads = new Map<string, Download[]>();

  /** `ahead` has been asked for many files at once. With `isFresh`, what the cache has is not used. */
  constructor(
    private readonly backend: Backend,
    private readonly stretches: Stretches,
    private readonly services: Services,
    private readonly options: { ahead?: Fetcher; isFresh?: boolean } = {},
  ) {}

  prepare(pieces: readonly Piece[]): void {
    const isLacking = (piece: Piece): boolean =>
      piece.start < piece.end && !this.#downloadOf(piece) &&
      (this.options.isFresh || !this.stretches.holding(piece));
    const byBundle = Map.groupBy(pieces.filter(isLacking), ({ bundle }) => bundle.name);
    for (const [name, wanted] of byBundle) {
      const downloads = this.#downloads.getOrInsert(name, []);
      const { bundle } = wanted[0];
      const spans = this.backend.ignoresRanges
        ? [{ start: 0, end: bundle.size }]
        : rangesFor(wanted);
      for (const { start, end } of spans) {
        const done = this.#download(bundle, { start, end });
        // Its failure is met by whoever reads from it.
        done.catch(() => {});
        downloads.push({ start, end, done });
      }
    }
  }

  async read(piece: Piece): Promise<Buffer<ArrayBuffer>> {
    const download = this.#downloadOf(piece);
    const isShared = download !== undefined &&
      !this.#downloads.get(piece.bundle.name)?.includes(download);
    const stretch = await download?.done.catch((error: unknown) => {
      // The damage may lie in a neighbour's part of the range.
      this.deservesRetry ||= isShared;
      throw error;
    });
    try {
      this.deservesRetry ||= !stretch || !this.#isOwn(stretch);
      return this.stretches.read(piece, stretch);
    } catch (error) {
      // Another process may prune what has only just been fetched.
      this.deservesRetry = true;
      throw error;
    }
  }

  #isOwn(stretch: Stretch): boolean {
    return this.fetched.has(stretch) || (this.options.ahead?.fetched.has(stretch) ?? false);
  }

  #downloadOf(piece: Piece): Download | undefined {
    const { ahead } = this.options;
    return this.#downloads.get(piece.bundle.name)
      ?.find(({ start, end }) => start <= piece.start && piece.end <= end) ??
      (ahead && ahead.#downloadOf(piece));
  }

  async #download(bundle: Bundle, span: Span): Promise<Stretch> {
    const { cache, reporter } = this.services;
    const network = await this.services.network();
    const isLong = span.end - span.start >= LONG_BYTES;
    using _long = isLong ? await longRanges.take() : undefined;
    using _slot = await network.downloads.take();
    using lock = isLong
      ? await lockDownload(cache, `bundle-${bundle.name}-${span.start}`, network)
      : undefined;
    if (lock) this.stretches.lookAgain(bundle);
    const arrived = !this.options.isFresh && this.stretches.holding({ bundle, ...span });
    if (arrived) return arrived;

    using task = isLong ? reporter.task("downloading", span.end - span.start) : undefined;
    const watch = ({ length }: Uint8Array): void => {
      task?.advance(length);
      lock?.beat();
    };
    const stretch = await this.backend.read(
      bundlePath(bundle),
      (body) => this.stretches.receive(bundle, span, body.pipeThrough(observe(watch))),
      span,
    ).catch(blameFile);
    if (!stretch) throw new DataError(`the bundle ${bundle.name} is missing`);
    this.fetched.add(stretch);
    return stretch;
  }
}
