import { rmSync } from "node:fs";
import { ContaError, DataError, DiskError } from "../../base/errors.ts";
import { formatSize, formatTimestamp } from "../../base/text.ts";
import type { Lock } from "../../disk/lock.ts";
import { Content } from "../../disk/open_file.ts";
import { StagedFile, sweep } from "../../disk/staging.ts";
import { writing } from "../../disk/write.ts";
import { type Consume, download } from "../../net/download.ts";
import { contentLength } from "../../net/headers.ts";
import { type Reply, SourceError } from "../../net/transport.ts";
import { SourcesFailedError, tryInTurn } from "../../net/turns.ts";
import type { Digests } from "../../streams/digests.ts";
import { type Bytes, drain } from "../../streams/streams.ts";
import { hashInto } from "../../streams/tee.ts";
import { extensionOf } from "./address.ts";
import type { CachedEntry, Fetched, Job } from "./fetch.ts";
import { formatManifest, type Manifest, SCHEMA } from "./manifest.ts";

class ChecksumError extends DataError {}

/** Call with the entry's lock held. With `conditional`, a 304 keeps `cached`. */
export async function downloadEntry(
  job: Job,
  cached: CachedEntry | undefined,
  conditional: boolean,
  lock: Lock,
): Promise<Fetched> {
  const { store, context } = job;
  if (store.root === context.cache.path("urls")) context.cache.place("urls");
  await sweep(store.staging.folder);
  const { etag, last_modified } = conditional && cached
    ? cached.manifest
    : { etag: null, last_modified: null };
  const headers = {
    ...(etag && { "if-none-match": etag }),
    ...(last_modified && { "if-modified-since": last_modified }),
  };
  const next = cached && !job.options.sha256
    ? "The cached copy stays, but could not be confirmed as current. To use it anyway, pass --offline."
    : "Check the URL, or give a --mirror.";
  return await fromSources(job, headers, next, lock.beat, async (body, reply) => {
    if (reply.status !== 304 || !cached) return await receive(job, body, reply);
    await drain(body);
    return await confirm(job, cached, reply);
  });
}

/** For a URL that carries a credential: nothing of it is kept. */
export async function downloadUncached(job: Job): Promise<Content> {
  return await fromSources(
    job,
    {},
    "Check the URL; a signed one may have expired.",
    () => {},
    async (body, reply) => {
      using staged = await StagedFile.scratch(job.context.cache.place("tmp"));
      const digests = await verify(job, body, reply, staged);
      return new Content(staged.open(), digests);
    },
  );
}

async function fromSources<T>(
  { context, address, mirrors, options }: Job,
  headers: Record<string, string>,
  next: string,
  beat: () => void,
  consume: Consume<T>,
): Promise<T> {
  const failed = (lines: string, advice: string): ContaError =>
    new ContaError(`cannot fetch ${address.shown}:${lines}\n${advice}`);
  try {
    return await tryInTurn(
      await context.network(),
      [address, ...mirrors],
      async ({ url, slice }, turn) => {
        const wanted = {
          pinned: options.sha256 !== undefined,
          span: slice ?? address.slice,
          headers,
          label: address.shown,
        };
        try {
          return await download(turn, url, wanted, consume);
        } catch (error) {
          if (!(error instanceof SourceError && error.cause instanceof ChecksumError)) throw error;
          // As in the other tracks, a wrong checksum stops: the pin is likelier wrong than the host.
          throw failed(
            `\n  ${error.message}`,
            "Nothing was cached. If the file is meant to have changed, update --sha256.",
          );
        }
      },
      beat,
    );
  } catch (error) {
    throw error instanceof SourcesFailedError ? failed(error.message, next) : error;
  }
}

async function verify(
  { options, address, context }: Job,
  body: Bytes,
  reply: Reply,
  staged: StagedFile,
): Promise<Digests> {
  const digests = await hashInto(body, staged.fill, { expected: contentLength(reply) });
  if (options.sha256 !== undefined && digests.sha256 !== options.sha256) {
    throw new ChecksumError(`SHA-256 mismatch: got ${digests.sha256}, not ${options.sha256}`);
  }
  context.reporter.note(`fetched ${address.shown} (${formatSize(digests.size)})`);
  return digests;
}

async function receive(job: Job, body: Bytes, reply: Reply): Promise<Fetched> {
  const { store, key, text } = job;
  using blob = await StagedFile.create(store.staging, { mode: 0o444, bareName: true });
  const digests = await verify(job, body, reply, blob);
  const manifest: Manifest = {
    auth_realm: reply.realm ?? null,
    bytes: digests.size,
    etag: reply.headers.get("etag"),
    fetched_at: formatTimestamp(Date.now()),
    last_modified: reply.headers.get("last-modified"),
    schema: SCHEMA,
    sha256_content: digests.sha256,
    source_loader: job.options.loader ?? null,
    url: text,
  };
  // Staged first, so that a full disk leaves the old entry whole.
  using meta = await stageManifest(job, manifest);
  const path = store.prepare(store.blobPath(key, extensionOf(text)));
  for (const old of store.blobPaths(key).filter((other) => other !== path)) {
    writing(store.staging, () => rmSync(old, { force: true }));
  }
  const content = await blob.publishContent(path, digests);
  job.context.cache.receipts.recordPlaced(path, digests);
  meta.rename(store.manifestPath(key));
  return { content, manifest, outcome: "downloaded" };
}

async function confirm(
  job: Job,
  { content, manifest: old }: CachedEntry,
  { headers }: Reply,
): Promise<Fetched> {
  const manifest: Manifest = {
    ...old,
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
