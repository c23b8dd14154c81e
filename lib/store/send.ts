// Puts pins into a store: from the outbox as they are, and from anywhere else by packing them.
import { withProgress } from "../backends/send.ts";
import { mapUntilFailure } from "../base/concurrency.ts";
import { DiskError, ignore } from "../base/errors.ts";
import { totalSize } from "../base/reporter.ts";
import { counted } from "../base/text.ts";
import type { Services } from "../cache/services.ts";
import { filesAtOnce } from "../disk/limits.ts";
import type { Entry } from "../formats/bundles/catalogue.ts";
import { encodeObject } from "../formats/objects/encode.ts";
import { BundleWriter } from "./bundle_writer.ts";
import { forward } from "./forward.ts";
import { storedObject } from "./objects.ts";
import type { Outbox } from "./outbox.ts";
import { pack, type Source } from "./pack.ts";
import { CacheShelf } from "./shelves.ts";
import type { Store } from "./store.ts";

/** Forwarding compresses nothing, which leaves memory for a second upload. */
const FORWARDED_AT_ONCE = 2;

export interface Shipment {
  hashes: ReadonlySet<string>;
  outbox: Outbox;
  /** Whether the outbox's copy of this may go. Otherwise it is left to `sourcesFor`. */
  isForwarded(hash: string): boolean;
  /** Whether the cache is to keep what comes from the outbox, which is about to let go of it. */
  fillsCache: boolean;
  /** Those that it can find, each with its `hash`, and checked against it: pieces leave before the end. */
  sourcesFor(hashes: readonly string[]): Promise<Source[]>;
  /** Called once readers find all that the store had before. */
  onListed(): void;
  /** Called once these are readable there. */
  onStored(hashes: readonly string[]): void;
}

export async function send(store: Store, shipment: Shipment, services: Services): Promise<void> {
  const { hashes, onStored } = shipment;
  const forwarded = store.canList ? await sendOutbox(store, shipment, services) : [];
  const done = new Set(forwarded.map(({ hash }) => hash));
  // Before anything slower is tried. Even with nothing new, a killed run may have left the list behind.
  await store.publish(forwarded);
  shipment.onListed();
  onStored([...done]);
  if (done.size === hashes.size) return;

  const sources = await shipment.sourcesFor([...hashes.difference(done)]);
  if (store.canList) await sendPacked(store, sources, shipment, services);
  else await sendObjects(store, sources, shipment, services);
}

async function sendOutbox(
  store: Store,
  { hashes, outbox, isForwarded, fillsCache }: Shipment,
  { cache, reporter }: Services,
): Promise<Entry[]> {
  const entries = [
    ...(await outbox.entriesOf(new Set(hashes.values().filter(isForwarded)))).values(),
  ];
  if (entries.length === 0) return [];
  using task = reporter.task(`uploading ${counted(entries.length, "file")}`, totalSize(entries));
  const shelf = fillsCache ? new CacheShelf(cache) : undefined;
  await using writer = new BundleWriter(async (bundle, bytes, path) => {
    await store.putBundle(bundle, bytes);
    await shelf?.stretches.keep(bundle, bytes, path).catch(ignore(DiskError));
  }, FORWARDED_AT_ONCE);
  await forward(outbox, entries, store, writer, task);
  const sent = await writer.finish();
  await shelf?.remember(sent);
  return sent;
}

async function sendPacked(
  store: Store,
  sources: readonly Source[],
  { onStored }: Shipment,
  { reporter }: Services,
): Promise<void> {
  using task = reporter.task(`uploading ${counted(sources.length, "file")}`, totalSize(sources));
  await using writer = new BundleWriter((bundle, bytes) => store.putBundle(bundle, bytes));
  // The store may have this very version, with one bundle damaged.
  const reusing = (source: Source): Source => ({
    ...source,
    reusable: () => store.reusablePieces([source.hash ?? ""]),
  });
  await pack(sources.map(reusing), writer, task);
  const entries = await writer.finish();
  await store.publish(entries);
  onStored(entries.map(({ hash }) => hash));
}

async function sendObjects(
  store: Store,
  sources: readonly Source[],
  { onStored }: Shipment,
  { cache, reporter, network }: Services,
): Promise<void> {
  const { checks } = store;
  using task = reporter.task(`uploading ${counted(sources.length, "file")}`, totalSize(sources));
  const jobs = filesAtOnce(2 * (await network()).connections.free);
  await mapUntilFailure(sources, jobs, async ({ kind, size, stream, hash = "" }) => {
    const payload = {
      kind: kind === "folder" ? "directory" : "file",
      executable: kind === "executable",
      size,
      stream,
    } as const;
    using upload = await encodeObject(payload, hash, () => cache.prepare("tmp"), {
      isHurried: true,
    });
    const isSent = await checks.put(storedObject(checks, hash), withProgress(upload, size, task));
    if (upload.bytes) task.advance(size);
    if (isSent) store.sentBytes += upload.size;
    onStored([hash]);
  });
}
