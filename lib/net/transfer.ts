import { recogniseImpostor, statusFailure } from "./diagnosis.ts";
import {
  contentEncoding,
  contentLength,
  contentRange,
  continuesAt,
  rangeHeader,
  rangeValidator,
} from "./headers.ts";
import { TRICKLE_BYTES_PER_SECOND } from "./http.ts";
import { ReadAhead } from "./read_ahead.ts";
import { discard } from "./redirects.ts";
import { type Reply, SourceError } from "./transport.ts";
import type { Turn } from "./turns.ts";

/** The bytes received so far cannot be continued. `reply`, if any, starts again from zero. */
export class Restart extends Error {
  constructor(readonly reply?: Reply) {
    super("the transfer starts again");
  }
}

export interface TransferOptions {
  /** A hash will judge the result, so pieces need no proof that they are of one version. */
  pinned: boolean;
  /** The size that an index gives the file. */
  size?: number;
  /** Where to stop in the file, if not at its end. */
  end?: number;
  latencyMs: number;
}

/** The wire bytes of one file, carried on across cut connections and sped up by ranges. */
export class Transfer implements Disposable {
  /** The offset in the file of the next byte. */
  position: number;
  /** The start of the body, for telling what came if it is not the file. */
  head: Uint8Array = new Uint8Array();

  #total: number | undefined;
  #end: number;
  #disposed = false;
  /** For a request that has no answer yet. One that has may outlive this, in a restart. */
  #pending: AbortController | undefined;
  readonly #ahead: ReadAhead | undefined;
  #reply: Reply | undefined;
  #attemptStart: number;

  constructor(
    private readonly turn: Turn,
    private readonly url: URL,
    private readonly first: Reply,
    private readonly options: TransferOptions,
  ) {
    const range = first.status === 206 ? contentRange(first) : undefined;
    this.#reply = first;
    this.position = this.#attemptStart = range?.start ?? 0;
    this.#total = range ? range.total : contentLength(first);
    this.#end = Math.min(options.end ?? Infinity, this.#total ?? range?.end ?? Infinity);
    const splittable = options.pinned && !range && this.#end < Infinity &&
      this.#end <= (options.size ?? Infinity) && url.protocol !== "file:" &&
      !contentEncoding(first) && first.headers.get("accept-ranges") !== "none";
    if (splittable && turn.network.scratch) {
      this.#ahead = new ReadAhead(turn, url, this.#end, options.latencyMs, turn.network.scratch);
    }
  }

  async *chunks(): AsyncGenerator<Uint8Array> {
    while (true) {
      if (this.#ahead?.holds(this.position)) {
        this.#drop();
        for await (const chunk of this.#ahead.readFrom(this.position)) yield this.#count(chunk);
        this.#attemptStart = this.position;
      }
      if (!this.#reply && this.position >= this.#end) return;
      try {
        const reply = this.#reply ??= await this.#resume();
        const asked = performance.now();
        const chunk = await reply.read();
        if (chunk) {
          const room = (this.options.end ?? Infinity) - this.position;
          if (chunk.length > room) this.#drop();
          this.#ahead?.observe(this.position, chunk.length, performance.now() - asked);
          yield this.#count(chunk.subarray(0, room));
        } else if (this.#endedEarly(reply)) {
          throw new SourceError(this.url, "transient", `ended after ${this.position} bytes`, reply);
        } else {
          return this.#drop();
        }
      } catch (error) {
        this.#drop();
        if (!(error instanceof SourceError) || this.#disposed) throw error;
        await this.#recover(error.at(this.url));
      }
    }
  }

  [Symbol.dispose](): void {
    this.#disposed = true;
    this.#pending?.abort();
    this.#drop();
    this.#ahead?.[Symbol.dispose]();
  }

  #count(chunk: Uint8Array): Uint8Array {
    if (this.head.length < 64) this.head = Buffer.concat([this.head, chunk.subarray(0, 512)]);
    this.position += chunk.length;
    this.turn.beat();
    return chunk;
  }

  #drop(): void {
    this.#reply?.[Symbol.dispose]();
    this.#reply = undefined;
  }

  /** A body with no length and no chunking ends when the connection does, cut or not. */
  #endedEarly(reply: Reply): boolean {
    if (reply.status === 304) return false;
    if (this.#total !== undefined) return this.position < this.#end;
    if (reply.status === 206) return this.position < (contentRange(reply)?.end ?? 0);
    return !reply.headers.has("transfer-encoding") && !contentEncoding(reply) &&
      this.position < (this.options.size ?? 0) && !recogniseImpostor(this.head);
  }

  async #recover(failure: SourceError): Promise<void> {
    const resumable = !contentEncoding(this.first) &&
      (this.options.pinned || rangeValidator(this.first) !== undefined);
    if (!resumable) {
      await this.turn.recover(failure, false);
      throw new Restart();
    }
    // After a stall, a few bytes do not count, or a trickle would be resumed for ever.
    const enough = failure.kind === "stalled"
      ? TRICKLE_BYTES_PER_SECOND * this.turn.network.config.timeoutSeconds
      : 1;
    const madeProgress = this.position - this.#attemptStart >= enough;
    this.#attemptStart = this.position;
    await this.turn.recover(failure, madeProgress);
  }

  /** Always from the original URL: a signed redirect may have expired, or be tied to a range. */
  async #resume(): Promise<Reply> {
    const validator = this.options.pinned ? undefined : rangeValidator(this.first);
    if (this.#disposed) throw new Restart();
    this.#pending = new AbortController();
    const reply = await this.turn.network.send({
      url: this.url,
      signal: this.#pending.signal,
      headers: {
        range: rangeHeader({ start: this.position, end: this.options.end ?? Infinity }),
        ...(validator && { "if-range": validator }),
      },
    });
    this.#pending = undefined;
    // Some hosts ignore If-Range, so the answer's own validator is compared too.
    const sameVersion = !validator || rangeValidator(reply) === validator;
    if (sameVersion && continuesAt(reply, this.position, this.#total)) {
      // The first answer may not have told the size.
      this.#total ??= contentRange(reply)?.total;
      this.#end = Math.min(this.#end, this.#total ?? Infinity);
      return reply;
    }
    if (reply.status === 200) throw new Restart(reply);
    await discard(reply);
    if (reply.status === 206 || reply.status === 416) throw new Restart();
    throw statusFailure(this.url, reply);
  }
}
