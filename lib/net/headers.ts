import type { Reply, Request } from "./transport.ts";

/** Bytes `start` up to but not including `end`, which may be `Infinity`. */
export interface Span {
  start: number;
  end: number;
}

export function rangeHeader({ start, end }: Span): string {
  return `bytes=${start}-${end === Infinity ? "" : end - 1}`;
}

/** The span that a request asks for, if it has a `Range`. */
export function requestedSpan({ headers }: Request): Span | undefined {
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(headers?.range ?? "") ?? [];
  return first ? { start: Number(first), end: last ? Number(last) + 1 : Infinity } : undefined;
}

/** The offset in the file of the body's first byte. */
export function startOf(reply: Reply): number {
  return reply.status === 206 ? contentRange(reply)?.start ?? 0 : 0;
}

/** The length of the whole file on the wire, if the host says. */
export function totalOf(reply: Reply): number | undefined {
  return reply.status === 206 ? contentRange(reply)?.total : contentLength(reply);
}

/** What a 206 holds, and the size of the whole file if the host says. */
export function contentRange({ headers }: Reply): (Span & { total?: number }) | undefined {
  const parts = /^bytes (\d+)-(\d+)\/(\d+|\*)$/i.exec(headers.get("content-range") ?? "");
  if (!parts || Number(parts[2]) < Number(parts[1])) return undefined;
  const total = parts[3] === "*" ? undefined : Number(parts[3]);
  return { start: Number(parts[1]), end: Number(parts[2]) + 1, total };
}

export function contentLength({ headers }: Pick<Reply, "headers">): number | undefined {
  const length = headers.get("content-length") ?? "";
  return /^\d+$/.test(length) ? Number(length) : undefined;
}

export function contentEncoding({ headers }: Reply): string | undefined {
  const names = (headers.get("content-encoding") ?? "").toLowerCase().split(",").map((name) =>
    name.trim()
  );
  // Some S3 servers store "aws-chunked", which only says how the upload was framed.
  const real = names.filter((name) => !["", "identity", "aws-chunked"].includes(name));
  return real.join(", ").replace(/^x-/, "") || undefined;
}

/** The `If-Range` value that ties a later request to this version of the file, if there is one. */
export function rangeValidator({ headers }: Reply): string | undefined {
  const etag = headers.get("etag");
  if (etag !== null) return etag.startsWith("W/") ? undefined : etag;
  // A date is only strong once its second is over (RFC 9110, 8.8.2.2).
  const modified = headers.get("last-modified") ?? undefined;
  return modified === headers.get("date") ? undefined : modified;
}

/** Whether `reply` holds plain bytes from exactly `start`, of a file of `total` bytes. */
export function continuesAt(reply: Reply, start: number, total: number | undefined): boolean {
  const range = contentRange(reply);
  return reply.status === 206 && !contentEncoding(reply) && range?.start === start &&
    (total === undefined || (range.total ?? total) === total);
}
