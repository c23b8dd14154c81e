import { DataError } from "../../base/errors.ts";
import { ByteReader } from "../../streams/byte_reader.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import { unzstdOneFrame } from "../../streams/zstd.ts";
import { type Envelope, readEnvelope } from "./envelope.ts";
import { readTar } from "./tar.ts";
import { digestFile, digestTree, type TreeEntry, type TreeFile } from "./tree.ts";

/** An object whose envelope has been read. */
export class EncodedObject implements Disposable {
  private constructor(
    readonly envelope: Envelope,
    private readonly reader: ByteReader,
    private readonly expected: string,
  ) {}

  static async open(source: AsyncIterable<Uint8Array>, expected: string): Promise<EncodedObject> {
    const reader = new ByteReader(
      source,
      "the object ends before the length that its CBOR declares",
    );
    try {
      return new EncodedObject(await readEnvelope(reader), reader, expected);
    } catch (error) {
      reader[Symbol.dispose]();
      throw error;
    }
  }

  /** Call this or `entries`, once, as the envelope's kind says. */
  file(): TreeFile {
    const { executable, decodedSize } = this.envelope;
    return { executable, size: decodedSize, content: this.#decoded() };
  }

  entries(): AsyncIterable<TreeEntry> {
    return readTar(this.#decoded());
  }

  /** Call with the hash of what was read. */
  async conclude(found: string): Promise<void> {
    if (found !== this.expected) {
      throw new DataError(`object hash mismatch: the content hashes to ${found}`);
    }
    if (!await this.reader.atEnd()) throw new DataError("trailing bytes follow the CBOR array");
  }

  [Symbol.dispose](): void {
    this.reader[Symbol.dispose]();
  }

  #decoded(): ByteStream {
    const { compression, decodedSize, payloadSize } = this.envelope;
    const payload = this.reader.chunks(payloadSize);
    const chunks = compression === "zstd" ? unzstdOneFrame(payload) : payload;
    return ReadableStream.from(exactly(chunks, decodedSize));
  }
}

/** Fails unless `source` is a valid object with this hash. */
export async function decodeObject(
  source: AsyncIterable<Uint8Array>,
  expected: string,
): Promise<Envelope> {
  using object = await EncodedObject.open(source, expected);
  const isFile = object.envelope.kind === "file";
  await object.conclude(
    await (isFile ? digestFile(object.file()) : digestTree(object.entries())),
  );
  return object.envelope;
}

async function* exactly(
  chunks: AsyncIterable<Uint8Array>,
  size: number,
): AsyncGenerator<Uint8Array> {
  let count = 0;
  for await (const chunk of chunks) {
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
