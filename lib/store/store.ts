// A store as its writers see it: what it holds, and the steps by which content is added to it.
import { type Backend, uploadOf } from "../backends/backend.ts";
import { mapUntilFailure } from "../base/concurrency.ts";
import { ContaError, ignore, messageOf } from "../base/errors.ts";
import type { Services } from "../cache/services.ts";
import { bundlesNeeded, type Entry } from "../formats/bundles/catalogue.ts";
import { type CatalogueFiles, formatNote } from "../formats/bundles/documents.ts";
import type { Bundle, Piece } from "../formats/bundles/piece.ts";
import { objectName } from "../formats/objects/hash.ts";
import { sha256Hex } from "../streams/digests.ts";
import { Catalogues, listCatalogues } from "./catalogues.ts";
import { Checks, namedByHash, type Scrutiny, type Sighting } from "./checks.ts";
import { gatherSmallBundles } from "./gather.ts";
import { BINARY, bundlePath, BUNDLES, CATALOGUES, DOCUMENT, NOTES, OBJECTS } from "./layout.ts";
import { publishList, readList, type SeenList } from "./list.ts";
import { readMarker, writeMarker } from "./marker.ts";
import { mergeIfDue } from "./merge.ts";
import { storedObject } from "./objects.ts";
import { readThrough } from "./read_through.ts";
import { reusablePieces, storedBundle } from "./reuse.ts";

/** Each may be the reading of a whole file, which holds some megabytes. */
const CHECKS_AT_ONCE = 8;

export class Store {
  readonly checks: Checks;
  readonly #catalogues: Catalogues;
  #list: SeenList = { seen: undefined, files: undefined };
  /** The pins that an entry gets wrong, though its bundles are sound. */
  readonly #misstated = new Set<string>();
  #copied: CatalogueFiles = new Map();
  #marker: { id?: string } | undefined;
  /** Without it, writers cannot find each other's catalogues, and so write single objects. */
  canList = false;
  /** Of the bundles and objects that this run has written. */
  sentBytes = 0;

  private constructor(
    readonly backend: Backend,
    sightings: Map<string, Sighting>,
    private readonly services: Services,
  ) {
    this.checks = new Checks(backend, sightings);
    this.#catalogues = new Catalogues(backend, CATALOGUES, () => this.#findCatalogues());
  }

  /** It writes nothing, and there may turn out to be no store. */
  static async open(
    backend: Backend,
    services: Services,
    sightings = new Map<string, Sighting>(),
  ): Promise<Store> {
    const store = new Store(backend, sightings, services);
    store.#marker = await readMarker(backend);
    await store.#catalogues.live();
    return store;
  }

  get id(): string | undefined {
    return this.#marker?.id;
  }

  /** Those of `hashes` that only readers who can list would find, as after a push killed at its last step. */
  async unlisted(hashes: ReadonlySet<string>): Promise<Set<string>> {
    const { files = new Map() } = this.#list;
    if ((await this.#catalogues.live()).every(({ name }) => files.has(name))) return new Set();
    const listed = new Catalogues(this.backend, CATALOGUES, () => Promise.resolve({ files }));
    return new Set((await this.#catalogues.lookUp(hashes)).keys()).difference(
      await listed.lookUp(hashes),
    );
  }

  get hasMarker(): boolean {
    return this.#marker !== undefined;
  }

  /** As one does that an earlier release or `object put` has made. Undefined if that cannot be seen. */
  async hasContent(): Promise<boolean | undefined> {
    if (this.#catalogues.files.size > 0) return true;
    const sample = this.canList ? await this.backend.list(OBJECTS, true) : undefined;
    return sample && sample.size > 0;
  }

  /** Makes this a store, unless it is one. */
  async mark(): Promise<void> {
    if (!this.id) this.#marker = { id: await writeMarker(this.backend, this.hasMarker) };
  }

  /** Those of `hashes` of which it has no good copy. */
  async lacking(
    hashes: ReadonlySet<string>,
    scrutinyOf: (hash: string) => Scrutiny,
  ): Promise<Set<string>> {
    const { checks } = this;
    const found = await this.#catalogues.lookUp(hashes);
    const bundles = [...found.values()].flat().flatMap(bundlesNeeded);
    await checks.statAhead([...new Set(bundles.map(bundlePath))]);
    const toRead = [...found].filter(([hash]) => scrutinyOf(hash) === "read").map(([, entries]) =>
      entries
    );
    const verdicts = await readThrough(this.backend, toRead, this.services);
    const isWhole = async (entry: Entry): Promise<boolean> => {
      const isRight = verdicts.get(entry);
      // For a wrong entry this finds the bundles to blame, so that nothing is built on them.
      const scrutiny = isRight ? "glance" : scrutinyOf(entry.hash);
      const isSound = (bundle: Bundle): Promise<boolean> =>
        checks.isSound(storedBundle(bundle), scrutiny);
      const areSound = (await mapUntilFailure(bundlesNeeded(entry), 2, isSound)).every(Boolean);
      if (areSound && isRight === false) this.#misstated.add(entry.hash);
      return areSound && (isRight ?? scrutiny !== "read");
    };
    const lacking = new Set(hashes);
    await mapUntilFailure([...found], CHECKS_AT_ONCE, async ([hash, entries]) => {
      for (const entry of entries) if (await isWhole(entry)) return void lacking.delete(hash);
    });

    const mayHaveObjects = lacking.size <= CHECKS_AT_ONCE || !this.canList ||
      (await this.backend.list(OBJECTS, true))?.size !== 0;
    if (!mayHaveObjects) return lacking;
    await checks.statAhead([...lacking].map(objectName));
    await mapUntilFailure([...lacking], 2 * CHECKS_AT_ONCE, async (hash) => {
      if (await checks.isSound(storedObject(checks, hash), scrutinyOf(hash))) lacking.delete(hash);
    });
    return lacking;
  }

  reusablePieces(versions: readonly string[]): Promise<Map<string, Piece>> {
    return reusablePieces(
      this.#catalogues,
      this.checks,
      versions.filter((hash) => !this.#misstated.has(hash)),
    );
  }

  /** One that a killed run has left is not sent again. */
  async putBundle(bundle: Bundle, bytes: Uint8Array<ArrayBuffer>): Promise<void> {
    const isSent = await this.checks.put(
      storedBundle(bundle),
      uploadOf(bytes, BINARY, bundle.name),
    );
    if (isSent) this.sentBytes += bundle.size;
  }

  /** Names files whose bundles have been put, and has readers find all that the store holds. */
  async publish(entries: readonly Entry[]): Promise<void> {
    if (!this.canList) return;
    const catalogues = this.#catalogues;
    if (entries.length > 0) {
      await this.backend.flush?.(BUNDLES);
      await catalogues.add(entries);
      await this.#asHousekeeping(this.#merge());
    }
    await publishList(catalogues, () => this.#list);
    if (entries.length > 0) await this.#asHousekeeping(catalogues.removeReplaced());
  }

  /** After catalogues were copied here. Where nobody can list, the list must take its word for them. */
  async publishCopied(files: CatalogueFiles): Promise<void> {
    this.#copied = files;
    this.#catalogues.forget();
    await publishList(this.#catalogues, () => this.#list);
  }

  /** Says who depends on this store. `repository` is a SHA-256 that stands for it. */
  async note(repository: string): Promise<void> {
    const bytes = formatNote(repository);
    const file = namedByHash(`${NOTES}/${await sha256Hex(bytes)}`, bytes.length);
    await this.checks.put(file, uploadOf(bytes, DOCUMENT));
  }

  #merge(): Promise<void> {
    return mergeIfDue(this.#catalogues, async (chosen) => {
      const put = (bundle: Bundle, bytes: Uint8Array<ArrayBuffer>): Promise<void> =>
        this.putBundle(bundle, bytes);
      const moved = await gatherSmallBundles(this.backend, chosen, put);
      await this.backend.flush?.(BUNDLES);
      return moved;
    });
  }

  /** The store is right without it. Keys often may not delete, and another writer may be at it too. */
  async #asHousekeeping(work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      ignore(ContaError)(error);
      this.services.reporter.detail(`left the catalogues as they are: ${messageOf(error)}`);
      this.#catalogues.forget();
    }
  }

  /** The list is read first, so that it is never newer than the listing that it is held against. */
  async #findCatalogues(): Promise<{ files: CatalogueFiles; likely?: CatalogueFiles }> {
    this.#list = await readList(this.backend);
    const listing = await listCatalogues(this.backend);
    if (this.canList && !listing) {
      throw new ContaError("the store has stopped answering listings: run the command again");
    }
    this.canList = listing !== undefined;
    return {
      files: listing ?? new Map([...this.#list.files ?? [], ...this.#copied]),
      likely: this.#list.files,
    };
  }
}
