import { DataError } from "../../base/errors.ts";
import { ByteReader } from "../../streams/byte_reader.ts";
import { type ByteStream, type Filter, filterWith, observe } from "../../streams/bytes.ts";
import { unzstdOneFrame } from "../../streams/zstd.ts";
import { type Envelope, readEnvelope } from "./envelope.ts";
import { readTar } from "./tar.ts";
import { digestFile, digestTree, type TreeSink } from "./tree.ts";

/**
 * The reader procedure, but for publishing: fails unless `source` is a valid object with this
 * hash. `sinkFor` may refuse the envelope, or say where the content goes; its root is the path "".
 */
export async function decodeObject(
  source: ByteStream,
  expected: string,
  sinkFor?: (envelope: Envelope) => TreeSink,
): Promise<Envelope> {
  using reader = new ByteReader(source, "the object ends before the length that its CBOR declares");
  const envelope = await readEnvelope(reader);
  const { kind, executable, compression, decodedSize, payloadSize } = envelope;
  const tree = sinkFor?.(envelope);
  let decoded = reader.stream(payloadSize);
  if (compression === "zstd") decoded = decoded.pipeThrough(filterWith(unzstdOneFrame));
  decoded = decoded.pipeThrough(exactly(decodedSize));

  if (kind === "directory") tree?.directory("");
  const found = kind === "file"
    ? await digestFile("", { executable, size: decodedSize, content: decoded }, tree)
    : await digestTree(readTar(decoded), tree);
  if (found !== expected) {
    throw new DataError(`object hash mismatch: the content hashes to ${found}`);
  }
  if (!await reader.atEnd()) throw new DataError("trailing bytes follow the CBOR array");
  return envelope;
}

function exactly(size: number): Filter {
  let count = 0;
  return observe((chunk) => {
    count += chunk.length;
    if (count > size) {
      throw new DataError(`the payload decodes to more than its decoded_size of ${size}`);
    }
  }, () => {
    if (count < size) {
      throw new DataError(`the payload decodes to ${count} bytes, not its decoded_size of ${size}`);
    }
  });
}
