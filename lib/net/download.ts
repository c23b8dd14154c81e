import { DataError } from "../base/errors.ts";
import { formatSize } from "../base/text.ts";
import { type Bytes, collect } from "../streams/streams.ts";
import { gunzip } from "../streams/zlib.ts";
import { recogniseImpostor, statusFailure } from "./diagnosis.ts";
import { contentEncoding, contentLength, contentRange, rangeHeader, type Span } from "./headers.ts";
import { discard } from "./redirects.ts";
import { Restart, Transfer } from "./transfer.ts";
import { type Reply, SourceError } from "./transport.ts";
import type { Turn } from "./turns.ts";

/** How often a transfer may start again without getting further than before. */
const FRUITLESS_RESTARTS = 4;

export interface Wanted {
  /** A hash will judge the result, so a cut transfer may be resumed without a validator. */
  pinned?: boolean;
  /** The size that an index gives the file. A longer body is cut off. */
  size?: number;
  /** The most that is accepted, where no size is known. */
  limit?: number;
  /** Only these bytes. They are cut out here if the host sends the whole file. */
  span?: Span;
  /** The file is gzip itself, so a `Content-Encoding: gzip` is more likely a wrong label. */
  isGzip?: boolean;
  /** Validators and the like. With them, a 304 reaches `consume` as an empty body. */
  headers?: Record<string, string>;
  /** Shown as progress while the transfer runs. */
  label?: string;
}

/** May run again after a restart, so it must begin afresh. A `DataError` blames the source. */
export type Consume<T> = (body: Bytes, reply: Reply) => Promise<T>;

/** Streams the file at `url` into `consume`, whatever the connection and the host do on the way. */
export async function download<T>(
  turn: Turn,
  url: URL,
  wanted: Wanted,
  consume: Consume<T>,
): Promise<T> {
  let { span } = wanted;
  let next: Reply | undefined;
  let furthest = 0;
  let fruitlessRestarts = 0;
  /** Set once the first reading of a `Content-Encoding` has failed. */
  let firstFailure: SourceError | undefined;
  while (true) {
    const asked = performance.now();
    const reply = next ?? await request(turn, url, span, wanted.headers);
    next = undefined;
    const encoded = contentEncoding(reply) !== undefined && reply.status !== 304;
    if (reply.status === 206 && (encoded || contentRange(reply)?.start !== span?.start)) {
      // Such a part cannot be placed in the file, so the whole file is asked for instead.
      reply[Symbol.dispose]();
      if (!span) throw new SourceError(url, "permanent", "sent a part instead of the file", reply);
      span = undefined;
      continue;
    }
    const decode = encoded && labelSeemsTrue(reply, wanted) === !firstFailure;
    using transfer = new Transfer(turn, url, reply, {
      pinned: wanted.pinned ?? false,
      size: wanted.size,
      end: encoded ? undefined : wanted.span?.end,
      latencyMs: performance.now() - asked,
    });
    try {
      return await consume(bodyOf(transfer, reply, wanted, decode, turn), reply);
    } catch (error) {
      transfer[Symbol.dispose]();
      if (error instanceof Restart) {
        next = error.reply;
        if (transfer.position <= furthest && ++fruitlessRestarts > FRUITLESS_RESTARTS) {
          next?.[Symbol.dispose]();
          const reason = "the connection is cut each time, and the host does not resume";
          throw new SourceError(url, "permanent", reason, reply);
        }
        furthest = Math.max(furthest, transfer.position);
      } else if (error instanceof DataError) {
        const reason = recogniseImpostor(transfer.head) ?? error.message;
        const { status } = reply;
        const failure = new SourceError(url, "permanent", reason, { status, cause: error });
        // Only a hash can tell whether the other reading of the label is the right one.
        if (!encoded || !wanted.pinned || firstFailure) throw firstFailure ?? failure;
        firstFailure = failure;
      } else {
        throw error;
      }
    }
  }
}

/** A file that fits in memory. */
export function downloadBytes(turn: Turn, url: URL, wanted: Wanted): Promise<Buffer<ArrayBuffer>> {
  return download(turn, url, wanted, collect);
}

async function request(
  turn: Turn,
  url: URL,
  span: Span | undefined,
  extra: Record<string, string> = {},
): Promise<Reply> {
  const headers = { ...extra, ...(span && { range: rangeHeader(span) }) };
  const reply = await turn.network.send({ url, headers });
  const conditional = "if-none-match" in extra || "if-modified-since" in extra;
  if ([200, 203, 206].includes(reply.status) || (reply.status === 304 && conditional)) return reply;
  await discard(reply);
  throw statusFailure(url, reply);
}

/** Whether `Content-Encoding: gzip` is a layer added in transit, and not a word about the file. */
function labelSeemsTrue(reply: Reply, { size, isGzip }: Wanted): boolean {
  const length = contentLength(reply);
  return length === undefined || size === undefined ? !isGzip : length !== size;
}

function bodyOf(
  transfer: Transfer,
  reply: Reply,
  wanted: Wanted,
  decode: boolean,
  turn: Turn,
): Bytes {
  const limit = wanted.size ?? wanted.limit ?? Infinity;
  const tooLong = (): DataError =>
    new DataError(
      wanted.size === undefined
        ? `larger than the limit of ${formatSize(limit)}`
        : `runs past its advertised size of ${limit} bytes`,
    );
  // Gzip makes incompressible data a little longer.
  const wireLimit = decode ? limit + limit / 16 + 4096 : limit;
  const length = reply.status === 304 ? 0 : contentLength(reply);
  const whole = reply.status !== 206;

  async function* wire(): AsyncGenerator<Uint8Array> {
    if (decode && contentEncoding(reply) !== "gzip") {
      throw new DataError(`sent with Content-Encoding ${contentEncoding(reply)}, not asked for`);
    }
    using task = wanted.label === undefined
      ? undefined
      : turn.network.reporter.task(wanted.label, length ?? wanted.size);
    let received = 0;
    for await (const chunk of transfer.chunks()) {
      received += chunk.length;
      // Judged after the first chunk, which tells whether a login page came instead.
      if (Math.max(received, length ?? 0) > wireLimit) throw tooLong();
      task?.advance(chunk.length);
      yield chunk;
    }
  }

  async function* cut(source: Bytes): AsyncGenerator<Uint8Array> {
    const { start, end } = wanted.span ?? { start: 0, end: Infinity };
    let position = 0;
    for await (const chunk of source) {
      if (position + chunk.length > limit) throw tooLong();
      const part = chunk.subarray(Math.max(0, start - position), end - position);
      if (part.length > 0) yield part;
      position += chunk.length;
      if (position >= end) return;
    }
    if (wanted.span && position <= start) {
      throw new DataError("the range starts past the end of the file");
    }
  }

  if (decode) return cut(gunzip(wire()));
  return wanted.span && whole && reply.status !== 304 ? cut(wire()) : wire();
}
