import { basename, join } from "node:path";
import { decodeObject } from "../../formats/objects/decode.ts";
import { OBJECT_TYPE } from "../../formats/objects/encode.ts";
import { verifyStored } from "../../formats/objects/put.ts";
import { type Parcel, parcelOf } from "../../backends/send.ts";
import type { Backend } from "../../backends/backend.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import type { LocalFiles, Plan } from "./plan.ts";

export function planObjects(files: LocalFiles, store: Backend): Plan | undefined {
  const parcels = files.matching(/^o\/[0-9a-f]{64}$/).map((name): Parcel => {
    const hash = basename(name);
    const check = (bytes: ByteStream): Promise<unknown> => decodeObject(bytes, hash);
    const parcel = parcelOf(name, join(files.folder, name), OBJECT_TYPE, check);
    // One object has many encodings, so another size is a reason to look, and no more.
    const checkExisting = (size: number | undefined): Promise<void> | undefined =>
      size === parcel.size ? undefined : verifyStored(store, hash);
    return { ...parcel, checkExisting };
  });
  return parcels.length > 0 ? { parcels, mutable: [], writes: () => [] } : undefined;
}
