import { DataError } from "../base/errors.ts";
import { isLfsPointer } from "../streams/digests.ts";
import { type FailureKind, type Reply, SourceError } from "./transport.ts";

/** What an unwanted status means, and whether to come back. */
export function statusFailure(url: URL, reply: Reply, now = Date.now()): SourceError {
  const { status, headers, accessAdvice, complaint } = reply;
  const retryAfterMs = requestedWaitMs(status, headers, now);
  const fail = (kind: FailureKind, reason: string, advice?: string): SourceError => {
    const code = headers.get("x-error-code")?.slice(0, 40);
    const text = reason + (complaint ? ` (${complaint})` : "") + (advice ? `; ${advice}` : "") +
      (code ? ` (${code})` : "");
    return new SourceError(url, kind, text, { status, retryAfterMs });
  };
  if (status === 423) return fail("transient", "locked by another writer");
  if (status === 429) return fail("rate-limited", "too many requests");
  // Waiting will not give a host a feature (501) or disk space (507).
  if (status === 408 || (status >= 500 && status !== 501 && status !== 507)) {
    return fail(
      retryAfterMs === undefined ? "transient" : "rate-limited",
      "the host is in trouble",
    );
  }
  if (status === 401 || status === 403) {
    const signedLink = status === 403 && reply.url.search !== url.search;
    return fail(
      signedLink ? "expired-link" : "permanent",
      "access denied, which some hosts also say of a missing file",
      accessAdvice,
    );
  }
  const reasons: Record<number, string> = {
    404: "not found",
    405: "the host does not allow this method here",
    413: "larger than the host accepts",
    507: "the host is out of space",
    407: "the proxy wants a login: put user:password@ in HTTP_PROXY and HTTPS_PROXY",
    410: "gone",
    416: "the range starts past the end of the file",
  };
  return fail("permanent", reasons[status] ?? "unexpected status");
}

/** From `Retry-After` (seconds or a date), else from Hugging Face's `RateLimit`. */
export function requestedWaitMs(status: number, headers: Headers, now: number): number | undefined {
  const retryAfter = headers.get("retry-after")?.trim() ?? "";
  if (/^\d+(\.\d+)?$/.test(retryAfter)) return Number(retryAfter) * 1000;
  const until = /[a-z]/i.test(retryAfter) ? Date.parse(retryAfter) : NaN;
  // Against the host's own clock, in case this one is off.
  if (until) return Math.max(0, until - (Date.parse(headers.get("date") ?? "") || now));
  if (status !== 429) return undefined;
  const policies = (headers.get("ratelimit") ?? "").split(",");
  const spent = policies.find((policy) => /\br=0\b/.test(policy)) ?? policies[0];
  const seconds = /\bt=(\d+)/.exec(spent)?.[1];
  return seconds === undefined ? undefined : Number(seconds) * 1000;
}

/** Its message says more than a guess from the body's first bytes could. */
export class ExplainedError extends DataError {}

export function startsLikeHtml(start: Uint8Array): boolean {
  const text = new TextDecoder().decode(start.subarray(0, 1024)).replace(
    /<!--.*?-->|<\?xml.*?>/gs,
    "",
  );
  return /^\s*<(!doctype html|html|head|body)\b/i.test(text);
}

/** Names the usual things that hosts send with a 200 in place of the file. */
export function recogniseImpostor(start: Uint8Array, from: URL): string | undefined {
  // Both are text, and start with "<", "v", a space or a BOM.
  if (!/[<v\s\xef]/.test(String.fromCharCode(start[0]))) return undefined;
  if (isLfsPointer(start)) {
    return "got a Git LFS pointer instead of the file; use a URL that serves LFS content";
  }
  if (startsLikeHtml(start)) {
    return `got an HTML page instead of the file, from ${from.host}; it may be a login or a captive portal`;
  }
}
