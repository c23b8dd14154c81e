// Which of several sources to ask next.
import { ContaError } from "../base/errors.ts";
import { indented } from "../base/text.ts";
import type { Network } from "./network.ts";
import { Backoff, type RetryContext, withRetry } from "./retry.ts";
import { SourceError, type Transport } from "./transport.ts";

/** What one source is asked through. */
export interface Channel {
  network: Network;
  /** Puts this source's retries around `inner`, which is by default the network's transport. */
  retrying(inner?: Transport): Transport;
  /** Call on any progress, so that processes waiting for this one keep waiting. */
  beat(): void;
}

/** Every source failed. */
export class SourcesFailedError extends ContaError {
  override name = "SourcesFailedError";
  constructor(readonly attempts: readonly SourceError[]) {
    super(indented(attempts.map((attempt) => attempt.message)));
  }
}

/**
 * Tries the sources in order until one succeeds. One that may do better later is waited for only
 * when no other is ready. Anything but a `SourceError` ends it at once.
 */
export async function trySources<S extends { url: URL }, T>(
  network: Network,
  sources: readonly S[],
  attempt: (source: S, channel: Channel) => Promise<T>,
  beat: () => void = () => {},
): Promise<T> {
  const failures: SourceError[] = [];
  let left = sources.map((source) => ({
    source,
    backoff: new Backoff(source.url, network, failures),
  }));
  while (left.length > 0) {
    const current = soonest(left, network);
    const { source, backoff } = current;
    // Bytes already received are worth a wait, unless another host is ready sooner.
    const isRival = (other: typeof current): boolean =>
      other === current || backoff.furthest === 0 || other.backoff.host !== backoff.host;
    const hasBetterSource = (): boolean => soonest(left.filter(isRival), network) !== current;
    const retrying = (inner = network.transport): Transport =>
      withRetry(inner, backoff, { hasBetterSource, beat });
    beat();
    try {
      const result = await attempt(source, { network, retrying, beat });
      backoff.host.failuresInARow = 0;
      return result;
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      const isFinal = error !== backoff.pending;
      if (isFinal) backoff.noteFailure(error);
      if (isFinal || backoff.isSpent) left = left.filter((other) => other !== current);
    }
  }
  throw new SourcesFailedError(failures);
}

/** A dead host may cost a whole timeout, which counts against it. Ties keep their order. */
function soonest<C extends { backoff: Backoff }>(among: readonly C[], network: RetryContext): C {
  const now = network.clock.now();
  const cost = ({ backoff }: C): number =>
    Math.max(now, backoff.readyAt) + (backoff.host.dead ? network.timeoutSeconds * 1000 : 0);
  return among.toSorted((a, b) => cost(a) - cost(b))[0];
}
