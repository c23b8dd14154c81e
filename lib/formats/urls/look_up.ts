import { Content } from "../../disk/content.ts";
import { OpenFile } from "../../disk/open_file.ts";
import type { Job } from "./job.ts";
import { judge, sourceState, type Verdict } from "./ladder.ts";
import type { Manifest } from "./manifest.ts";

/** A cached entry, and what the ladder says of it. */
export interface Found {
  content: Content;
  manifest: Manifest;
  /** Changes whenever the manifest is written. */
  version: string;
  verdict: Verdict;
}

/** An entry that `isNew` picks arrived during the wait for the lock, and is as fresh as any. */
export async function lookUpUrl(
  job: Job,
  isNew: (version: string) => boolean = () => false,
): Promise<Found | undefined> {
  const stored = job.store.readManifest(job.key);
  if (!stored) return undefined;
  using scope = new DisposableStack();
  const content = scope.use(await blobOf(job, stored.manifest));
  if (!content) return undefined;
  const verdict = await verdictOn(job, stored.manifest, isNew(stored.version));
  scope.move();
  return { ...stored, content, verdict };
}

async function verdictOn(job: Job, manifest: Manifest, isNew: boolean): Promise<Verdict> {
  const { cache, address: { path, slice }, options, offline, revalidateFiles } = job;
  const recheck = path !== undefined && revalidateFiles && !offline;
  const source = recheck ? await sourceState(path, slice, manifest, cache.receipts) : undefined;
  // Turning rung 0 off is how an operator declares local sources immutable.
  const declared = path !== undefined && !revalidateFiles && options.ttlMs === undefined;
  const immutable = options.immutable || offline || isNew || declared;
  const policy = { ...options, immutable, hasMirrors: job.mirrors.length > 0 };
  return judge(manifest, source, policy, Date.now());
}

/** The blob that still matches the manifest. */
async function blobOf(
  { store, key, address: { slice }, cache }: Job,
  { bytes, sha256_content }: Manifest,
): Promise<Content | undefined> {
  for (const path of store.blobPaths(key)) {
    using scope = new DisposableStack();
    const file = scope.use(OpenFile.tryOpen(path));
    const digests = file?.stats.size === bytes && await cache.receipts.digestsOf(file);
    if (!file || !digests || digests.sha256 !== sha256_content) continue;
    // The Python track stores the whole file under a slice's key. A short entry is either a slice
    // that met the end of the file or a small whole file, and only conta's own is known to be right.
    const isSlice = !slice || bytes === slice.end - slice.start ||
      (bytes < slice.end - slice.start &&
        (slice.start === 0 || cache.receipts.wasPlaced(path, digests)));
    if (!isSlice) return undefined;
    scope.move();
    return new Content(file, digests);
  }
}
