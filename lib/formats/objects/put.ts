import { ContaError, DataError } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { printable, quote } from "../../base/text.ts";
import type { Destination } from "../../disk/write.ts";
import { showUrl, urlBelow } from "../../net/location.ts";
import { sendAll } from "../../backends/send.ts";
import type { Backend, Upload } from "../../backends/backend.ts";
import { decodeObject } from "./decode.ts";
import { encodeObject } from "./encode.ts";
import { objectName } from "./hash.ts";
import type { ObjectSource } from "./source.ts";

export async function hashObject(source: ObjectSource, reporter: Reporter): Promise<string> {
  using task = reporter.task(`hashing ${printable(source.path)}`, source.size);
  return await source.hash(task);
}

/** Publishes `source` as `o/<hash>`, unless that key exists. Resolves to the hash. */
export async function putObject(
  store: Backend,
  source: ObjectSource,
  scratch: () => Destination,
  reporter: Reporter,
): Promise<string> {
  const hash = await hashObject(source, reporter);
  if (await store.stat(objectName(hash))) {
    await verifyStored(store, hash);
    return hash;
  }
  async function open(): Promise<Upload & Disposable> {
    using task = reporter.task(`packing ${printable(source.path)}`, source.size);
    return await encodeObject(source, hash, scratch, { task });
  }
  const checkExisting = (): Promise<void> => verifyStored(store, hash);
  const parcel = { name: objectName(hash), size: source.size, open, checkExisting };
  await sendAll(store, [parcel], 1, reporter).catch((cause: unknown) => {
    if (!(cause instanceof DataError)) throw cause;
    const changed = `${quote(source.path)} changed while it was read`;
    throw new ContaError(`${changed}: ${cause.message}. Run the command again.`, { cause });
  });
  return hash;
}

/** Reads an object that a store has, and fails if it is damaged. */
export async function verifyStored(store: Backend, hash: string): Promise<void> {
  const name = objectName(hash);
  await store.read(name, (body) =>
    decodeObject(body, hash).catch((cause: unknown) => {
      if (!(cause instanceof DataError)) throw cause;
      throw new ContaError(
        `${showUrl(urlBelow(store.url, name))} exists but is damaged: ${cause.message}. ` +
          `Remove it, then run the command again.`,
      );
    }));
}
