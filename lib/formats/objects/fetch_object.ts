import { statfsSync } from "node:fs";
import { ContaError, DataError } from "../../base/errors.ts";
import { formatSize } from "../../base/text.ts";
import type { Cache } from "../../cache/cache.ts";
import type { Context } from "../../cache/context.ts";
import { StagedTree, sweep } from "../../disk/staging.ts";
import { download } from "../../net/download.ts";
import { parseLocation, urlBelow } from "../../net/transport.ts";
import { SourcesFailedError, tryInTurn } from "../../net/turns.ts";
import type { Bytes } from "../../streams/streams.ts";
import { decodeObject } from "./decode.ts";
import { SIZE_LIMIT } from "./envelope.ts";
import { type CachedObject, lookUp, objectKey, storeOwner } from "./store.ts";
import { TreeWriter } from "./tree_writer.ts";

export async function fetchObject(
  { cache, config, reporter, network }: Context,
  hash: string,
): Promise<CachedObject> {
  const label = `object:${hash}`;
  if (config.objectRepositories.length === 0) {
    throw new ContaError(
      `cannot get ${label}: it is not cached. Set CONTA_OBJECTS to a repository's URL or folder.`,
    );
  }
  const sources = config.objectRepositories.map((base) => ({
    url: urlBelow(parseLocation(base, "CONTA_OBJECTS"), `o/${hash}`),
  }));
  using lock = await cache.lock(objectKey(hash), config.timeoutSeconds, reporter);
  const arrived = await lookUp(cache, hash);
  if (arrived) return arrived;
  await sweep(cache.path("tmp"));
  try {
    return await tryInTurn(await network(), sources, async ({ url }, turn) => {
      const wanted = { pinned: true, limit: SIZE_LIMIT, label };
      const object = await download(turn, url, wanted, (body) => receive(cache, hash, body));
      cache.noteUse(objectKey(hash));
      reporter.note(`fetched ${label} from ${url.host || "a local repository"}`);
      return object;
    }, lock.beat);
  } catch (error) {
    if (!(error instanceof SourcesFailedError)) throw error;
    throw new ContaError(
      `cannot get ${label}:${error.message}\nCheck the hash and CONTA_OBJECTS, or tell the publisher.`,
    );
  }
}

async function receive(cache: Cache, hash: string, body: Bytes): Promise<CachedObject> {
  using staged = await StagedTree.create(cache.place("tmp"));
  const writer = new TreeWriter(staged, { owner: storeOwner(cache) });
  const { kind, executable } = await decodeObject(body, hash, ({ decodedSize }) => {
    const { bavail, bsize } = statfsSync(staged.place.folder);
    if (decodedSize <= bavail * bsize) return writer;
    throw new DataError(
      `it unpacks to ${formatSize(decodedSize)}, but the cache's disk has ${
        formatSize(bavail * bsize)
      } of free space`,
    );
  });
  await writer.finish();
  cache.place("objects");
  // Without working locks another process may have got there first, and its path may be in use.
  const theirs = await lookUp(cache, hash);
  if (theirs) return theirs;
  const path = cache.path("objects", hash);
  staged.publish(path);
  return { path, kind, executable };
}
