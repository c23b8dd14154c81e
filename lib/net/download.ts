import { DataError } from "../base/errors.ts";
import { formatSize } from "../base/text.ts";
import { type ByteStream, watched } from "../streams/bytes.ts";
import { type Codec, GZIP } from "../streams/codecs.ts";
import { ExplainedError, recogniseImpostor, statusFailure } from "./diagnosis.ts";
import {
  contentEncoding,
  contentLength,
  continuesAt,
  rangeHeader,
  type Span,
  startOf,
} from "./headers.ts";
import { withRanges } from "./ranges.ts";
import { Restart, withLengthCheck, withResume } from "./resume.ts";
import type { Channel } from "./sources.ts";
import { discard, type Reply, type Request, SourceError, type Transport } from "./transport.ts";

/** A file to download, and what is known of it. */
export interface Wanted {
  url: URL;
  /** A hash will judge the result, so it may be pieced together without a validator. */
  pinned?: boolean;
  /** The size that an index gives the file. A longer body is cut off. */
  size?: number;
  /** The most that is accepted, where no size is known. */
  limit?: number;
  /** Only these bytes. They are cut out here if the host sends the whole file. */
  span?: Span;
  /** The form that the file is stored in. A `Content-Encoding` that names it is likely a mistake. */
  codec?: Codec;
  headers?: Record<string, string>;
  /** The validators for a URL, if it may have any. Its 304 then reaches `consume` as an empty body. */
  conditions?: Request["conditions"];
  /** Shown as progress while the transfer runs. */
  label?: string;
}

/** May run again after a restart, so it must begin afresh. A `DataError` blames the source. */
export type Consume<T> = (body: ByteStream, reply: Reply) => Promise<T>;

/** The policies that a download goes through, innermost first. */
function transportFor({ network, retrying, beat }: Channel, wanted: Wanted): Transport {
  const { url, pinned = false, span, size } = wanted;
  const { scratch } = network;
  // A local file is never cut, and never worth a second try.
  if (url.protocol === "file:") return network.transport;
  let transport = withLengthCheck(network.transport, size, beat);
  if (scratch && pinned && !span) {
    transport = withRanges(transport, { ...network, scratch, size });
  }
  return withResume(retrying(transport), pinned);
}

/** Streams a file into `consume`, whatever the connection and the host do on the way. */
export async function download<T>(
  channel: Channel,
  wanted: Wanted,
  consume: Consume<T>,
): Promise<T> {
  const transport = transportFor(channel, wanted);
  /** Set once the first reading of a `Content-Encoding` has failed. */
  let firstFailure: SourceError | undefined;
  while (true) {
    using reply = await request(transport, wanted);
    const isEncoded = contentEncoding(reply) !== undefined && reply.status !== 304;
    const decode = isEncoded && labelSeemsTrue(reply, wanted) === !firstFailure;
    using task = wanted.label === undefined
      ? undefined
      : channel.network.reporter.task(wanted.label, contentLength(reply) ?? wanted.size);
    let impostor: string | undefined;
    let received = 0;
    const body = bodyOf(reply, wanted, decode, (chunk) => {
      if (received === 0) impostor = recogniseImpostor(chunk, reply.url);
      received += chunk.length;
      task?.advance(chunk.length);
      channel.beat();
    });
    try {
      return await consume(body, reply);
    } catch (error) {
      if (error instanceof Restart) continue;
      if (!(error instanceof DataError)) throw error;
      const details = { status: reply.status, cause: error };
      const reason = error instanceof ExplainedError ? error.message : impostor ?? error.message;
      const failure = new SourceError(wanted.url, "permanent", reason, details);
      // Only a hash can tell whether the other reading of the label is the right one.
      if (!isEncoded || !wanted.pinned || firstFailure) throw firstFailure ?? failure;
      firstFailure = failure;
    }
  }
}

async function request(transport: Transport, wanted: Wanted): Promise<Reply> {
  const { url, span, headers, conditions } = wanted;
  const reply = await transport({
    url,
    conditions,
    headers: { ...headers, ...(span && { range: rangeHeader(span) }) },
  });
  if (reply.status === 206 && !(span && continuesAt(reply, span.start, undefined))) {
    // Such a part cannot be placed in the file, so the whole file is asked for instead.
    reply[Symbol.dispose]();
    if (!span) throw new SourceError(url, "permanent", "sent a part instead of the file", reply);
    return await request(transport, { ...wanted, span: undefined });
  }
  const isConditional = Object.keys(conditions?.(reply.url) ?? {}).length > 0;
  if ([200, 203, 206].includes(reply.status) || (reply.status === 304 && isConditional)) {
    return reply;
  }
  await discard(reply);
  throw statusFailure(url, reply);
}

/** Whether a `Content-Encoding` is a layer added in transit, and not a word about the file. */
function labelSeemsTrue(reply: Reply, { size, codec }: Wanted): boolean {
  const length = contentLength(reply);
  if (length === undefined || size === undefined) return codec?.name !== contentEncoding(reply);
  return length !== size;
}

/** The bytes wanted, within their limit. `look` is shown each chunk as it came off the wire. */
function bodyOf(
  reply: Reply,
  wanted: Wanted,
  decode: boolean,
  look: (chunk: Uint8Array) => void,
): ByteStream {
  if (reply.status === 304) return reply.body;
  const limit = wanted.size ?? wanted.limit ?? Infinity;
  const tooLong = (): DataError =>
    new DataError(
      wanted.size === undefined
        ? `larger than the limit of ${formatSize(limit)}`
        : `runs past its advertised size of ${limit} bytes`,
    );

  // Gzip makes incompressible data a little longer.
  const wireLimit = decode ? limit + limit / 16 + 4096 : limit;
  const [length = 0, encoding] = [contentLength(reply), contentEncoding(reply)];
  let received = 0;
  const wire = watched(reply.body, (chunk) => {
    if (decode && encoding !== GZIP.name) {
      throw new DataError(`sent with Content-Encoding ${encoding}, not asked for`);
    }
    // Judged after a look at the first chunk, which tells whether a login page came instead.
    look(chunk);
    received += chunk.length;
    if (Math.max(received, length) > wireLimit) throw tooLong();
  });
  if (!decode && !wanted.span) return wire;

  async function* cut(source: ByteStream): AsyncGenerator<Uint8Array> {
    const { start, end } = wanted.span ?? { start: 0, end: Infinity };
    let position = startOf(reply);
    for await (const chunk of source) {
      const part = chunk.subarray(Math.max(0, start - position), Math.max(0, end - position));
      position += chunk.length;
      if (position > limit) throw tooLong();
      if (part.length > 0) yield part;
      // A part is read to its end, which keeps its connection open for the next request.
      if (position > end || (position === end && reply.status !== 206)) return;
    }
    if (wanted.span && position <= start) {
      throw new DataError("the range starts past the end of the file");
    }
  }
  return ReadableStream.from(cut(decode ? wire.pipeThrough(GZIP.decoder()) : wire));
}
