// Turns a file or folder into the bytes of its object, ready for a store.
import type { Task } from "../../base/reporter.ts";
import { StagedFile } from "../../disk/staging.ts";
import type { Destination } from "../../disk/write.ts";
import type { StreamedBody } from "../../platform/runtime.ts";
import { IMMUTABLE, type Upload } from "../../stores/store.ts";
import { type ByteStream, checkedBy, collect, observe } from "../../streams/bytes.ts";
import { ZSTD } from "../../streams/codecs.ts";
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
  stream(task?: Task): ByteStream;
}

/** Up to this size an object is put together in memory. */
const IN_MEMORY_BYTES = 1024 * 1024;

/** The object is read back, and a `DataError` says that it does not have `hash`. */
export async function encodeObject(
  payload: Payload,
  hash: string,
  scratch: () => Destination,
  task?: Task,
): Promise<Upload & Disposable> {
  using scope = new DisposableStack();
  let decodedSize = 0;
  // The envelope comes first and states the payload's length, so that has to be found out.
  const compressed = payload.stream(task).pipeThrough(
    observe((chunk) => decodedSize += chunk.length),
  )
    .pipeThrough(ZSTD.encoder(payload.size));
  const isSmall = payload.kind === "file" && payload.size <= IN_MEMORY_BYTES;
  const frame = isSmall
    ? await inMemory(compressed)
    : await inScratch(compressed, scratch(), scope);

  const { kind, executable } = payload;
  const saves = frame.size < decodedSize;
  const payloadSize = saves ? frame.size : decodedSize;
  const compression = saves ? "zstd" : "identity";
  const envelope = formatEnvelope({ kind, executable, compression, decodedSize, payloadSize });
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield new Uint8Array(envelope);
    yield* (saves ? frame : payload).stream();
  }
  const read = (): ByteStream => ReadableStream.from(chunks());
  const check = (bytes: ByteStream): Promise<Envelope> => decodeObject(bytes, hash);
  // A frame is conta's own file, but the payload is read again for each attempt and may change.
  await check(read());
  const held = scope.move();
  return {
    size: envelope.length + payloadSize,
    contentType: OBJECT_TYPE,
    cacheControl: IMMUTABLE,
    stream: saves ? read : () => read().pipeThrough(checkedBy(check)),
    [Symbol.dispose]: () => held.dispose(),
  };
}

async function inMemory(source: ByteStream): Promise<StreamedBody> {
  const bytes = await collect(source);
  return { size: bytes.length, stream: () => ReadableStream.from([new Uint8Array(bytes)]) };
}

async function inScratch(
  source: ByteStream,
  destination: Destination,
  scope: DisposableStack,
): Promise<StreamedBody> {
  using staged = await StagedFile.scratch(destination);
  await source.pipeTo(staged.writable);
  const file = scope.use(staged.open());
  return { size: staged.size, stream: () => file.stream() };
}
