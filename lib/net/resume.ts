import { recogniseImpostor, statusFailure } from "./diagnosis.ts";
import {
  contentEncoding,
  contentRange,
  continuesAt,
  rangeHeader,
  rangeValidator,
  requestedSpan,
  startOf,
  totalOf,
} from "./headers.ts";
import {
  discard,
  type Reply,
  type Request,
  SourceError,
  type Transport,
  withBody,
} from "./transport.ts";

/** The bytes received so far cannot be continued, so the file must be asked for again. */
export class Restart extends Error {}

/**
 * Goes on with a `Range` request when a body breaks off, for as long as `inner` will make one.
 * `pinned` says that a hash will judge the result, so the pieces need no proof of being one version.
 * After a `Restart`, the caller must repeat its request.
 */
export function withResume(inner: Transport, pinned: boolean): Transport {
  /** The whole file, which came in answer to a `Range`. It answers the repeated request. */
  let fromZero: Reply | undefined;
  return async (request) => {
    const first = fromZero ?? await inner(request);
    fromZero = undefined;
    return resuming(request, first);
  };

  function resuming(request: Request, first: Reply): Reply {
    const validator = pinned ? undefined : rangeValidator(first);
    const isResumable = !contentEncoding(first) && (pinned || validator !== undefined);
    const end = requestedSpan(request)?.end ?? Infinity;
    let [current, position, total] = [first, startOf(first), totalOf(first)];
    /** For a request that has no answer yet. One that has may outlive this, in a restart. */
    let pending: AbortController | undefined;
    let isClosed = false;

    async function* chunks(): AsyncGenerator<Uint8Array> {
      while (true) {
        try {
          using reply = current;
          for await (const chunk of reply.body) {
            position += chunk.length;
            yield chunk;
          }
          return;
        } catch (error) {
          if (!(error instanceof SourceError) || isClosed) throw error;
          if (error.kind === "permanent") throw error;
        }
        if (position >= Math.min(end, total ?? Infinity)) return;
        if (!isResumable) throw new Restart();
        current = await rest();
      }
    }

    /** Always from the original URL: a signed redirect may have expired, or be tied to a range. */
    async function rest(): Promise<Reply> {
      const { url } = request;
      const range = rangeHeader({ start: position, end });
      pending = new AbortController();
      // The query is left out, since a signature there is new each time.
      const isSameFile = (other: URL): boolean =>
        other.origin === first.url.origin && other.pathname === first.url.pathname;
      const conditions = (other: URL): Record<string, string> =>
        validator && isSameFile(other) ? { "if-range": validator } : {};
      const reply = await inner({ url, headers: { range }, conditions, signal: pending.signal });
      pending = undefined;
      // Some hosts ignore If-Range, so the answer's own validator is compared too.
      const isSameVersion = !validator ||
        (isSameFile(reply.url) && rangeValidator(reply) === validator);
      if (isSameVersion && continuesAt(reply, position, total)) {
        total ??= totalOf(reply);
        return reply;
      }
      if (reply.status === 200) fromZero = reply;
      else await discard(reply);
      if ([200, 206, 416].includes(reply.status)) throw new Restart();
      throw statusFailure(url, reply);
    }

    return withBody(first, chunks(), () => {
      isClosed = true;
      pending?.abort();
      current[Symbol.dispose]();
    });
  }
}

/**
 * Makes a body that ends too soon fail as a cut one does, so that it is resumed. `size` is what an
 * index gives the file. `beat` is called for each chunk.
 */
export function withLengthCheck(
  inner: Transport,
  size: number | undefined,
  beat: () => void,
): Transport {
  async function* checked(request: Request, reply: Reply): AsyncGenerator<Uint8Array> {
    let position = startOf(reply);
    let isImpostor: boolean | undefined;
    for await (const chunk of reply.body) {
      isImpostor ??= recogniseImpostor(chunk, reply.url) !== undefined;
      position += chunk.length;
      beat();
      yield chunk;
    }
    if (position >= expectedEnd(request, reply, isImpostor ? undefined : size)) return;
    throw new SourceError(request.url, "transient", `ended after ${position} bytes`, reply);
  }
  return async (request) => {
    const reply = await inner(request);
    const hasContent = reply.status === 200 || reply.status === 206;
    return hasContent ? withBody(reply, checked(request, reply)) : reply;
  };
}

function expectedEnd(request: Request, reply: Reply, size: number | undefined): number {
  const total = totalOf(reply);
  if (total !== undefined) return Math.min(total, requestedSpan(request)?.end ?? total);
  if (reply.status === 206) return contentRange(reply)?.end ?? 0;
  // A body with no length and no chunking ends when the connection does, cut or not.
  return reply.headers.has("transfer-encoding") || contentEncoding(reply) ? 0 : size ?? 0;
}
