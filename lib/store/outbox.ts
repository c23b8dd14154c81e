// What was added in a clone and is not yet in its store. It is whole in itself, and synced.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { uploadOf } from "../backends/backend.ts";
import { DiskError, ignore } from "../base/errors.ts";
import type { Reporter, Task } from "../base/reporter.ts";
import { isHex, quote } from "../base/text.ts";
import { removeIfPossible } from "../disk/cleanup.ts";
import { lockFolder } from "../disk/lock.ts";
import { namesIn, statIfAny } from "../disk/open_file.ts";
import { sweep } from "../disk/temporaries.ts";
import { destinationOf, writing } from "../disk/write.ts";
import { bundlesNeeded, type Entry } from "../formats/bundles/catalogue.ts";
import { type Bundle, UNCUT_BYTES } from "../formats/bundles/piece.ts";
import { BundleWriter } from "./bundle_writer.ts";
import { BundledFile } from "./bundled_file.ts";
import { Checks } from "./checks.ts";
import { BINARY, bundlePath, BUNDLES, CATALOGUES } from "./layout.ts";
import { refuseLinksIn } from "./marker.ts";
import { addAndMerge } from "./merge.ts";
import { changeNotes, type OutboxNotes, readNotes } from "./outbox_notes.ts";
import { pack, type Packed, type Source } from "./pack.ts";
import { reusablePieces, storedBundle } from "./reuse.ts";
import { type CacheShelf, outboxShelf, type Shelf } from "./shelves.ts";

/** A source, and the pin that its path had before. */
export interface Addition extends Source {
  earlier?: string;
}

export class Outbox {
  readonly shelf: Shelf;

  /** `spare` gets a second name for each bundle, for an outbox that `git clean` may come to reach. */
  constructor(
    readonly folder: string,
    private readonly reporter: Reporter,
    private readonly spare?: CacheShelf,
  ) {
    this.shelf = outboxShelf(folder);
  }

  /** Those of `hashes` whose bundles are there with their sizes. */
  async entriesOf(hashes: ReadonlySet<string>): Promise<Map<string, Entry>> {
    const sizes = new Map<string, number | undefined>();
    const isThere = (bundle: Bundle): boolean =>
      bundle.size ===
        sizes.getOrInsertComputed(bundle.name, () => statIfAny(this.pathOf(bundle))?.size);
    const found = [...(await this.shelf.catalogues.lookUp(hashes)).values()].flat();
    return new Map(
      found.filter((entry) => bundlesNeeded(entry).every(isThere)).map((
        entry,
      ) => [entry.hash, entry]),
    );
  }

  /** The hashes of all that it holds. */
  async hashes(): Promise<Set<string>> {
    return new Set((await this.shelf.catalogues.entries()).map(({ hash }) => hash));
  }

  file(entry: Entry): BundledFile {
    return new BundledFile(entry, this.shelf.source);
  }

  pathOf(bundle: Bundle): string {
    return join(this.folder, bundlePath(bundle));
  }

  notes(): OutboxNotes {
    return readNotes(this.folder);
  }

  /** The results are in the same order. They are on disk when it resolves. */
  async add(additions: readonly Addition[], task?: Task): Promise<Packed[]> {
    if (additions.length === 0) return [];
    using _lock = await this.#lock();
    const { catalogues } = this.shelf;
    const checks = new Checks(catalogues.backend);
    const sources = additions.map(({ earlier, ...source }): Source =>
      earlier
        ? { ...source, reusable: () => reusablePieces(catalogues, checks, [earlier]) }
        : source
    );
    await using writer = new BundleWriter(async (bundle, bytes) => {
      await checks.put(storedBundle(bundle), uploadOf(bytes, BINARY));
      await this.spare?.stretches.keep(bundle, bytes, this.pathOf(bundle)).catch(ignore(DiskError));
    });
    const packed = await pack(sources, writer, task);
    const entries = await writer.finish();
    await catalogues.backend.flush?.(BUNDLES);
    await addAndMerge(catalogues, entries);
    await this.spare?.remember(entries);

    await changeNotes(this.folder, (notes) => {
      for (const [at, { earlier, size }] of additions.entries()) {
        notes.unpinnedSince.delete(packed[at].hash);
        if (earlier && size > UNCUT_BYTES) notes.follow(packed[at].hash, earlier);
      }
    });
    return packed;
  }

  /** Lets go of what a store has, and of bundles that a killed run has left. */
  async release(hashes: ReadonlySet<string>, isInStore: (path: string) => boolean): Promise<void> {
    if (!statIfAny(this.folder)) return;
    using _lock = await this.#lock();
    const before = namesIn(join(this.folder, BUNDLES));
    await this.#keepOnly((hash) => !hashes.has(hash));
    // Of the rest, the cache has what was sent of them.
    for (const name of new Set(before).difference(new Set(namesIn(join(this.folder, BUNDLES))))) {
      if (!isInStore(bundlePath({ name }))) {
        this.spare?.stretches.of(name).forEach(({ path }) => removeIfPossible(path));
      }
    }
  }

  /** Lets go of what has long been pinned by nothing. `pinned` is asked at most once a day. */
  async expire(pinned: () => ReadonlySet<string> | undefined, nowMs = Date.now()): Promise<void> {
    if (!statIfAny(this.folder) || !this.notes().isLookDue(nowMs)) return;
    using _lock = await this.#lock();
    const held = await this.hashes();
    // A young outbox can have nothing to let go of, and asking takes a walk through the history.
    const isNew = this.notes().lookedAtMs === 0;
    const unpinned = held.difference((!isNew && held.size > 0 && pinned()) || held);
    let expired = new Set<string>();
    await changeNotes(this.folder, (notes) => expired = notes.look(unpinned, nowMs));
    if (expired.size > 0) await this.#keepOnly((hash) => !expired.has(hash));
  }

  async #keepOnly(isKept: (hash: string) => boolean): Promise<void> {
    const { catalogues } = this.shelf;
    const kept = await catalogues.keepOnly(({ hash }) => isKept(hash));
    // Any bundle may hold the only copy of what a damaged catalogue names.
    const [damaged] = catalogues.damaged.intersection(catalogues.files);
    if (damaged) {
      return this.reporter.warn(
        `${
          quote(join(this.folder, CATALOGUES, damaged))
        } is damaged, so the outbox keeps all its bundles. ` +
          `Delete that file once every branch is pushed`,
      );
    }
    const needed = new Set(kept.flatMap(bundlesNeeded).map(({ name }) => name));
    const folder = join(this.folder, BUNDLES);
    await sweep(folder);
    for (const name of namesIn(folder)) {
      if (isHex(name, 64) && !needed.has(name)) {
        await catalogues.backend.remove(bundlePath({ name }));
      }
    }
    const hashes = new Set(kept.map(({ hash }) => hash));
    await changeNotes(this.folder, (notes) => notes.keepOnly(hashes));
  }

  /** Worktrees share it, and bundles that one has written must not look abandoned to another. */
  async #lock(): Promise<Disposable> {
    refuseLinksIn(this.shelf.catalogues.backend.url);
    writing(destinationOf(this.folder), () => mkdirSync(this.folder, { recursive: true }));
    const onWait = (): void =>
      this.reporter.note("waiting for another conta command in this clone");
    const lock = await lockFolder(this.folder, onWait);
    this.shelf.catalogues.forget();
    return lock;
  }
}
