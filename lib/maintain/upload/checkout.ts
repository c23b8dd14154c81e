import { basename, join } from "node:path";
import { DataError } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { isHex, quote } from "../../base/text.ts";
import { decodeText } from "../../disk/read.ts";
import { appendDescriptions, parseDescriptions } from "../../formats/index/descriptions.ts";
import { parcelOf } from "../../backends/send.ts";
import { CODECS } from "../../streams/codecs.ts";
import { hashStream } from "../../streams/tee.ts";
import { BINARY_TYPE, JSON_TYPE, type LocalFiles, type Plan, writeOf } from "./plan.ts";

const METADATA = "metadata.json";

/** A shard's blobs, then its descriptions. A site may hold the blobs of several shards. */
export function planCheckout(files: LocalFiles, reporter: Reporter): Plan | undefined {
  const parcels = files.matching(/^(data|blobs\/[^/]+)\/[0-9a-f]{40}(\.\w+)?$/).flatMap((name) => {
    const sha1 = basename(name).slice(0, 40);
    const codec = CODECS.find(({ extension }) => name.endsWith(sha1 + extension));
    if (!codec) return [];
    // Labelled as gzip, a companion would be decoded by some hosts and browsers on the way.
    return parcelOf(name, join(files.folder, name), BINARY_TYPE, async (bytes) => {
      const found = await hashStream(bytes.pipeThrough(codec.decoder()));
      if (found.sha1 !== sha1) throw new DataError(`its content has the SHA-1 ${found.sha1}`);
    });
  });
  if (parcels.length === 0) return undefined;
  if (!files.names.includes(METADATA)) return { parcels, mutable: [], writes: () => [] };

  const ours = decodeText(files.read(METADATA), METADATA);
  const described = descriptionsIn(ours, join(files.folder, METADATA));
  const warned = new Set<string>();
  return {
    parcels,
    mutable: [METADATA],
    writes(seen) {
      const stored = seen.get(METADATA);
      if (!stored) return [writeOf(METADATA, ours, JSON_TYPE)];
      const where = `the store's ${METADATA}`;
      const theirs = decodeText(stored.bytes, where);
      const known = descriptionsIn(theirs, where);
      for (const [hash, description] of described) {
        const kept = known.get(hash) ?? description;
        if (kept === description || warned.has(hash)) continue;
        warned.add(hash);
        reporter.warn(`${where} keeps ${quote(kept)} for what is ${quote(description)} here`);
      }
      const added = [...described].filter(([hash]) => !known.has(hash))
        .map(([hash, description]) => ({ hash, description }));
      return [writeOf(METADATA, appendDescriptions(theirs, added), JSON_TYPE)];
    },
  };
}

/** By SHA-1. The first counts. */
function descriptionsIn(text: string, file: string): Map<string, string> {
  const descriptions = new Map<string, string>();
  for (const { hash = "", description = "" } of parseDescriptions(text, file)) {
    const sha1 = hash.trim().toLowerCase();
    if (isHex(sha1, 40)) descriptions.getOrInsert(sha1, description);
  }
  return descriptions;
}
