import { DataError } from "../base/errors.ts";
import { Index, parseMeta } from "../formats/index/published.ts";
import { download } from "../net/download.ts";
import { SourceError } from "../net/transport.ts";
import type { Turn } from "../net/turns.ts";
import { sha256Hex } from "../streams/digests.ts";
import { collect } from "../streams/streams.ts";

const META_LIMIT = 1024 * 1024;
const INDEX_LIMIT = 500 * 1024 * 1024;

/** An index with the bytes it was served as, which are what gets cached. */
export interface IndexFile {
  bytes: Uint8Array<ArrayBuffer>;
  index: Index;
}

class StaleIndexError extends DataError {}

/** The index that the `meta.json` at `url` names. One that is `known` is not fetched again. */
export async function fetchIndex(
  turn: Turn,
  url: URL,
  known: readonly IndexFile[],
): Promise<IndexFile> {
  try {
    return await fetchOnce(turn, url, known, {});
  } catch (error) {
    if (!(error instanceof SourceError && error.cause instanceof StaleIndexError)) throw error;
    // A CDN can briefly serve the two files from different commits.
    return await fetchOnce(turn, url, known, { "cache-control": "no-cache" });
  }
}

async function fetchOnce(
  turn: Turn,
  url: URL,
  known: readonly IndexFile[],
  headers: Record<string, string>,
): Promise<IndexFile> {
  const meta = await download(
    turn,
    url,
    { limit: META_LIMIT, headers },
    async (body) => parseMeta(await collect(body)),
  );
  const location = URL.parse(meta.location, url);
  const isLocal = location?.protocol === "file:";
  if (!location || !(isLocal ? url.protocol === "file:" : /^https?:$/.test(location.protocol))) {
    throw new SourceError(url, "permanent", '"index.location" is neither relative nor http(s)');
  }
  for (const file of known) {
    if (await sha256Hex(file.bytes) !== meta.sha256) continue;
    return file.index.isLocal === isLocal
      ? file
      : { bytes: file.bytes, index: new Index(file.bytes, isLocal) };
  }
  const wanted = { limit: INDEX_LIMIT, headers, pinned: true, label: "index" };
  return download(turn, location, wanted, async (body) => {
    const bytes = await collect(body);
    const found = await sha256Hex(bytes);
    if (found !== meta.sha256) {
      throw new StaleIndexError(`its SHA-256 is ${found}, but meta.json says ${meta.sha256}`);
    }
    return { bytes, index: new Index(bytes, isLocal) };
  });
}
