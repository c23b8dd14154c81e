import { printable } from "../../base/text.ts";
import type { Cache } from "../../cache/cache.ts";
import { fillCache, lockDownload } from "../../cache/fill.ts";
import type { Services } from "../../cache/services.ts";
import { urlBelow } from "../../net/location.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import { admitFile, admitFolder, requireRoom } from "./admit.ts";
import { EncodedObject } from "./decode.ts";
import { SIZE_LIMIT } from "./envelope.ts";
import { objectName } from "./hash.ts";
import { type CachedObject, lookUpObject, objectKey } from "./cached.ts";

/** Fails with a `SourcesFailedError` if no repository delivers. `name` is the pinned path that it is for, if any. */
export async function fetchObject(
  { cache, reporter, network }: Services,
  repositories: readonly URL[],
  hash: string,
  name: string | undefined,
  onFetched?: (repository: URL) => void,
): Promise<CachedObject> {
  const label = printable(name ?? `object:${hash}`);
  return await fillCache(await network(), {
    lock: (network) => lockDownload(cache, objectKey(hash), network),
    locksLate: name !== undefined,
    lookAgain: () => lookUpObject(cache, hash),
    sources: () =>
      repositories.map((base) => ({
        url: urlBelow(base, objectName(hash)),
        base,
        pinned: true,
        limit: SIZE_LIMIT,
        label,
      })),
    staging: () => cache.prepare("tmp"),
    async receive(body, _reply, { url, base }) {
      const object = await receive(cache, hash, body);
      onFetched?.(base);
      // A sync of thousands of pins sums them up itself.
      reporter[name ? "detail" : "note"](
        `fetched ${label} from ${url.host || "a local repository"}`,
      );
      return object;
    },
  });
}

async function receive(cache: Cache, hash: string, body: ByteStream): Promise<CachedObject> {
  using object = await EncodedObject.open(body, hash);
  const { kind, decodedSize } = object.envelope;
  requireRoom(decodedSize, () => cache.path("tmp"));
  const conclude = (found: string): Promise<void> => object.conclude(found);
  if (kind === "file") return await admitFile(cache, object.file(), conclude);
  return await admitFolder(cache, object.entries(), conclude);
}
