// Turns a file or folder into the bytes of its object, ready for a store.
import type { Task } from "../../base/reporter.ts";
import { StagedFile } from "../../disk/staging.ts";
import type { Destination } from "../../disk/write.ts";
import { IMMUTABLE, type Upload } from "../../backends/backend.ts";
import { type ByteStream, checkedBy, collect, free } from "../../streams/bytes.ts";
import { zstd } from "../../streams/zstd.ts";
import { decodeObject } from "./decode.ts";
import { type Envelope, formatEnvelope } from "./envelope.ts";

export const OBJECT_TYPE = "application/vnd.bobr.repository-object+cbor";

/** What goes into an object. */
export interface Payload {
  kind: "file" | "directory";
  executable: boolean;
  /** The bytes in its files. */
  size: number;
  /** A file's bytes, or a folder's tar. Each call starts afresh. */
  stream(task?: Task): AsyncIterable<Uint8Array>;
}

/** Up to this size an object is put together in memory. */
const IN_MEMORY_BYTES = 1024 * 1024;
const SAMPLE_BYTES = 32 * 1024 * 1024;

/** The object is read back, and a `DataError` says that it does not have `hash`. */
export async function encodeObject(
  payload: Payload,
  hash: string,
  scratch: () => Destination,
  { task, isHurried = false }: { task?: Task; isHurried?: boolean } = {},
): Promise<Upload & Disposable> {
  using scope = new DisposableStack();
  let decodedSize = 0;
  async function* counting(): AsyncGenerator<Uint8Array> {
    for await (const chunk of payload.stream(task)) {
      decodedSize += chunk.length;
      yield chunk;
    }
  }
  // The envelope comes first and states the payload's length, so that has to be found out.
  const compressed = zstd(counting(), payload.size, isHurried ? "fast zstd" : "zstd");
  const isSmall = payload.kind === "file" && payload.size <= IN_MEMORY_BYTES;
  // What starts like noise, such as video, is sent as it is.
  const isHopeless = (size: number): boolean =>
    isHurried && payload.kind === "file" && size > SAMPLE_BYTES && size > 0.95 * decodedSize;
  const frame = isSmall
    ? await inMemory(compressed)
    : await inScratch(compressed, scratch(), scope, isHopeless);
  if (!frame) decodedSize = payload.size;

  const { kind, executable } = payload;
  const saves = frame !== undefined && frame.size < decodedSize;
  const payloadSize = saves ? frame.size : decodedSize;
  const compression = saves ? "zstd" : "identity";
  const envelope = formatEnvelope({ kind, executable, compression, decodedSize, payloadSize });
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield new Uint8Array(envelope);
    yield* (saves ? frame : payload).stream();
  }
  const check = (bytes: AsyncIterable<Uint8Array>): Promise<Envelope> => decodeObject(bytes, hash);
  const bytes = isSmall ? await collect(chunks()) : undefined;
  await check(bytes ? once(bytes) : chunks());
  const read = (): ByteStream => ReadableStream.from(chunks());
  const held = scope.move();
  return {
    size: envelope.length + payloadSize,
    contentType: OBJECT_TYPE,
    cacheControl: IMMUTABLE,
    bytes,
    // A frame is conta's own file, but the payload is read again for each attempt and may change.
    stream: saves ? read : () => read().pipeThrough(checkedBy(check)),
    [Symbol.dispose]: () => held.dispose(),
  };
}

interface Frame {
  size: number;
  stream(): AsyncIterable<Uint8Array>;
}

async function* once(bytes: Uint8Array): AsyncGenerator<Uint8Array> {
  yield new Uint8Array(bytes);
}

async function inMemory(source: AsyncIterable<Uint8Array>): Promise<Frame> {
  const bytes = await collect(source);
  return { size: bytes.length, stream: () => once(bytes) };
}

async function inScratch(
  source: AsyncIterable<Uint8Array>,
  destination: Destination,
  scope: DisposableStack,
  isHopeless: (size: number) => boolean,
): Promise<Frame | undefined> {
  using staged = await StagedFile.scratch(destination);
  for await (const chunk of source) {
    staged.write(chunk);
    free(chunk);
    if (isHopeless(staged.size)) return undefined;
  }
  const file = scope.use(staged.open());
  return { size: staged.size, stream: () => file.stream() };
}
