import { sleep } from "../base/concurrency.ts";
import { ContaError } from "../base/errors.ts";
import { formatDuration, indented } from "../base/text.ts";
import type { Network } from "./network.ts";
import { type FailureKind, SourceError } from "./transport.ts";

/** Hugging Face's quota window, and a little for rounding. */
const LONGEST_WAIT_MS = 305_000;
const WAIT_BUDGET_MS = 2 * LONGEST_WAIT_MS;
/** Progress forgives failures, but a new turn starts from zero, so turns are counted too. */
const MOST_TURNS = 6;
const FAILURES_OF_A_DEAD_HOST = 5;

/** Attempts without progress that a URL gets, and the first pause between them. */
const POLICY: Record<FailureKind, { attempts: number; backoffMs: number; deadHost?: boolean }> = {
  "permanent": { attempts: 1, backoffMs: 0 },
  "transient": { attempts: 5, backoffMs: 300 },
  // Bun drops a short body that is cut before the first read, so progress can go unseen.
  "cut": { attempts: 12, backoffMs: 2 },
  "rate-limited": { attempts: 6, backoffMs: 500 },
  "expired-link": { attempts: 2, backoffMs: 0 },
  "unreachable": { attempts: 2, backoffMs: 300, deadHost: true },
  "stalled": { attempts: 2, backoffMs: 0, deadHost: true },
  "silent": { attempts: 1, backoffMs: 0, deadHost: true },
};

export interface Source {
  url: URL;
}

/** One source's go at the job. */
export interface Turn {
  network: Network;
  /** Call on any progress, so that processes waiting for this one keep waiting. */
  beat(): void;
  /**
   * Reports a failure in the middle of a transfer. Resolves when the transfer should go on from
   * where it is, and rejects if another source should take over.
   */
  recover(failure: SourceError, madeProgress: boolean): Promise<void>;
}

/** Every source failed. */
export class SourcesFailedError extends ContaError {
  override name = "SourcesFailedError";
  constructor(readonly attempts: readonly SourceError[]) {
    super(indented(attempts.map((attempt) => attempt.message)));
  }
}

/**
 * Gives the sources turns, in order, until one succeeds. One that may do better later is retried
 * with backoff, but only once no other is ready. Anything but a `SourceError` ends it at once.
 */
export async function tryInTurn<S extends Source, T>(
  network: Network,
  sources: readonly S[],
  attempt: (source: S, turn: Turn) => Promise<T>,
  beat: () => void = () => {},
): Promise<T> {
  const queue = new Queue(network, sources, beat);
  for (let next = queue.best(); next; next = queue.best()) {
    const entry = next;
    if (await queue.waitFor(entry)) continue;
    beat();
    entry.turns++;
    try {
      const result = await attempt(entry.source, {
        network,
        beat,
        async recover(failure, madeProgress) {
          if (madeProgress) return queue.noteProgress(entry, failure);
          queue.noteFailure(entry, failure);
          if (!queue.shouldStayWith(entry)) throw failure;
          await queue.waitFor(entry);
        },
      });
      network.host(entry.source.url).failuresInARow = 0;
      return result;
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      if (!queue.attempts.includes(error)) queue.noteFailure(entry, error);
    }
  }
  throw new SourcesFailedError(queue.attempts);
}

interface Entry<S> {
  source: S;
  turns: number;
  /** Since the last progress. */
  failures: FailureKind[];
  notBefore: number;
}

/** The sources still worth trying, and when. */
class Queue<S extends Source> {
  readonly attempts: SourceError[] = [];
  #entries: Entry<S>[];
  #waitedMs = 0;

  constructor(private readonly network: Network, sources: readonly S[], private beat: () => void) {
    this.#entries = sources.map((source) => ({ source, turns: 0, failures: [], notBefore: 0 }));
  }

  /** The one ready soonest. A dead host may cost a whole timeout, which counts against it. */
  best(among = this.#entries): Entry<S> | undefined {
    const now = Date.now();
    const cost = (entry: Entry<S>): number =>
      Math.max(now, this.#readyAt(entry)) +
      (this.network.host(entry.source.url).dead ? this.network.config.timeoutSeconds * 1000 : 0);
    return among.toSorted((a, b) => cost(a) - cost(b))[0];
  }

  /** Bytes already received are worth a wait, unless another host is ready sooner. */
  shouldStayWith(entry: Entry<S>): boolean {
    const { origin } = entry.source.url;
    const rivals = this.#entries.filter((other) =>
      other === entry || other.source.url.origin !== origin
    );
    return this.best(rivals) === entry;
  }

  /** Whether it had to wait, during which the best choice may have changed. */
  async waitFor(entry: Entry<S>): Promise<boolean> {
    const until = this.#readyAt(entry);
    const ms = until - Date.now();
    if (ms <= 0) return false;
    const { url } = entry.source;
    const host = this.network.host(url);
    if (until > host.announcedUntil + 500 && (ms >= 1000 || until === host.quietUntil)) {
      host.announcedUntil = until;
      const why = until === host.quietUntil ? "limits the rate of requests" : "is failing";
      this.network.reporter.note(`${url.host} ${why}: waiting ${formatDuration(ms)} to try again`);
    }
    this.#waitedMs += ms;
    while (Date.now() < until) {
      this.beat();
      await sleep(Math.min(until - Date.now(), 200));
    }
    return true;
  }

  noteProgress(entry: Entry<S>, failure: SourceError): void {
    this.network.reporter.detail(`${failure.message}; going on`);
    entry.failures = [];
    this.network.host(entry.source.url).failuresInARow = 0;
  }

  noteFailure(entry: Entry<S>, failure: SourceError): void {
    const { attempts, backoffMs, deadHost } = POLICY[failure.kind];
    const host = this.network.host(entry.source.url);
    entry.failures.push(failure.kind);
    const alike = entry.failures.filter((kind) => kind === failure.kind).length;
    const backoff = backoffMs * 2 ** (alike - 1) * (0.5 + Math.random() / 2);
    this.attempts.push(failure);
    this.network.reporter.detail(failure.message);
    if (failure.kind === "transient" || failure.kind === "cut") host.failuresInARow++;
    host.dead ||= deadHost || host.failuresInARow >= FAILURES_OF_A_DEAD_HOST;
    entry.notBefore = Date.now() + backoff;

    let hopeless = alike >= attempts || entry.turns >= MOST_TURNS;
    if (failure.kind === "rate-limited") {
      // The jitter keeps the runners behind one address from all coming back at once.
      const wait = Math.max(backoff, (failure.retryAfterMs ?? 0) + Math.random() * 250);
      if (wait > LONGEST_WAIT_MS || this.#waitedMs + wait > WAIT_BUDGET_MS) {
        failure.message += `; the host asks for a wait of ${
          formatDuration(wait)
        }, which is too long`;
        hopeless = true;
      } else if (!hopeless) {
        host.quietUntil = Math.max(host.quietUntil, Date.now() + wait);
      }
    }
    if (hopeless) this.#entries = this.#entries.filter((other) => other !== entry);
  }

  #readyAt(entry: Entry<S>): number {
    return Math.max(entry.notBefore, this.network.host(entry.source.url).quietUntil);
  }
}
