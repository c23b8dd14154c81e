// What the stores on a network share. Each request goes through the same policies as a download.
import { statusFailure } from "../net/diagnosis.ts";
import { download } from "../net/download.ts";
import { contentEncoding, type Span, totalOf } from "../net/headers.ts";
import { urlBelow } from "../net/location.ts";
import type { Network } from "../net/network.ts";
import { type Channel, SourcesFailedError, trySources } from "../net/sources.ts";
import {
  discard,
  type Reply,
  type Request,
  SourceError,
  type Transport,
} from "../net/transport.ts";
import { type ByteStream, collect } from "../streams/bytes.ts";
import type { Backend, Labels, Reader, Seen, Stat } from "./backend.ts";

const ANSWER_LIMIT = 64 * 1024 * 1024;

/** Runs `work` against one URL, and fails with the last `SourceError` once its attempts are spent. */
export async function persist<T>(
  network: Network,
  url: URL,
  work: (channel: Channel) => Promise<T>,
): Promise<T> {
  try {
    return await trySources(network, [{ url }], (_source, channel) => work(channel));
  } catch (error) {
    throw error instanceof SourcesFailedError ? error.attempts.at(-1) : error;
  }
}

/** A request whose answer has no body that matters. The reply is already disposed. */
export function exchange(network: Network, request: Request): Promise<Reply> {
  return persist(network, request.url, async (channel) => {
    const reply = await channel.retrying()(request);
    await discard(reply);
    return reply;
  });
}

export function isSuccess({ status }: Reply): boolean {
  return status >= 200 && status < 300;
}

export function isNotFound({ status }: { status?: number }): boolean {
  return status === 404 || status === 410;
}

export async function readRemote<T>(
  network: Network,
  backend: Backend,
  name: string,
  consume: Reader<T>,
  span?: Span,
): Promise<T | undefined> {
  const url = urlBelow(backend.url, name);
  const wanted = span
    ? { url, span, pinned: true }
    : { url, headers: { "cache-control": "no-cache" } };
  function receive(body: ByteStream, reply: Reply): Promise<T> {
    if (span && span.start > 0 && reply.status !== 206) backend.ignoresRanges = true;
    return consume(body, strongEtag(reply));
  }
  try {
    return await persist(network, url, (channel) => download(channel, wanted, receive));
  } catch (error) {
    if (!(error instanceof SourceError && isNotFound(error))) throw error;
  }
}

/** The text of an answer that has the status `expected`. It is read within the retries. */
export function readAnswer(
  network: Network,
  request: Request,
  expected: number,
  isWhole: (text: string) => boolean = () => true,
): Promise<{ status: number; text: string }> {
  let text = "";
  const attempt: Transport = async (request) => {
    using reply = await network.transport(request);
    text = reply.status === expected ? (await collect(reply.body, ANSWER_LIMIT)).toString() : "";
    if (reply.status === expected && !isWhole(text)) {
      throw new SourceError(request.url, "transient", "the answer is not whole", reply);
    }
    return { ...reply, body: ReadableStream.from<Uint8Array>([]) };
  };
  return persist(network, request.url, async (channel) => {
    const { status } = await channel.retrying(attempt)(request);
    return { status, text };
  });
}

export function statOf(reply: Reply): Stat {
  const version = reply.headers.get("etag") ?? reply.headers.get("last-modified") ?? undefined;
  return { size: contentEncoding(reply) ? undefined : totalOf(reply), version };
}

/** A weak one never satisfies `If-Match`. */
function strongEtag({ headers }: Reply): string | undefined {
  const etag = headers.get("etag");
  return etag && !etag.startsWith("W/") ? etag : undefined;
}

export function labelHeaders({ contentType, cacheControl }: Labels): Record<string, string> {
  return { "content-type": contentType, "cache-control": cacheControl };
}

/** The header under which a write succeeds only if the file is still as `seen`. */
export function conditionOn(seen: Seen | undefined): Record<string, string> {
  if (!seen) return { "if-none-match": "*" };
  return seen.etag ? { "if-match": seen.etag } : {};
}

export async function removeRemote(network: Network, url: URL): Promise<void> {
  const reply = await exchange(network, { url, method: "DELETE" });
  if (!isSuccess(reply) && !isNotFound(reply)) throw statusFailure(url, reply);
}
