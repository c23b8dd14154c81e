// The CBOR before an object's payload. Its form is fixed, and the payload must stream, so the few
// items are read here one by one instead of by a general decoder.
import { DataError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { ByteReader } from "../../streams/byte_reader.ts";

/** For the encoded object and for the decoded payload. */
export const SIZE_LIMIT = 2 ** 40;

export interface Envelope {
  kind: "file" | "directory";
  executable: boolean;
  compression: "identity" | "zstd";
  decodedSize: number;
  payloadSize: number;
}

/** With room for a wrong text, which is quoted in the error. */
export const LONGEST_ENVELOPE = 128;

const MAJOR = { integer: 0, bytes: 2, text: 3, array: 4, map: 5, boolean: 7 };
const [FALSE, TRUE] = [20, 21];

function head(type: keyof typeof MAJOR, value: number): Buffer {
  const first = MAJOR[type] << 5;
  if (value < 24) return Buffer.of(first | value);
  const power = [2 ** 8, 2 ** 16, 2 ** 32, Infinity].findIndex((limit) => value < limit);
  const argument = Buffer.alloc(8);
  argument.writeBigUInt64BE(BigInt(value));
  return Buffer.concat([Buffer.of(first | 24 + power), argument.subarray(8 - 2 ** power)]);
}

export function formatEnvelope(
  { kind, executable, compression, decodedSize, payloadSize }: Envelope,
): Buffer {
  // Each is under 24 bytes, so its head is one.
  const texts = (...values: string[]): Buffer[] => [
    Buffer.from(
      values.map((value) => String.fromCharCode(MAJOR.text << 5 | value.length) + value).join(""),
    ),
  ];
  return Buffer.concat([
    head("array", 2),
    head("map", 4),
    ...texts("kind", kind),
    ...kind === "file"
      ? [...texts("executable"), head("boolean", executable ? TRUE : FALSE)]
      : texts("archive", "tar"),
    ...texts("compression", compression, "decoded_size"),
    head("integer", decodedSize),
    head("bytes", payloadSize),
  ]);
}

/** Leaves `reader` at the first byte of the payload. */
export async function readEnvelope(reader: ByteReader): Promise<Envelope> {
  const bytes = await reader.peek(LONGEST_ENVELOPE);
  let length = 0;
  function take(count: number): Buffer {
    if (length + count > bytes.length) throw new DataError(reader.truncated);
    length += count;
    return bytes.subarray(length - count, length);
  }
  function item(type: keyof typeof MAJOR, what: string): number {
    const [first] = take(1);
    const info = first & 31;
    if (first >> 5 !== MAJOR[type] || info > 27) {
      throw new DataError(`CBOR: ${what} must be a definite-length ${type}`);
    }
    if (info < 24) return info;
    const value = take(2 ** (info - 24)).reduce((sum, byte) => sum * 256 + byte, 0);
    if (value > SIZE_LIMIT) throw new DataError(`${what} is over the limit of 2^40 bytes`);
    if (value < (info === 24 ? 24 : 2 ** (4 * 2 ** (info - 24)))) {
      throw new DataError(`CBOR: ${what} is not in its shortest form`);
    }
    return value;
  }
  function oneOf<const T extends string>(what: string, ...allowed: T[]): T {
    const found = take(Math.min(item("text", what), 32)).toString();
    const match = allowed.find((each) => each === found);
    if (!match) {
      throw new DataError(
        `CBOR: ${what} must be ${allowed.map(quote).join(" or ")}, not ${quote(found)}`,
      );
    }
    return match;
  }
  const key = (name: string): string =>
    oneOf("the next metadata key, in deterministic order,", name);

  if (item("array", "the envelope") !== 2) {
    throw new DataError("CBOR: the envelope must have two elements");
  }
  if (item("map", "the metadata") !== 4) {
    throw new DataError(
      "CBOR: the metadata must have exactly four keys; one is unknown or missing",
    );
  }
  key("kind");
  const kind = oneOf("the kind", "file", "directory");
  key(kind === "file" ? "executable" : "archive");
  const flag = kind === "file" ? item("boolean", "executable") : oneOf("the archive", "tar");
  if (flag !== TRUE && flag !== FALSE && flag !== "tar") {
    throw new DataError("CBOR: executable must be true or false");
  }
  key("compression");
  const compression = oneOf("the compression", "identity", "zstd");
  key("decoded_size");
  const decodedSize = item("integer", "decoded_size");
  const payloadSize = item("bytes", "the payload");
  if (length + payloadSize > SIZE_LIMIT) {
    throw new DataError("the object is over the limit of 2^40 bytes");
  }
  reader.skip(length);
  return { kind, executable: flag === TRUE, compression, decodedSize, payloadSize };
}
