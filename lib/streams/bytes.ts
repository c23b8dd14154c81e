import { DataError } from "../base/errors.ts";
import { formatSize } from "../base/text.ts";

/** How bytes move in conta. A chunk belongs to whoever received it, and its sender lets go of it. */
export type ByteStream = ReadableStream<Uint8Array>;

/** What `pipeThrough` takes. */
export interface Filter {
  writable: WritableStream<Uint8Array>;
  readable: ByteStream;
}

/** A filter from a generator, for a step that gives many chunks for one and must not run ahead. */
export function filterWith(step: (source: ByteStream) => AsyncIterable<Uint8Array>): Filter {
  const { writable, readable } = new TransformStream<Uint8Array, Uint8Array>();
  return { writable, readable: ReadableStream.from(step(readable)) };
}

/** Shows each chunk to `look` on its way through, and calls `atEnd` after the last. */
export function observe(look: (chunk: Uint8Array) => void, atEnd?: () => void): Filter {
  return new TransformStream({
    transform(chunk, controller) {
      look(chunk);
      controller.enqueue(chunk);
    },
    flush: atEnd,
  });
}

/** A stream of what `next` gives, which is called only when a chunk is wanted. */
export function streamOf(
  next: () => Promise<{ value?: Uint8Array | void }>,
  cancel?: (reason: unknown) => void | Promise<void>,
): ByteStream {
  return new ReadableStream({
    async pull(controller) {
      const { value } = await next();
      if (value) controller.enqueue(value);
      else controller.close();
    },
    cancel,
  }, { highWaterMark: 0 });
}

/** Like `pipeThrough(observe(look))`, at a third of the cost of setting it up, which small files feel. */
export function watched(source: ByteStream, look: (chunk: Uint8Array) => void): ByteStream {
  const reader = source.getReader();
  return streamOf(async () => {
    const next = await reader.read();
    if (next.value) look(next.value);
    return next;
  }, (reason) => reader.cancel(reason));
}

/** Lends `bytes` to a stream. Its chunks are views, which `free` leaves alone. */
export function slicesOf(bytes: Uint8Array): ByteStream {
  const STEP = 256 * 1024;
  if (bytes.length <= STEP) {
    return ReadableStream.from(bytes.length > 0 ? [new Uint8Array(bytes)] : []);
  }
  function* slices(): Generator<Uint8Array> {
    for (let at = 0; at < bytes.length; at += STEP) yield bytes.subarray(at, at + STEP);
  }
  return ReadableStream.from(slices());
}

/** The end of a pipeline. Each chunk is freed once `write` has returned. */
export function sink(write: (chunk: Uint8Array) => void = () => {}): WritableStream<Uint8Array> {
  return new WritableStream({
    write(chunk) {
      write(chunk);
      free(chunk);
    },
  });
}

export async function collect(
  source: AsyncIterable<Uint8Array>,
  limit = Infinity,
): Promise<Buffer<ArrayBuffer>> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of source) {
    size += chunk.length;
    if (size > limit) throw new DataError(`larger than the limit of ${formatSize(limit)}`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * Shows a copy of the bytes to `check`, and holds the last chunk back until that has passed. So no
 * receiver ever has the whole of something wrong.
 */
export function checkedBy(check: (copy: ByteStream) => Promise<unknown>): Filter {
  return filterWith(async function* (source) {
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
    const writer = writable.getWriter();
    const verdict = check(readable);
    // It is awaited below, unless the receiver goes away first.
    verdict.catch(() => {});
    try {
      let held: Uint8Array | undefined;
      for await (const chunk of source) {
        // A check that fails cancels its stream, and its own error is the one to report.
        await writer.write(new Uint8Array(chunk)).catch(() => verdict);
        if (held) yield held;
        held = chunk;
      }
      await writer.close().catch(() => verdict);
      await verdict;
      if (held) yield held;
    } finally {
      writer.abort().catch(() => {});
    }
  });
}

/** The memory of a chunk that shares it with no other. */
export function ownBuffer({ buffer, byteLength }: Uint8Array): ArrayBuffer | undefined {
  const isWhole = byteLength > 0 && buffer.byteLength === byteLength;
  return isWhole && buffer instanceof ArrayBuffer ? buffer : undefined;
}

/** For a chunk's last owner. Left to the collector, spent chunks pile up past the memory limit. */
export function free(chunk: Uint8Array): void {
  ownBuffer(chunk)?.transfer(0);
}
