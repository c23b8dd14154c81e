// Turns a file or folder into the bytes of its object, ready for a store.
import type { Task } from "../../base/reporter.ts";
import { StagedFile } from "../../disk/staging.ts";
import type { Destination } from "../../disk/write.ts";
import { IMMUTABLE, type Upload } from "../../stores/store.ts";
import { type ByteStream, checkedBy, observe } from "../../streams/bytes.ts";
import { ZSTD } from "../../streams/codecs.ts";
import { decodeObject } from "./decode.ts";
import { formatEnvelope } from "./envelope.ts";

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

export function objectName(hash: string): string {
  return `o/${hash}`;
}

/** The upload decodes its own bytes on their way, and fails with a `DataError` unless they have `hash`. */
export async function encodeObject(
  payload: Payload,
  hash: string,
  scratch: () => Destination,
  task?: Task,
): Promise<Upload & Disposable> {
  using scope = new DisposableStack();
  let decodedSize = 0;
  // The envelope comes first and states the payload's length, so that has to be found out.
  using compressed = await StagedFile.scratch(scratch());
  await payload.stream(task).pipeThrough(observe((chunk) => decodedSize += chunk.length))
    .pipeThrough(ZSTD.encoder(payload.size)).pipeTo(compressed.writable);
  const frame = compressed.size < decodedSize ? scope.use(compressed.open()) : undefined;
  const payloadSize = frame ? compressed.size : decodedSize;
  const { kind, executable } = payload;
  const compression = frame ? "zstd" : "identity";
  const envelope = formatEnvelope({ kind, executable, compression, decodedSize, payloadSize });

  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield new Uint8Array(envelope);
    yield* (frame ?? payload).stream();
  }
  const held = scope.move();
  return {
    size: envelope.length + payloadSize,
    contentType: OBJECT_TYPE,
    cacheControl: IMMUTABLE,
    stream: () =>
      ReadableStream.from(chunks()).pipeThrough(checkedBy((bytes) => decodeObject(bytes, hash))),
    [Symbol.dispose]: () => held.dispose(),
  };
}
