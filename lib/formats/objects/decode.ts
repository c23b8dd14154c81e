import { DataError } from "../../base/errors.ts";
import { ByteReader, type Bytes, drain } from "../../streams/streams.ts";
import { hashInto } from "../../streams/tee.ts";
import { unzstd } from "../../streams/zstd.ts";
import { type Envelope, readEnvelope } from "./envelope.ts";
import { hashOfFile } from "./hash.ts";
import { readTar } from "./tar.ts";
import { digestTree, type TreeSink } from "./tree.ts";

/**
 * The reader procedure, but for publishing: fails unless `source` is a valid object with this
 * hash. `sinkFor` may refuse the envelope, or say where the content goes; its root is the path "".
 */
export async function decodeObject(
  source: Bytes,
  expected: string,
  sinkFor?: (envelope: Envelope) => TreeSink,
): Promise<Envelope> {
  using reader = new ByteReader(source, "the object ends before the length that its CBOR declares");
  const envelope = await readEnvelope(reader);
  const { kind, executable, compression, decodedSize, payloadSize } = envelope;
  const sink = sinkFor?.(envelope);
  const payload = reader.pieces(payloadSize);
  const decoded = exactly(decodedSize, compression === "zstd" ? unzstd(payload) : payload);

  let found: string;
  if (kind === "file") {
    const write = (bytes: Bytes): Promise<void> =>
      sink ? sink.file("", executable, bytes) : drain(bytes);
    found = hashOfFile(
      await hashInto(decoded, write, { expected: decodedSize }),
      executable,
    );
  } else {
    sink?.directory("");
    found = await digestTree(readTar(decoded), sink);
  }
  if (found !== expected) {
    throw new DataError(`object hash mismatch: the content hashes to ${found}`);
  }
  if (!await reader.atEnd()) throw new DataError("trailing bytes follow the CBOR array");
  return envelope;
}

async function* exactly(
  size: number,
  source: Bytes,
): AsyncGenerator<Uint8Array> {
  let count = 0;
  for await (const chunk of source) {
    count += chunk.length;
    if (count > size) {
      throw new DataError(`the payload decodes to more than its decoded_size of ${size}`);
    }
    yield chunk;
  }
  if (count < size) {
    throw new DataError(`the payload decodes to ${count} bytes, not its decoded_size of ${size}`);
  }
}
