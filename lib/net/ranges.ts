// Speeds up a slow connection by fetching what lies ahead of it as parallel ranges.
import { type Clock, yieldToEventLoop } from "../base/concurrency.ts";
import { ContaError, ignore } from "../base/errors.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { StagedFile } from "../disk/staging.ts";
import type { Destination } from "../disk/write.ts";
import { free } from "../streams/bytes.ts";
import {
  contentEncoding,
  continuesAt,
  rangeHeader,
  type Span,
  startOf,
  totalOf,
} from "./headers.ts";
import { SourceError, type Transport, withBody } from "./transport.ts";

/** More connections than this push memory past its limit. */
const CONNECTIONS = 12;
const PIECES = 3 * CONNECTIONS;
/** Hosts count requests. This leaves room under 64 for the plain stream and its retries. */
const REQUEST_BUDGET = 54;
const SMALLEST_PIECE = 1024 * 1024;
const READ_BYTES = 512 * 1024;

/** A stream is judged over this much waiting. */
const PROBE_MS = 100;
/** Above this rate (100 MB/s) the digests set the pace, not the connection. */
const FAST_BYTES_PER_MS = 100_000;
/** With less than this left to wait, ranges cannot save enough to pay for their requests. */
const WORTHWHILE_MS = 500;
/** If all connections together are not this much faster than one, the link is the limit. */
const MINIMUM_GAIN = 1.3;

export interface RangeOptions {
  clock: Clock;
  connections: { free: number };
  scratch: () => Destination;
  /** The size that an index gives the file. A longer one is not worth fetching faster. */
  size?: number;
}

/**
 * For files that a hash will judge. It only ever helps: where the pieces leave a gap, the body
 * fails as a cut one does, and is resumed from there as one stream.
 */
export function withRanges(inner: Transport, options: RangeOptions): Transport {
  const { clock, connections, size = Infinity } = options;
  const budget = { requests: REQUEST_BUDGET };

  return async (request) => {
    const askedAt = clock.now();
    const reply = await inner(request);
    const latencyMs = clock.now() - askedAt;
    const total = totalOf(reply) ?? 0;
    const isSplittable = [200, 206].includes(reply.status) && total >= 4 * SMALLEST_PIECE &&
      total <= size && !contentEncoding(reply) && reply.headers.get("accept-ranges") !== "none";
    if (!isSplittable || budget.requests === 0) return reply;

    const pieces = new Pieces(inner, request.url, total, budget, options);
    async function* chunks(): AsyncGenerator<Uint8Array> {
      let position = startOf(reply);
      let probe = { bytes: 0, waitedMs: 0 };
      let readAt = clock.now();
      for await (const chunk of reply.body) {
        position += chunk.length;
        pieces.received += chunk.length;
        probe.bytes += chunk.length;
        probe.waitedMs += clock.now() - readAt;
        // A few round trips pass before TCP reaches its speed.
        if (!pieces.hasStarted && probe.waitedMs >= Math.max(PROBE_MS, 3 * latencyMs)) {
          const rate = probe.bytes / probe.waitedMs;
          if (connections.free > 0 && isWorthSplitting(rate, total - position)) {
            pieces.start(position, rate, latencyMs);
          }
          probe = { bytes: 0, waitedMs: 0 };
        }
        yield chunk;
        if (pieces.holds(position)) break;
        readAt = clock.now();
      }
      if (!pieces.holds(position)) return;
      reply[Symbol.dispose]();
      yield* pieces.readFrom(position);
    }
    return withBody(reply, chunks(), () => {
      reply[Symbol.dispose]();
      pieces[Symbol.dispose]();
    });
  };
}

function isWorthSplitting(bytesPerMs: number, left: number): boolean {
  return bytesPerMs < FAST_BYTES_PER_MS && left / bytesPerMs > WORTHWHILE_MS &&
    left >= 4 * SMALLEST_PIECE;
}

interface Piece extends Span {
  /** The offset up to which it has arrived. */
  filled: number;
  state: "waiting" | "running" | "ended";
  file?: StagedFile;
}

/** The ranges ahead of a stream, which wait in scratch files until it reaches them. */
class Pieces implements Disposable {
  hasStarted = false;
  /** By all connections, since the start. */
  received = 0;
  readonly #abort = new AbortController();
  readonly #pieces: Piece[] = [];
  #oneConnection = { bytesPerMs: 0, until: 0 };
  #wake = (): void => {};

  constructor(
    private readonly transport: Transport,
    private readonly url: URL,
    private readonly total: number,
    private readonly budget: { requests: number },
    private readonly options: RangeOptions,
  ) {}

  start(position: number, bytesPerMs: number, latencyMs: number): void {
    const share = (this.total - position) / (filesAtOnce(PIECES) + 1);
    const size = Math.ceil(Math.max(share, SMALLEST_PIECE, 2 * bytesPerMs * latencyMs));
    // The plain stream keeps the first piece's worth for itself.
    for (let start = position + size; start < this.total; start += size) {
      const end = Math.min(this.total, start + size);
      this.#pieces.push({ start, end, filled: start, state: "waiting" });
    }
    this.#oneConnection = { bytesPerMs, until: this.options.clock.now() };
    [this.hasStarted, this.received] = [true, 0];
    this.#launch();
  }

  /** Whether the byte at `position` has arrived here, so that the plain stream can be closed. */
  holds(position: number): boolean {
    return this.#pieces.some((piece) => piece.start <= position && position < piece.filled);
  }

  /** Yields bytes in order as they arrive. Fails at the first gap that will stay one. */
  async *readFrom(position: number): AsyncGenerator<Uint8Array> {
    while (this.#pieces.length > 0) {
      const [piece] = this.#pieces;
      if (position >= piece.end && piece.state !== "running") {
        this.#pieces.shift()?.file?.[Symbol.dispose]();
      } else if (piece.file && position < piece.filled) {
        const chunk = piece.file.read(position - piece.start, READ_BYTES);
        position += chunk.length;
        yield chunk;
        await yieldToEventLoop();
      } else {
        this.#launch();
        if (piece.state !== "running") break;
        await new Promise<void>((resolve) => this.#wake = resolve);
      }
    }
    if (position >= this.total) return;
    throw new SourceError(this.url, "cut", `the parallel ranges stopped at ${position} bytes`);
  }

  [Symbol.dispose](): void {
    this.#abort.abort();
    for (const piece of this.#pieces.splice(0)) piece.file?.[Symbol.dispose]();
    this.#wake();
  }

  #launch(): void {
    const running = this.#pieces.filter(({ state }) => state === "running").length;
    // The piece that the reader needs next may queue for a connection; the rest take spare ones.
    const spare = Math.max(this.options.connections.free, running === 0 ? 1 : 0);
    const room = Math.min(filesAtOnce(CONNECTIONS) - running, spare, this.budget.requests);
    for (const piece of this.#pieces.filter(({ state }) => state === "waiting").slice(0, room)) {
      piece.state = "running";
      this.budget.requests--;
      const before = piece.filled;
      // Whatever stops a piece, the plain stream meets it again and reports it.
      this.#fetch(piece).catch(ignore(ContaError)).then(() =>
        this.#settle(piece, piece.filled > before)
      );
    }
  }

  #settle(piece: Piece, madeProgress: boolean): void {
    if (this.#abort.signal.aborted) return;
    piece.state = piece.filled < piece.end && madeProgress ? "waiting" : "ended";
    const { bytesPerMs, until } = this.#oneConnection;
    const rate = this.received / (this.options.clock.now() - until);
    if (!madeProgress || rate < bytesPerMs * MINIMUM_GAIN) this.budget.requests = 0;
    this.#launch();
    this.#wake();
  }

  async #fetch(piece: Piece): Promise<void> {
    const { signal } = this.#abort;
    const headers = { range: rangeHeader({ start: piece.filled, end: piece.end }) };
    using reply = await this.transport({ url: this.url, headers, signal });
    if (!continuesAt(reply, piece.filled, this.total)) return;
    const file = piece.file ??= await StagedFile.scratch(this.options.scratch());
    if (signal.aborted) return file[Symbol.dispose]();
    for await (const chunk of reply.body) {
      if (piece.filled + chunk.length > piece.end) return;
      file.write(chunk);
      piece.filled += chunk.length;
      this.received += chunk.length;
      free(chunk);
      this.#wake();
    }
  }
}
