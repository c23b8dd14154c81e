import { join } from "node:path";
import { ContaError, DataError, NotListedError } from "../base/errors.ts";
import { formatDuration, formatSize, indented, printable, quote } from "../base/text.ts";
import { type Cache, CACHED_CODECS } from "../cache/cache.ts";
import { fillCache, lockDownload } from "../cache/fill.ts";
import type { Services } from "../cache/services.ts";
import type { Content } from "../disk/content.ts";
import { OpenFile } from "../disk/open_file.ts";
import { leavingRoom } from "../disk/room.ts";
import { Spool } from "../disk/spool.ts";
import { StagedFile } from "../disk/staging.ts";
import type { Copy, Entry } from "../formats/index/published.ts";
import { SourcesFailedError } from "../net/sources.ts";
import type { SourceError } from "../net/transport.ts";
import { type ByteStream, observe } from "../streams/bytes.ts";
import { RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { HashingTee } from "../streams/tee.ts";
import type { Indexes } from "./indexes.ts";
import type { Form, LocalCopies } from "./local_copies.ts";
import type { BlobReference } from "./reference.ts";

export interface BlobContext extends Services {
  local: LocalCopies;
  offline: boolean;
  compressedCache: boolean;
}

/** A miss: tries every copy that the cached index lists, then what each entry point adds. */
export async function fetchBlob(
  context: BlobContext,
  indexes: Indexes,
  reference: BlobReference,
  form: Form,
): Promise<Content> {
  const tried = new Set<string>();
  const attempts: SourceError[] = [];
  let listed: Entry | undefined;
  let readAnIndex = false;
  for await (const { index, url } of indexes.oneByOne(reference.hex)) {
    readAnIndex = true;
    for (const entry of index.find(reference.hex)) {
      listed = entry;
      const identify = ({ url, size, rawSize }: Copy): string =>
        [url, size, rawSize, entry.sha1, entry.sha256].join(" ");
      const copies = index.copiesOf(entry, url).filter((copy) => !tried.has(identify(copy)));
      for (const copy of copies) tried.add(identify(copy));
      try {
        const description = reference.name ?? entry.description;
        return await fetchEntry(context, { ...entry, description }, copies, form);
      } catch (error) {
        if (!(error instanceof SourcesFailedError)) throw error;
        attempts.push(...error.attempts);
      }
    }
  }
  if (listed) throw undelivered(context.offline, reference, listed, attempts, indexes);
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
  { cache, reporter, network, local, compressedCache }: BlobContext,
  entry: Entry,
  copies: readonly Copy[],
  form: Form,
): Promise<Content> {
  const label = printable(entry.description) || entry.sha256;
  let started = 0;
  return await fillCache(await network(), {
    lock: (network) => lockDownload(cache, entry.sha1, network),
    lookAgain: () => local.find(entry.sha1, { kind: "sha256", hex: entry.sha256 }, form),
    sources() {
      started = performance.now();
      return copies.map((copy) => ({ ...copy, pinned: true, label }));
    },
    staging: () => cache.prepare("tmp"),
    async receive(body, _reply, copy) {
      const keepsForm = form === "bytes" && compressedCache && copy.rawSize !== undefined &&
        copy.codec !== RAW &&
        CACHED_CODECS.includes(copy.codec);
      const content = await (keepsForm ? receiveAsItCame : receivePlain)(cache, entry, copy, body);
      cache.noteBlobUse(content.digests);
      const took = formatDuration(performance.now() - started);
      const from = copy.url.host || "a local shard";
      reporter.note(
        `fetched ${label} (${formatSize(content.digests.size)} in ${took}) from ${from}`,
      );
      return content;
    },
  });
}

async function receivePlain(
  cache: Cache,
  entry: Entry,
  copy: Copy,
  body: ByteStream,
): Promise<Content> {
  using staged = await StagedFile.create(cache.prepare("tmp"), { mode: 0o444 });
  const digests = await decodeAndVerify(cache, entry, copy, body, staged);
  return await staged.publishContent(join(cache.root, entry.sha1), digests);
}

/** Caches the compressed file. The caller reads a plain scratch copy, so it is decoded only once. */
async function receiveAsItCame(
  cache: Cache,
  entry: Entry,
  copy: Copy,
  body: ByteStream,
): Promise<Content> {
  using staged = await StagedFile.create(cache.prepare("tmp"), { mode: 0o444 });
  using scope = new DisposableStack();
  const plain = scope.use(new Spool(staged.destination, copy.rawSize ?? 0));
  const kept = body.pipeThrough(observe((chunk) => staged.write(chunk)));
  const digests = await decodeAndVerify(cache, entry, copy, kept, plain);
  const name = join(cache.root, entry.sha1 + copy.codec.extension);
  const content = await staged.publishContent(name, digests, copy.codec);
  content.decoded = plain;
  scope.move();
  return content;
}

/** The pipeline. */
async function decodeAndVerify(
  cache: Cache,
  entry: Entry,
  copy: Copy,
  body: ByteStream,
  staged: { writable: WritableStream<Uint8Array> },
): Promise<Digests> {
  const tee = new HashingTee({ limit: copy.rawSize, expected: copy.rawSize });
  let plain = body.pipeThrough(copy.codec.decoder());
  if (copy.rawSize === undefined) plain = plain.pipeThrough(leavingRoom(cache.prepare("tmp")));
  await plain.pipeThrough(tee).pipeTo(staged.writable);
  const digests = await tee.digests;
  requireMatch(digests, entry, copy.rawSize);
  await refuseCollision(cache, digests);
  return digests;
}

function requireMatch(digests: Digests, entry: Entry, rawSize = digests.size): void {
  for (const [name, key] of [["SHA-256", "sha256"], ["SHA-1", "sha1"]] as const) {
    if (digests[key] === entry[key]) continue;
    const size = digests.size === rawSize ? "" : ` (${digests.size} of ${rawSize} bytes)`;
    throw new DataError(`${name} mismatch: got ${digests[key]}${size}`);
  }
}

/** SHA-1 collisions exist, and the other file's path may be in use. */
async function refuseCollision(cache: Cache, { sha1, sha256 }: Digests): Promise<void> {
  using existing = OpenFile.tryOpen(join(cache.root, sha1));
  const other = existing && await cache.receipts.digestsOf(existing);
  if (other?.sha1 !== sha1 || other.sha256 === sha256) return;
  throw new ContaError(
    `cannot cache ${sha256}: another file with the SHA-1 ${sha1} is cached. ` +
      `Use a separate CONTA_CACHE for one of the two.`,
  );
}

function undelivered(
  offline: boolean,
  reference: BlobReference,
  { description, notice }: Entry,
  attempts: readonly SourceError[],
  indexes: Indexes,
): ContaError {
  const lines = attempts.length > 0
    ? attempts.map(({ message }) => message)
    : ["the index gives no http(s) location for it (only a local index may name local files)"];
  const next = offline
    ? "It is not in the cache. Run the command once while online."
    : attempts.length === 0
    ? 'Tell its maintainers: "conta site --with-blobs" puts a local shard on the host.'
    : "Try again later; if it goes on failing, send these lines to the index's maintainers.";
  return new ContaError(
    `cannot get ${reference.hex}${
      description && !reference.name ? ` (${quote(description)})` : ""
    }:` +
      indented(lines) + (offline ? "" : indexes.failureLines()) +
      (notice ? `\nThe index says: ${printable(notice)}` : "") + `\n${next}`,
  );
}
