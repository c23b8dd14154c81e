import { ContaError, DataError } from "../../base/errors.ts";
import { formatSize } from "../../base/text.ts";
import type { Cache } from "../../cache/cache.ts";
import { fillCache, lockDownload } from "../../cache/fill.ts";
import type { Services } from "../../cache/services.ts";
import { StagedTree } from "../../disk/staging.ts";
import { freeBytesIn } from "../../disk/write.ts";
import { parseLocation, urlBelow } from "../../net/location.ts";
import { SourcesFailedError } from "../../net/sources.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import { decodeObject } from "./decode.ts";
import { SIZE_LIMIT } from "./envelope.ts";
import { type CachedObject, lookUpObject, objectKey, storeOwner } from "./store.ts";
import { TreeWriter } from "./tree_writer.ts";

export async function fetchObject(
  { cache, reporter, network }: Services,
  repositories: readonly string[],
  hash: string,
): Promise<CachedObject> {
  const label = `object:${hash}`;
  if (repositories.length === 0) {
    throw new ContaError(
      `cannot get ${label}: it is not cached. Set CONTA_OBJECTS to a repository's URL or folder.`,
    );
  }
  const sources = repositories.map((base) => {
    const url = urlBelow(parseLocation(base, "CONTA_OBJECTS"), `o/${hash}`);
    return { url, pinned: true, limit: SIZE_LIMIT, label };
  });
  try {
    return await fillCache(await network(), {
      lock: (network) => lockDownload(cache, objectKey(hash), network),
      lookAgain: () => lookUpObject(cache, hash),
      sources: () => sources,
      staging: () => cache.prepare("tmp"),
      async receive(body, _reply, { url }) {
        const object = await receive(cache, hash, body);
        cache.noteUse(objectKey(hash));
        reporter.note(`fetched ${label} from ${url.host || "a local repository"}`);
        return object;
      },
    });
  } catch (error) {
    if (!(error instanceof SourcesFailedError)) throw error;
    throw new ContaError(
      `cannot get ${label}:${error.message}\nCheck the hash and CONTA_OBJECTS, or tell the publisher.`,
    );
  }
}

async function receive(cache: Cache, hash: string, body: ByteStream): Promise<CachedObject> {
  using staged = await StagedTree.create(cache.prepare("tmp"));
  const writer = new TreeWriter(staged, { owner: storeOwner(cache) });
  const { kind, executable } = await decodeObject(body, hash, ({ decodedSize }) => {
    const room = freeBytesIn(staged.destination.folder);
    if (decodedSize <= room) return writer;
    throw new DataError(
      `it unpacks to ${formatSize(decodedSize)}, but the cache's disk has ${
        formatSize(room)
      } of free space`,
    );
  });
  await writer.finish();
  cache.prepare("objects");
  // Without working locks another process may have got there first, and its path may be in use.
  const theirs = await lookUpObject(cache, hash);
  if (theirs) return theirs;
  const path = cache.path("objects", hash);
  staged.publish(path);
  return { hash, path, kind, executable };
}
