// Single objects, under `o/`: what `object put` writes, and a push where it cannot list.
import { readSpan, type Upload } from "../backends/backend.ts";
import { withProgress } from "../backends/send.ts";
import { ContaError, DataError, ignore } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { printable, quote } from "../base/text.ts";
import type { Destination } from "../disk/write.ts";
import { decodeObject } from "../formats/objects/decode.ts";
import { encodeObject } from "../formats/objects/encode.ts";
import { formatEnvelope, LONGEST_ENVELOPE, readEnvelope } from "../formats/objects/envelope.ts";
import { objectName } from "../formats/objects/hash.ts";
import { hashObject, type ObjectSource } from "../formats/objects/source.ts";
import { ByteReader } from "../streams/byte_reader.ts";
import { slicesOf } from "../streams/bytes.ts";
import type { Checks, StoredFile } from "./checks.ts";

export function storedObject({ backend }: Checks, hash: string): StoredFile {
  const name = objectName(hash);
  /** Its envelope states its length. */
  async function hasStatedSize(size: number): Promise<boolean> {
    const start = await readSpan(backend, name, {
      start: 0,
      end: Math.min(size, LONGEST_ENVELOPE),
    });
    using reader = new ByteReader(slicesOf(start ?? new Uint8Array()), "it is cut short");
    const envelope = await readEnvelope(reader);
    return formatEnvelope(envelope).length + envelope.payloadSize === size;
  }
  return {
    name,
    check: (body) => decodeObject(body, hash),
    looksWhole: async (size) => await hasStatedSize(size).catch(ignore(DataError)) ?? false,
  };
}

/** Publishes `source` as `o/<hash>`, unless a good object is there. Resolves to the hash. */
export async function putObject(
  checks: Checks,
  source: ObjectSource,
  scratch: () => Destination,
  reporter: Reporter,
): Promise<string> {
  const hash = await hashObject(source, reporter);
  const file = storedObject(checks, hash);
  if (await checks.isSound(file, "read")) return hash;
  async function encode(): Promise<Upload & Disposable> {
    using task = reporter.task(`packing ${printable(source.path)}`, source.size);
    return await encodeObject(source, hash, scratch, { task });
  }
  try {
    using upload = await encode();
    using task = reporter.task("uploading 1 file", upload.size);
    await checks.put(file, withProgress(upload, upload.size, task));
    return hash;
  } catch (cause) {
    if (!(cause instanceof DataError)) throw cause;
    const changed = `${quote(source.path)} changed while it was read`;
    throw new ContaError(`${changed}: ${cause.message}. Run the command again.`, { cause });
  }
}
