import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { ContaError, UsageError } from "../base/errors.ts";
import { printable } from "../base/text.ts";

export interface Request {
  url: URL;
  method?: "GET" | "HEAD";
  headers?: Record<string, string>;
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
  /** The next chunk of the body, or undefined at its end. It is lent until the next call. */
  read(): Promise<Uint8Array | undefined>;
}

/** Fails with a `SourceError` where no answer came. */
export type Transport = (request: Request) => Promise<Reply>;

/** What a failure says about trying again; `turns.ts` holds the policy for each. */
export type FailureKind =
  | "permanent"
  | "transient"
  | "cut"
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
    url: URL,
    readonly kind: FailureKind,
    readonly reason: string,
    details: { status?: number; retryAfterMs?: number; cause?: unknown } = {},
  ) {
    const status = details.status && url.protocol !== "file:" ? `HTTP ${details.status}: ` : "";
    super(`${showUrl(url)}: ${status}${printable(reason)}`, { cause: details.cause });
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs;
  }

  /** The same failure, as part of the attempt at `url`: redirects are not the user's concern. */
  at(url: URL, status = this.status): SourceError {
    const { retryAfterMs, cause } = this;
    return new SourceError(url, this.kind, this.reason, { status, retryAfterMs, cause });
  }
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
