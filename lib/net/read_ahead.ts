import { StagedFile } from "../disk/staging.ts";
import type { Place } from "../disk/write.ts";
import { continuesAt, rangeHeader, type Span } from "./headers.ts";
import type { Turn } from "./turns.ts";

/** More connections than this push memory past its limit. */
const CONNECTIONS = 12;
const PIECES = 3 * CONNECTIONS;
/** Hosts count requests. This leaves room under 64 for the plain stream and its retries. */
const REQUEST_BUDGET = 54;
const SMALLEST_PIECE = 1024 * 1024;

/** A stream is judged over this much waiting. */
const PROBE_MS = 150;
/** Above this rate (100 MB/s) the digests set the pace, not the connection. */
const FAST_BYTES_PER_MS = 100_000;
/** With less than this left to wait, ranges cannot save enough to pay for their requests. */
const WORTHWHILE_MS = 500;
/** If all connections together are not this much faster than one, the link is the limit. */
const MINIMUM_GAIN = 1.3;

interface Piece extends Span {
  /** The offset up to which it has arrived. */
  filled: number;
  state: "waiting" | "running" | "ended";
  spill?: StagedFile;
}

/**
 * Watches a stream and, if its connection is slow, fetches what lies ahead as parallel ranges
 * into scratch files. It only ever helps: when anything goes wrong it stops, and the stream
 * carries on from wherever the pieces end.
 */
export class ReadAhead implements Disposable {
  readonly #abort = new AbortController();
  #pieces: Piece[] = [];
  #probe = { bytes: 0, waitedMs: 0 };
  #baseline = { bytesPerMs: 0, since: 0 };
  #received = 0;
  #requests = 0;
  #stopped = false;
  #wake = (): void => {};

  constructor(
    private readonly turn: Turn,
    private readonly url: URL,
    private readonly total: number,
    private readonly latencyMs: number,
    private readonly scratch: () => Place,
  ) {}

  /** Takes note of a chunk of the plain stream, and of how long it was waited for. */
  observe(position: number, bytes: number, waitedMs: number): void {
    this.#received += bytes;
    if (this.#stopped || this.#requests > 0) return;
    const probe = this.#probe;
    probe.bytes += bytes;
    probe.waitedMs += waitedMs;
    // A few round trips pass before TCP reaches its speed.
    if (probe.waitedMs < Math.max(PROBE_MS, 3 * this.latencyMs)) return;
    this.#probe = { bytes: 0, waitedMs: 0 };
    const bytesPerMs = probe.bytes / probe.waitedMs;
    const left = this.total - position - bytes;
    const slow = bytesPerMs < FAST_BYTES_PER_MS && left / bytesPerMs > WORTHWHILE_MS;
    if (!slow || left < 4 * SMALLEST_PIECE || this.turn.network.connections.free === 0) return;

    const size = Math.ceil(
      Math.max(left / (PIECES + 1), SMALLEST_PIECE, 2 * bytesPerMs * this.latencyMs),
    );
    // The plain stream keeps the first piece's worth for itself.
    for (let start = this.total - left + size; start < this.total; start += size) {
      const end = Math.min(this.total, start + size);
      this.#pieces.push({ start, end, filled: start, state: "waiting" });
    }
    this.#baseline = { bytesPerMs, since: performance.now() };
    this.#received = 0;
    this.#launch();
  }

  /** Whether the byte at `position` has arrived here, so that the plain stream can be closed. */
  holds(position: number): boolean {
    return this.#pieces.some((piece) => piece.start <= position && position < piece.filled);
  }

  /** Yields bytes in order as they arrive, up to the end or the first gap that will stay one. */
  async *readFrom(position: number): AsyncGenerator<Uint8Array> {
    try {
      while (this.#pieces.length > 0) {
        const [piece] = this.#pieces;
        if (position >= piece.end && piece.state !== "running") {
          this.#pieces.shift()?.spill?.[Symbol.dispose]();
        } else if (piece.spill && position < piece.filled) {
          using file = piece.spill.open();
          for await (const chunk of file.chunks(position - piece.start)) {
            position += chunk.length;
            yield chunk;
          }
        } else {
          this.#launch();
          if (piece.state !== "running") return;
          await new Promise<void>((resolve) => this.#wake = resolve);
        }
      }
    } finally {
      this[Symbol.dispose]();
    }
  }

  [Symbol.dispose](): void {
    this.#stopped = true;
    if (this.#pieces.length > 0) this.#abort.abort();
    for (const piece of this.#pieces.splice(0)) piece.spill?.[Symbol.dispose]();
    this.#wake();
  }

  #launch(): void {
    const running = this.#pieces.filter(({ state }) => state === "running").length;
    // The piece that the reader needs next may queue for a connection; the rest take spare ones.
    const spare = Math.max(this.turn.network.connections.free, running === 0 ? 1 : 0);
    const room = Math.min(CONNECTIONS - running, spare, REQUEST_BUDGET - this.#requests);
    if (this.#stopped) return;
    for (const piece of this.#pieces.filter(({ state }) => state === "waiting").slice(0, room)) {
      piece.state = "running";
      this.#requests++;
      const before = piece.filled;
      this.#fetch(piece).catch(() => {}).then(() => this.#settle(piece, piece.filled > before));
    }
  }

  #settle(piece: Piece, madeProgress: boolean): void {
    piece.state = piece.filled < piece.end && madeProgress ? "waiting" : "ended";
    const rate = this.#received / (performance.now() - this.#baseline.since);
    if (!madeProgress || rate < this.#baseline.bytesPerMs * MINIMUM_GAIN) this.#stopped = true;
    this.#launch();
    this.#wake();
  }

  async #fetch(piece: Piece): Promise<void> {
    const { signal } = this.#abort;
    const headers = { range: rangeHeader({ start: piece.filled, end: piece.end }) };
    using reply = await this.turn.network.send({ url: this.url, headers, signal });
    if (!continuesAt(reply, piece.filled, this.total)) return;
    const spill = piece.spill ??= await StagedFile.scratch(this.scratch());
    if (signal.aborted) return spill[Symbol.dispose]();
    for (let chunk = await reply.read(); chunk; chunk = await reply.read()) {
      if (piece.filled + chunk.length > piece.end) return;
      spill.write(chunk);
      piece.filled += chunk.length;
      this.#received += chunk.length;
      this.turn.beat();
      this.#wake();
    }
  }
}
