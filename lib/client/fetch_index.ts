import { DataError } from "../base/errors.ts";
import { Index, parseMeta } from "../formats/index/published.ts";
import { download } from "../net/download.ts";
import { resolveReference } from "../net/location.ts";
import type { Channel } from "../net/sources.ts";
import { SourceError } from "../net/transport.ts";
import { collect } from "../streams/bytes.ts";
import { sha256Hex } from "../streams/digests.ts";

const META_LIMIT = 1024 * 1024;
const INDEX_LIMIT = 500 * 1024 * 1024;

/** An index with the bytes it was served as, which are what gets cached. */
export interface IndexFile {
  bytes: Uint8Array<ArrayBuffer>;
  index: Index;
  /** Where it was served, which its relative locations start from. A cached one may not know. */
  url?: URL;
}

class StaleIndexError extends DataError {}

/** The index that the `meta.json` at `url` names. One that is `known` is not fetched again. */
export async function fetchIndex(
  channel: Channel,
  url: URL,
  known: readonly IndexFile[],
): Promise<IndexFile> {
  try {
    return await fetchOnce(channel, url, known, {});
  } catch (error) {
    if (!(error instanceof SourceError && error.cause instanceof StaleIndexError)) throw error;
    // A CDN can briefly serve the two files from different commits.
    return await fetchOnce(channel, url, known, { "cache-control": "no-cache" });
  }
}

async function fetchOnce(
  channel: Channel,
  url: URL,
  known: readonly IndexFile[],
  headers: Record<string, string>,
): Promise<IndexFile> {
  const wantedMeta = { url, limit: META_LIMIT, headers };
  const meta = await download(channel, wantedMeta, async (body) => parseMeta(await collect(body)));
  const location = resolveReference(meta.location, url);
  if (!location) {
    throw new SourceError(
      url,
      "permanent",
      '"index.location" is neither relative nor http(s) nor s3',
    );
  }
  const isLocal = location.protocol === "file:";
  for (const file of known) {
    if (await sha256Hex(file.bytes) !== meta.sha256) continue;
    const index = file.index.isLocal === isLocal ? file.index : new Index(file.bytes, isLocal);
    return { bytes: file.bytes, index, url: location };
  }
  const wanted = { url: location, limit: INDEX_LIMIT, headers, pinned: true, label: "index" };
  return download(channel, wanted, async (body) => {
    const bytes = await collect(body);
    const found = await sha256Hex(bytes);
    if (found !== meta.sha256) {
      throw new StaleIndexError(`its SHA-256 is ${found}, but meta.json says ${meta.sha256}`);
    }
    return { bytes, index: new Index(bytes, isLocal), url: location };
  });
}
