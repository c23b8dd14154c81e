// The one policy on when a failed request is made again, and when its source is given up on.
import type { Clock } from "../base/concurrency.ts";
import type { Reporter } from "../base/reporter.ts";
import { formatDuration } from "../base/text.ts";
import { statusFailure } from "./diagnosis.ts";
import { type Span, startOf } from "./headers.ts";
import { TRICKLE_BYTES_PER_SECOND } from "./http.ts";
import { hostOf } from "./location.ts";
import {
  discard,
  type FailureKind,
  type Reply,
  type Request,
  restated,
  SourceError,
  type Transport,
  withBody,
} from "./transport.ts";

/** Hugging Face's quota window, and a little for rounding. */
const LONGEST_WAIT_MS = 305_000;
const WAIT_BUDGET_MS = 2 * LONGEST_WAIT_MS;
const FAILURES_OF_A_DEAD_HOST = 5;

/** Attempts without progress that a source gets, and the first pause between them. */
const POLICY: Record<FailureKind, { attempts: number; backoffMs: number; deadHost?: boolean }> = {
  "permanent": { attempts: 1, backoffMs: 0 },
  "transient": { attempts: 5, backoffMs: 300 },
  // Bun drops a short body that is cut before the first read, so progress can go unseen.
  "cut": { attempts: 12, backoffMs: 2 },
  "unresumable": { attempts: 5, backoffMs: 2 },
  "rate-limited": { attempts: 6, backoffMs: 500 },
  "expired-link": { attempts: 2, backoffMs: 0 },
  "unreachable": { attempts: 2, backoffMs: 300, deadHost: true },
  "stalled": { attempts: 2, backoffMs: 0, deadHost: true },
  "silent": { attempts: 1, backoffMs: 0, deadHost: true },
};

/** What this run has learnt about a host. */
export interface HostState {
  dead: boolean;
  failuresInARow: number;
  /** It asked not to be contacted before this time. */
  quietUntil: number;
  /** The end of the last wait that the user was told of, so parallel jobs say it once. */
  announcedUntil: number;
}

export interface RetryContext {
  clock: Clock;
  reporter: Reporter;
  timeoutSeconds: number;
  hosts: Map<string, HostState>;
}

/** One source's failures, and so when it may next be asked. */
export class Backoff {
  readonly host: HostState;
  /** The failure that the next request would be a retry of. */
  pending: SourceError | undefined;
  isSpent = false;
  /** How far into the file any attempt has come. */
  furthest = 0;
  #sinceProgress: FailureKind[] = [];
  #notBefore = 0;
  #waitedMs = 0;

  /** Each failure that counts is added to `log`. */
  constructor(
    readonly url: URL,
    private readonly context: RetryContext,
    private readonly log: SourceError[] = [],
  ) {
    const unknown = { dead: false, failuresInARow: 0, quietUntil: 0, announcedUntil: 0 };
    this.host = context.hosts.getOrInsert(hostOf(url), unknown);
  }

  get readyAt(): number {
    return Math.max(this.#notBefore, this.host.quietUntil);
  }

  /** `beat` is called throughout, so that other processes go on waiting for this one. */
  async wait(beat: () => void): Promise<void> {
    const { clock, reporter } = this.context;
    const [until, host] = [this.readyAt, this.host];
    const ms = until - clock.now();
    const isAskedFor = until === host.quietUntil;
    if (ms > 0 && until > host.announcedUntil + 500 && (ms >= 1000 || isAskedFor)) {
      host.announcedUntil = until;
      const why = isAskedFor ? "limits the rate of requests" : "is failing";
      reporter.note(`${this.url.host} ${why}: waiting ${formatDuration(ms)} to try again`);
    }
    this.#waitedMs += Math.max(0, ms);
    while (clock.now() < until) {
      beat();
      await clock.sleep(Math.min(until - clock.now(), 200));
    }
  }

  /** Notes a body that broke off after the bytes in `received`. Progress forgives all failures. */
  noteBreak(failure: SourceError, received: Span): SourceError {
    // After a stall, a few bytes do not count, or a trickle would be resumed for ever.
    const enough = failure.kind === "stalled"
      ? TRICKLE_BYTES_PER_SECOND * this.context.timeoutSeconds
      : 1;
    const isProgress = received.end - this.furthest >= enough && failure.kind !== "permanent";
    this.furthest = Math.max(this.furthest, received.end);
    if (isProgress) {
      this.context.reporter.detail(`${failure.message}; going on`);
      this.#sinceProgress = [];
      this.host.failuresInARow = 0;
      return failure;
    }
    const startedOver = failure.kind === "cut" && received.start === 0 && received.end > 0;
    if (!startedOver) return this.noteFailure(failure);
    const reason = "the connection is cut each time, and the host does not resume";
    return this.noteFailure(restated(failure, { kind: "unresumable", reason }));
  }

  /** Returns the failure as it is to be reported. */
  noteFailure(failure: SourceError): SourceError {
    const { host, context: { clock, reporter } } = this;
    const { attempts, backoffMs, deadHost = false } = POLICY[failure.kind];
    this.#sinceProgress.push(failure.kind);
    const alike = this.#sinceProgress.filter((kind) => kind === failure.kind).length;
    const pauseMs = backoffMs * 2 ** (alike - 1) * (0.5 + Math.random() / 2);
    this.#notBefore = clock.now() + pauseMs;
    this.isSpent = alike >= attempts;
    if (failure.kind === "transient" || failure.kind === "cut") host.failuresInARow++;
    host.dead ||= deadHost || host.failuresInARow >= FAILURES_OF_A_DEAD_HOST;

    this.pending = failure.kind === "rate-limited" ? this.#holdOffHost(failure, pauseMs) : failure;
    this.log.push(this.pending);
    reporter.detail(this.pending.message);
    return this.pending;
  }

  #holdOffHost(failure: SourceError, pauseMs: number): SourceError {
    // The jitter keeps the runners behind one address from all coming back at once.
    const ms = Math.max(pauseMs, (failure.retryAfterMs ?? 0) + Math.random() * 250);
    if (ms > LONGEST_WAIT_MS || this.#waitedMs + ms > WAIT_BUDGET_MS) {
      this.isSpent = true;
      const tooLong = `the host asks for a wait of ${formatDuration(ms)}, which is too long`;
      return restated(failure, { reason: `${failure.reason}; ${tooLong}` });
    }
    if (this.isSpent) return failure;
    this.host.quietUntil = Math.max(this.host.quietUntil, this.context.clock.now() + ms);
    return failure;
  }
}

export interface RetryOptions {
  /** Whether to give up for now, because another source is ready sooner. */
  hasBetterSource?: () => boolean;
  beat?: () => void;
}

/**
 * Repeats a request whose failure may pass. A body that breaks off counts against the same
 * `backoff`, so the request that resumes it waits too, or is refused once the attempts are spent.
 */
export function withRetry(
  inner: Transport,
  backoff: Backoff,
  { hasBetterSource = () => false, beat = () => {} }: RetryOptions = {},
): Transport {
  async function attempt(request: Request): Promise<Reply> {
    const reply = await inner(request);
    if (reply.status < 400) return withBody(reply, watched(reply, request.url));
    const failure = statusFailure(request.url, reply);
    // A link that is signed for GET refuses every HEAD, expired or not.
    const isFinal = failure.kind === "permanent" ||
      (reply.status === 403 && request.method === "HEAD");
    if (isFinal) return reply;
    await discard(reply);
    throw failure;
  }

  async function* watched(reply: Reply, url: URL): AsyncGenerator<Uint8Array> {
    const received = { start: startOf(reply), end: startOf(reply) };
    try {
      for await (const chunk of reply.body) {
        received.end += chunk.length;
        yield chunk;
      }
    } catch (error) {
      throw error instanceof SourceError
        ? backoff.noteBreak(restated(error, { url }), received)
        : error;
    }
  }

  return async (request) => {
    while (true) {
      if (backoff.pending && (backoff.isSpent || hasBetterSource())) throw backoff.pending;
      await backoff.wait(beat);
      backoff.pending = undefined;
      try {
        return await attempt(request);
      } catch (error) {
        if (!(error instanceof SourceError) || request.signal?.aborted) throw error;
        // Redirects are not the user's concern, so the failure is told of the URL asked for.
        backoff.noteFailure(restated(error, { url: request.url }));
      }
    }
  };
}
