import { ContaError, UsageError } from "../../base/errors.ts";
import { isHex, quote } from "../../base/text.ts";
import type { Context } from "../../cache/context.ts";
import { Content, OpenFile } from "../../disk/open_file.ts";
import { sha256Hex } from "../../streams/digests.ts";
import { type Address, parseAddress } from "./address.ts";
import { judge, type Outcome, sourceState } from "./ladder.ts";
import type { Manifest } from "./manifest.ts";
import { rootFor, UrlStore, useKey } from "./store.ts";

export interface FetchOptions {
  /** Require this content. A cached match needs no request. */
  sha256?: string;
  /** Trust a cached copy without asking the host. */
  immutable?: boolean;
  /** How long a copy that has no validators is trusted. */
  ttlMs?: number;
  /** Tried in order if the URL fails. The entry is still the URL's. */
  mirrors?: readonly string[];
  /** The manifest's `source_loader`. */
  loader?: string;
}

export interface Fetched {
  content: Content;
  manifest: Manifest;
  outcome: Outcome;
}

/** One URL to fetch, with everything about it parsed. */
export interface Job {
  context: Context;
  store: UrlStore;
  text: string;
  key: string;
  address: Address;
  mirrors: Address[];
  options: FetchOptions;
  offline: boolean;
}

export interface CachedEntry {
  content: Content;
  manifest: Manifest;
  version: string;
}

export async function planFetch(
  context: Context,
  text: string,
  options: FetchOptions,
): Promise<Job> {
  const { config } = context;
  const store = new UrlStore(rootFor(context));
  const sha256 = options.sha256?.trim().toLowerCase().replace(/^sha256:/, "");
  if (options.sha256 !== undefined && !isHex(sha256, 64)) {
    throw new UsageError(`--sha256 is ${quote(options.sha256)}: give 64 hex digits`);
  }
  const [address, ...mirrors] = [text, ...options.mirrors ?? []]
    .map((each) => parseAddress(each, { root: store.root, s3Region: config.s3Region }));
  const offline = config.offline || config.urlCacheOffline;
  return {
    context,
    store,
    text,
    key: await sha256Hex(text),
    address,
    mirrors,
    options: { ...options, sha256 },
    offline,
  };
}

/** Resolves to the entry for the URL `text`, downloading it if the ladder says so. */
export async function fetchUrl(
  context: Context,
  text: string,
  options: FetchOptions,
): Promise<Fetched> {
  const job = await planFetch(context, text, options);
  // Offline nothing is written, so an entry that another track made may still be served.
  if (job.address.isSecret && !job.offline) {
    throw new UsageError(
      `${job.address.shown} carries a credential, which must not enter a shared cache. ` +
        `Use "-o FILE", or move the credential to CONTA_AUTH_TOKENS.`,
    );
  }
  const fetched = await serveOrDownload(job);
  if (job.store.root === context.cache.path("urls")) context.cache.noteUse(useKey(job.key));
  return fetched;
}

async function serveOrDownload(job: Job): Promise<Fetched> {
  using held = new DisposableStack();
  const look = async (): Promise<CachedEntry | undefined> => {
    const entry = await findEntry(job);
    held.use(entry?.content);
    return entry;
  };
  const serve = (fetched: Fetched): Fetched => {
    held.move();
    return fetched;
  };

  const before = await look();
  if (before && await verdictOn(job, before.manifest, false) === "serve") {
    return serve({ ...before, outcome: "hit" });
  }
  if (job.offline) throw offlineMiss(job, before?.manifest);
  before?.content[Symbol.dispose]();

  using lock = await job.store.lock(job.key, job.address.shown, job.context.reporter);
  const now = await look();
  const verdict = now && await verdictOn(job, now.manifest, now.version !== before?.version);
  if (now && verdict === "serve") return serve({ ...now, outcome: "hit" });
  const { downloadEntry } = await import("./download_entry.ts");
  const fetched = await downloadEntry(job, now, verdict === "revalidate", lock);
  return fetched.content === now?.content ? serve(fetched) : fetched;
}

/** `justWritten` is for an entry that arrived during the wait for the lock, which is as new as any. */
async function verdictOn(
  job: Job,
  manifest: Manifest,
  justWritten: boolean,
): Promise<ReturnType<typeof judge>> {
  const { context: { config, cache }, address: { path, slice }, options, offline } = job;
  const recheck = path !== undefined && config.revalidateFiles && !offline;
  const source = recheck ? await sourceState(path, slice, manifest, cache.receipts) : undefined;
  // Turning rung 0 off is how an operator declares local sources immutable.
  const declared = path !== undefined && !config.revalidateFiles && options.ttlMs === undefined;
  const immutable = options.immutable || offline || justWritten || declared;
  return judge(
    manifest,
    source,
    { ...options, immutable, hasMirrors: job.mirrors.length > 0 },
    Date.now(),
  );
}

/** The manifest, with the blob that still matches it. */
async function findEntry(
  { store, key, address: { slice }, context: { cache } }: Job,
): Promise<CachedEntry | undefined> {
  const stored = store.readManifest(key);
  if (!stored) return undefined;
  const { bytes, sha256_content } = stored.manifest;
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
    return { ...stored, content: new Content(file, digests) };
  }
}

function offlineMiss({ address, key, options }: Job, cached?: Manifest): ContaError {
  const state = cached
    ? `is cached with the SHA-256 ${cached.sha256_content}, not ${options.sha256}`
    : "is not cached";
  return new ContaError(
    `${address.shown} (key ${key}) ${state}. Fetch it once without --offline, CONTA_OFFLINE and EARTHSCI_OFFLINE.`,
  );
}
