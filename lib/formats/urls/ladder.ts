// Whether a cached entry may be served: section 4 of the EarthSciIO cache format.
import { statSync } from "node:fs";
import { codeOf } from "../../base/errors.ts";
import { OpenFile } from "../../disk/open_file.ts";
import { type Receipts, snapshotOf } from "../../disk/receipts.ts";
import type { Span } from "../../net/headers.ts";
import { RAW } from "../../streams/codecs.ts";
import type { Digests } from "../../streams/digests.ts";
import { hashStream } from "../../streams/tee.ts";
import type { Manifest } from "./manifest.ts";

export type Outcome = "hit" | "revalidated" | "downloaded";

export type Verdict = "serve" | "revalidate" | "download";

/** What a `file://` source is now, against the manifest written when it was copied. */
export type SourceState = "current" | "replaced" | "missing" | "unknown";

export interface Policy {
  sha256?: string;
  immutable?: boolean;
  ttlMs?: number;
  hasMirrors: boolean;
}

/** The first rule that applies wins. `source` is given for a `file://` URL. */
export function judge(
  manifest: Manifest,
  source: SourceState | undefined,
  { sha256, immutable, ttlMs, hasMirrors }: Policy,
  nowMs: number,
): Verdict {
  // With mirrors, a source that is missing here says nothing about a blob that came from one.
  if (source === "replaced" || (source === "missing" && !hasMirrors)) return "download";
  if (sha256 !== undefined) return sha256 === manifest.sha256_content ? "serve" : "download";
  if (source === "current" || immutable) return "serve";
  if (manifest.etag || manifest.last_modified) return "revalidate";
  return ttlMs !== undefined && nowMs - Date.parse(manifest.fetched_at) <= ttlMs
    ? "serve"
    : "download";
}

/** Rung 0. A receipt is its memo, and so holds across processes too. */
export async function sourceState(
  path: string,
  slice: Span | undefined,
  manifest: Manifest,
  receipts: Receipts,
): Promise<SourceState> {
  try {
    if (!statSync(path).isFile()) return "missing";
    using file = OpenFile.open(path);
    const [start, end] = [slice?.start ?? 0, Math.min(slice?.end ?? Infinity, file.stats.size)];
    if (end - start !== manifest.bytes) return "replaced";
    const measure = (): Promise<Digests> =>
      hashStream(file.stream({ start, end }), { expected: end - start });
    const snapshot = snapshotOf(file.stats);
    // The spec's racy rule goes by mtime, which can be set later than ctime.
    snapshot.changedAtMs = Math.max(snapshot.changedAtMs, file.stats.mtimeMs);
    const { sha256 } = await (slice ? measure() : receipts.check(path, RAW, snapshot, measure));
    return sha256 === manifest.sha256_content ? "current" : "replaced";
  } catch (error) {
    return codeOf(error) === "ENOENT" ? "missing" : "unknown";
  }
}
