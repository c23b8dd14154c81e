import { join } from "node:path";
import { ContaError, DataError, NotListedError } from "../base/errors.ts";
import { formatDuration, formatSize, indented, printable, quote } from "../base/text.ts";
import { type Content, OpenFile } from "../disk/open_file.ts";
import { Spool } from "../disk/spool.ts";
import { StagedFile, sweep } from "../disk/staging.ts";
import type { Copy, Entry } from "../formats/index/published.ts";
import { download } from "../net/download.ts";
import type { SourceError } from "../net/transport.ts";
import { SourcesFailedError, tryInTurn } from "../net/turns.ts";
import type { Digests } from "../streams/digests.ts";
import { type Bytes, tap } from "../streams/streams.ts";
import { hashInto } from "../streams/tee.ts";
import { gunzip } from "../streams/zlib.ts";
import type { Client } from "./client.ts";
import type { Indexes } from "./indexes.ts";
import type { Form } from "./local_copies.ts";
import type { BlobReference } from "./reference.ts";

/** A miss: tries every copy that the cached index lists, then what each entry point adds. */
export async function fetchBlob(
  client: Client,
  reference: BlobReference,
  form: Form,
): Promise<Content> {
  const indexes = await client.indexes();
  const tried = new Set<string>();
  const attempts: SourceError[] = [];
  let listed: Entry | undefined;
  let readAnIndex = false;
  for await (const index of indexes.inTurn(reference.hex)) {
    readAnIndex = true;
    for (const entry of index.find(reference.hex)) {
      listed = entry;
      const copies = index.copiesOf(entry).filter(({ url, size, rawSize }) => {
        const attempt = [url, size, rawSize, entry.sha1, entry.sha256].join(" ");
        return !tried.has(attempt) && tried.add(attempt);
      });
      try {
        return await fetchEntry(client, entry, copies, form);
      } catch (error) {
        if (!(error instanceof SourcesFailedError)) throw error;
        attempts.push(...error.attempts);
      }
    }
  }
  if (listed) throw undelivered(client, reference, listed, attempts, indexes);
  if (!readAnIndex) throw indexes.unavailable(` to look up ${reference.hex}`);
  const unasked = indexes.failures.length > 0
    ? `, though not every entry point could be asked:${indexes.failureLines()}`
    : ".";
  throw new NotListedError(
    `${reference.hex} is not in the index${unasked}\n` +
      `Check the hash with "conta search ${reference.hex.slice(0, 6)}", or check CONTA_INDEX.`,
  );
}

async function fetchEntry(
  client: Client,
  entry: Entry,
  copies: readonly Copy[],
  form: Form,
): Promise<Content> {
  const { cache, config, reporter } = client;
  const makeWay = await client.transfers.take();
  using _turn = { [Symbol.dispose]: makeWay };
  async function* thenMakeWay(body: Bytes): Bytes {
    yield* body;
    makeWay();
  }
  using lock = await cache.lock(entry.sha1, config.timeoutSeconds, reporter);
  const arrived = await client.local.find(entry.sha1, { kind: "sha256", hex: entry.sha256 }, form);
  if (arrived) return arrived;

  await sweep(cache.path("tmp"));
  const label = printable(entry.description) || entry.sha256;
  const keepGzip = form === "bytes" && config.compressedCache;
  const started = performance.now();
  return await tryInTurn(await client.network(), copies, async (copy, turn) => {
    // Before the request, so that a cache that cannot be written costs no traffic.
    cache.place("tmp");
    const wanted = { pinned: true, size: copy.size, isGzip: copy.gzipped, label };
    const receive = copy.gzipped && keepGzip ? receiveGzip : receivePlain;
    const content = await download(
      turn,
      copy.url,
      wanted,
      (body) => receive(client, entry, copy, thenMakeWay(body)),
    );
    cache.noteBlobUse(content.digests);
    const took = formatDuration(performance.now() - started);
    const from = copy.url.host || "a local shard";
    reporter.note(`fetched ${label} (${formatSize(content.digests.size)} in ${took}) from ${from}`);
    return content;
  }, lock.beat);
}

async function receivePlain(
  client: Client,
  entry: Entry,
  copy: Copy,
  body: Bytes,
): Promise<Content> {
  using staged = await StagedFile.create(client.cache.place("tmp"), { mode: 0o444 });
  const digests = await verify(client, entry, copy, body, staged);
  return await staged.publishContent(join(client.cache.root, entry.sha1), digests);
}

/** Caches the gzip as it came. The caller reads a nameless plain copy, so it is inflated once. */
async function receiveGzip(
  client: Client,
  entry: Entry,
  copy: Copy,
  body: Bytes,
): Promise<Content> {
  const place = client.cache.place("tmp");
  using staged = await StagedFile.create(place, { mode: 0o444 });
  using scope = new DisposableStack();
  const plain = scope.use(new Spool(place, copy.rawSize));
  const digests = await verify(
    client,
    entry,
    copy,
    tap(body, (chunk) => staged.write(chunk)),
    plain,
  );
  const content = await staged.publishContent(
    join(client.cache.root, `${entry.sha1}.gz`),
    digests,
    true,
  );
  content.inflated = plain;
  scope.move();
  return content;
}

async function verify(
  client: Client,
  entry: Entry,
  copy: Copy,
  body: Bytes,
  plain: StagedFile | Spool,
): Promise<Digests> {
  const digests = await hashInto(copy.gzipped ? gunzip(body) : body, plain.fill, {
    limit: copy.rawSize,
    expected: copy.rawSize,
  });
  for (const [name, key] of [["SHA-256", "sha256"], ["SHA-1", "sha1"]] as const) {
    if (digests[key] === entry[key]) continue;
    const size = digests.size === copy.rawSize ? "" : ` (${digests.size} of ${copy.rawSize} bytes)`;
    throw new DataError(`${name} mismatch: got ${digests[key]}${size}`);
  }
  await refuseCollision(client, digests);
  return digests;
}

/** SHA-1 collisions exist, and the other file's path may be in use. */
async function refuseCollision({ cache }: Client, { sha1, sha256 }: Digests): Promise<void> {
  using existing = OpenFile.tryOpen(join(cache.root, sha1));
  const other = existing && await cache.receipts.digestsOf(existing);
  if (other?.sha1 !== sha1 || other.sha256 === sha256) return;
  throw new ContaError(
    `cannot cache ${sha256}: another file with the SHA-1 ${sha1} is cached. ` +
      `Use a separate CONTA_CACHE for one of the two.`,
  );
}

function undelivered(
  { config }: Client,
  reference: BlobReference,
  { description, notice }: Entry,
  attempts: readonly SourceError[],
  indexes: Indexes,
): ContaError {
  const lines = attempts.length > 0
    ? attempts.map(({ message }) => message)
    : ["the index gives no http(s) location for it (only a local index may name local files)"];
  const next = config.offline
    ? "It is not in the cache. Run the command once while online."
    : "Try again later; if it goes on failing, send these lines to the index's maintainers.";
  return new ContaError(
    `cannot get ${reference.hex}${description && ` (${quote(description)})`}:` +
      indented(lines) + (config.offline ? "" : indexes.failureLines()) +
      (notice ? `\nThe index says: ${printable(notice)}` : "") + `\n${next}`,
  );
}
