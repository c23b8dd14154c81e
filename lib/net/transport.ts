import { ContaError, ignore } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import type { RequestBody } from "../platform/runtime.ts";
import { type ByteStream, sink, streamOf } from "../streams/bytes.ts";
import { showUrl } from "./location.ts";

export interface Request {
  url: URL;
  /** GET unless given. */
  method?: string;
  headers?: Record<string, string>;
  /** Further headers, for each URL that redirects lead to: a validator belongs to one resource. */
  conditions?: (url: URL) => Record<string, string>;
  body?: RequestBody;
  signal?: AbortSignal;
  /** The host may work for minutes before it answers. */
  isSlow?: boolean;
}

export function isRead({ method = "GET" }: Request): boolean {
  return method === "GET" || method === "HEAD";
}

/** A response whose body is as it was on the wire. Dispose it, read or not. */
export interface Reply extends Disposable {
  status: number;
  headers: Headers;
  /** Who answered, after redirects. */
  url: URL;
  /** The host whose credential was sent on the way, if any. */
  realm?: string;
  /** Says which credentials were used, or which to set, for when access is denied. */
  accessAdvice?: string;
  /** The host's own word on an error, fit for a message. */
  complaint?: string;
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
  return { ...reply, body: streamOf(() => chunks.next(), close), [Symbol.dispose]: close };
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

/** A store names the content, and what it has of it is wrong. */
export class DamagedCopyError extends SourceError {}

/** A host said yes to a write, and does not have the file as it was sent. */
export class NotServedError extends SourceError {
  constructor(url: URL, how = "does not serve it as it was sent") {
    super(url, "permanent", `the host took the file, but ${how}`);
  }
}

/** The same failure, told in other words or of another URL. */
export function restated(
  failure: SourceError,
  { url = failure.url, kind = failure.kind, reason = failure.reason },
): SourceError {
  return new SourceError(url, kind, reason, failure);
}
