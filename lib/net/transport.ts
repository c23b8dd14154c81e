import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { ContaError, ignore, UsageError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import type { RequestBody } from "../platform/runtime.ts";
import { type ByteStream, sink } from "../streams/bytes.ts";

export interface Request {
  url: URL;
  /** GET unless given. */
  method?: string;
  headers?: Record<string, string>;
  /** Further headers, for each URL that redirects lead to: a validator belongs to one resource. */
  conditions?: (url: URL) => Record<string, string>;
  body?: RequestBody;
  signal?: AbortSignal;
}

/** A response whose body is as it was on the wire. Dispose it, read or not. */
export interface Reply extends Disposable {
  status: number;
  headers: Headers;
  /** Who answered, after redirects. */
  url: URL;
  /** The host whose credential was sent on the way, if any. */
  realm?: string;
  /** Fails with a `SourceError` if it breaks off. */
  body: ByteStream;
}

/** Fails with a `SourceError` where no answer came. Each policy is a function from one to another. */
export type Transport = (request: Request) => Promise<Reply>;

/** `reply` with another body. Cancelling that body, or disposing the result, calls `close`. */
export function withBody(
  reply: Reply,
  chunks: AsyncIterator<Uint8Array, void>,
  close: () => void = () => reply[Symbol.dispose](),
): Reply {
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const next = await chunks.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: close,
  }, { highWaterMark: 0 });
  return { ...reply, body, [Symbol.dispose]: close };
}

/** Reads a short unwanted body to its end, which keeps the connection open for the next request. */
export async function discard(reply: Reply): Promise<void> {
  using _reply = reply;
  if (Number(reply.headers.get("content-length") ?? Infinity) > 16 * 1024) return;
  await reply.body.pipeTo(sink()).catch(ignore(SourceError));
}

/** What a failure says about trying again; `retry.ts` holds the policy for each. */
export type FailureKind =
  | "permanent"
  | "transient"
  | "cut"
  | "unresumable"
  | "rate-limited"
  | "expired-link"
  | "unreachable"
  | "stalled"
  | "silent";

/** One attempt at one URL failed. The message is its line in a failure report. */
export class SourceError extends ContaError {
  override name = "SourceError";
  readonly status?: number;
  /** How long the host asked to be left alone. */
  readonly retryAfterMs?: number;

  constructor(
    readonly url: URL,
    readonly kind: FailureKind,
    readonly reason: string,
    details: { status?: number; retryAfterMs?: number; cause?: unknown } = {},
  ) {
    const status = details.status && url.protocol !== "file:" ? `HTTP ${details.status}: ` : "";
    super(`${showUrl(url)}: ${status}${printable(reason)}`, { cause: details.cause });
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs;
  }
}

/** The same failure, told in other words or of another URL. */
export function restated(
  failure: SourceError,
  { url = failure.url, kind = failure.kind, reason = failure.reason },
): SourceError {
  return new SourceError(url, kind, reason, failure);
}

/** A URL fit for a message. Any part of a query may be a signature, so none is shown. */
export function showUrl(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}${url.search && "?…"}`;
}

/** A URL, or a local path, as the user gave it in `setting`. */
export function parseLocation(text: string, setting: string): URL {
  if (!/^[a-z][a-z0-9+.-]*:\/\//i.test(text)) return pathToFileURL(resolve(text));
  const url = URL.parse(text);
  if (url && /^(https?|file):$/.test(url.protocol)) return url;
  // The text may hold a password, so it is not repeated.
  throw new UsageError(`${setting} has a URL that conta cannot use: give http, https or a path`);
}

/** `path` below `base`, keeping the query, which may be what grants access. */
export function urlBelow(base: URL, path: string): URL {
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/${path}`;
  return url;
}
