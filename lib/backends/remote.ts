// What the stores on a network share. Each request goes through the same policies as a download.
import { download } from "../net/download.ts";
import type { Network } from "../net/network.ts";
import { type Channel, SourcesFailedError, trySources } from "../net/sources.ts";
import { discard, type Reply, type Request, SourceError } from "../net/transport.ts";
import type { Labels, Reader, Seen } from "./backend.ts";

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
  url: URL,
  consume: Reader<T>,
): Promise<T | undefined> {
  const wanted = { url, headers: { "cache-control": "no-cache" } };
  try {
    return await persist(
      network,
      url,
      (channel) => download(channel, wanted, (body, reply) => consume(body, strongEtag(reply))),
    );
  } catch (error) {
    if (!(error instanceof SourceError && isNotFound(error))) throw error;
  }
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
