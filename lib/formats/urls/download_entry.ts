import { ContaError, DiskError } from "../../base/errors.ts";
import { formatTimestamp, indented } from "../../base/text.ts";
import { fillCache, type Miss } from "../../cache/fill.ts";
import { removeFile } from "../../disk/cleanup.ts";
import { Content } from "../../disk/content.ts";
import { NO_LOCK } from "../../disk/lock.ts";
import { StagedFile } from "../../disk/staging.ts";
import { writing } from "../../disk/write.ts";
import type { Wanted } from "../../net/download.ts";
import { Restart } from "../../net/resume.ts";
import { SourcesFailedError } from "../../net/sources.ts";
import type { Reply, SourceError } from "../../net/transport.ts";
import { type ByteStream, sink } from "../../streams/bytes.ts";
import { extensionOf, notFetchable } from "./address.ts";
import type { Fetched, Job } from "./job.ts";
import { type Found, lookUpUrl } from "./look_up.ts";
import { formatManifest, type Manifest, SCHEMA } from "./manifest.ts";
import { ChecksumError, stageDownload } from "./receive.ts";
import { conditionsFor, contradicts, rememberResource } from "./validators.ts";

/** `versionSeen` is that of the manifest that the first look found wanting. */
export async function downloadEntry(job: Job, versionSeen: string | undefined): Promise<Fetched> {
  const { store, cache, reporter } = job;
  using held = new DisposableStack();
  let cached: Found | undefined;
  let conditions: Wanted["conditions"];
  const advice = (): string =>
    cached && !job.options.sha256
      ? "The cached copy stays, but could not be confirmed as current. To use it anyway, pass --offline."
      : "Check the URL, or give a --mirror.";
  const fetched = await fill(job, advice, {
    lock: () => store.lock(job.key, job.address.shown, reporter),
    async lookAgain(): Promise<Fetched | undefined> {
      cached = await lookUpUrl(job, (version) => version !== versionSeen);
      held.use(cached?.content);
      if (cached?.verdict === "revalidate") conditions = conditionsFor(job, cached.manifest);
      return cached?.verdict === "serve" ? { ...cached, outcome: "hit" } : undefined;
    },
    sources: () =>
      sourcesOf(job).map((source) => ({ ...source, conditions: (url) => conditions?.(url) ?? {} })),
    staging() {
      if (store.root === cache.path("urls")) cache.prepare("urls");
      return store.staging;
    },
    async receive(body, reply, { url }) {
      if (reply.status !== 304 || !cached) return await receive(job, body, reply, url);
      await body.pipeTo(sink());
      if (contradicts(reply, cached.manifest)) {
        conditions = undefined;
        throw new Restart();
      }
      return await confirm(job, cached, reply);
    },
  });
  if (fetched.content === cached?.content) held.move();
  return fetched;
}

/** Nothing of it is kept, as befits a URL that carries a credential. */
export function downloadUncached(job: Job): Promise<Content> {
  return fill(job, () => job.address.hasLogin ? "Check the URL and its login." : "Check the URL.", {
    lock: () => Promise.resolve(NO_LOCK),
    lookAgain: () => Promise.resolve(undefined),
    sources: () => sourcesOf(job),
    staging: () => job.cache.prepare("tmp"),
    async receive(body, reply, { url }) {
      using staged = await StagedFile.scratch(job.cache.prepare("tmp"));
      const digests = await stageDownload(job, body, reply, url, staged);
      return new Content(staged.open(), digests);
    },
  });
}

function sourcesOf({ address, mirrors, options }: Job): Wanted[] {
  return [address, ...mirrors].filter(({ isForeign }) => !isForeign).map(({ url, slice }) => ({
    url,
    pinned: options.sha256 !== undefined,
    span: slice ?? address.slice,
    label: address.shown,
  }));
}

async function fill<T>(job: Job, advice: () => string, miss: Miss<Wanted, T>): Promise<T> {
  const foreign = [...job.mirrors.length > 0 ? job.mirrors : [job.address]].find(({ isForeign }) =>
    isForeign
  );
  if (foreign) throw notFetchable(foreign.shown);
  const failed = (lines: string, next: string): ContaError =>
    new ContaError(`cannot fetch ${job.address.shown}:${lines}\n${next}`);
  // As in the other tracks, a wrong checksum stops: the pin is likelier wrong than the host.
  const onFailure = (failure: SourceError): void => {
    if (!(failure.cause instanceof ChecksumError)) return;
    const next = "Nothing was cached. If the file is meant to have changed, update --sha256.";
    throw failed(indented([failure.message]), next);
  };
  try {
    return await fillCache(await job.network(), { ...miss, onFailure });
  } catch (error) {
    throw error instanceof SourcesFailedError ? failed(error.message, advice()) : error;
  }
}

async function receive(job: Job, body: ByteStream, reply: Reply, source: URL): Promise<Fetched> {
  const { store, key, text } = job;
  using blob = await StagedFile.create(store.staging, { mode: 0o444, bareName: true });
  const digests = await stageDownload(job, body, reply, source, blob);
  // A reader of the manifest would send a mirror's validators to the URL itself.
  const validators = source === job.address.url ? reply.headers : new Headers();
  const manifest: Manifest = {
    auth_realm: reply.realm ?? null,
    bytes: digests.size,
    etag: validators.get("etag"),
    fetched_at: formatTimestamp(Date.now()),
    last_modified: validators.get("last-modified"),
    schema: SCHEMA,
    sha256_content: digests.sha256,
    source_loader: job.options.loader ?? null,
    url: job.address.recorded,
  };
  // Staged first, so that a full disk leaves the old entry whole.
  using meta = await stageManifest(job, manifest);
  const path = store.prepare(store.blobPath(key, extensionOf(text)));
  for (const old of store.blobPaths(key).filter((other) => other !== path)) {
    writing(store.staging, () => removeFile(old));
  }
  const content = await blob.publishContent(path, digests);
  job.cache.receipts.recordPlaced(path, digests);
  rememberResource(job, manifest, source === job.address.url ? reply.url : job.address.url);
  meta.rename(store.manifestPath(key));
  return { content, manifest, outcome: "downloaded" };
}

async function confirm(
  job: Job,
  { content, manifest: old }: Found,
  { headers }: Reply,
): Promise<Fetched> {
  const manifest: Manifest = {
    ...old,
    url: job.address.recorded,
    etag: headers.get("etag") ?? old.etag,
    fetched_at: formatTimestamp(Date.now()),
    last_modified: headers.get("last-modified") ?? old.last_modified,
  };
  try {
    using meta = await stageManifest(job, manifest);
    meta.rename(job.store.manifestPath(job.key));
  } catch (error) {
    // The copy is confirmed all the same, so a read-only cache can serve it.
    if (!(error instanceof DiskError)) throw error;
  }
  return { content, manifest, outcome: "revalidated" };
}

async function stageManifest({ store, key }: Job, manifest: Manifest): Promise<StagedFile> {
  store.prepare(store.manifestPath(key));
  using scope = new DisposableStack();
  const staged = scope.use(await StagedFile.create(store.staging, { bareName: true }));
  staged.write(Buffer.from(formatManifest(manifest)));
  await staged.sync();
  scope.move();
  return staged;
}
