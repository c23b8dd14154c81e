import { lazy, mapAll } from "../base/concurrency.ts";
import type { Area } from "../cache/cache.ts";
import type { Services } from "../cache/services.ts";
import type { Content } from "../disk/content.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { lstatIfAny } from "../disk/open_file.ts";
import type { CachedObject } from "../formats/objects/cached.ts";
import type { UrlSettings } from "../formats/urls/job.ts";
import { nodeFs } from "../platform/native.ts";
import type { Use } from "../store/finder.ts";
import type { Indexes } from "./indexes.ts";
import { type Form, LocalCopies, type LocalSettings } from "./local_copies.ts";
import type { MissContext } from "./miss.ts";
import type { Origins } from "./origins.ts";
import type { Ledger, OutputOptions, Outputs } from "./outputs.ts";
import { type BlobReference, formatReference, type Reference } from "./reference.ts";

export interface ClientSettings extends LocalSettings, UrlSettings {
  jobs: number;
}

/**
 * One run's way from a reference to verified bytes. Its lookups share one index read and one
 * refresh. All that a hit does not need is loaded on demand.
 */
export class Client {
  readonly indexes: () => Promise<Indexes>;
  readonly #local: LocalCopies;
  #expected = (): ReadonlySet<string> => new Set();

  readonly #hasShelves = lazy(async () =>
    lstatIfAny(this.services.cache.path("catalogues")) !== undefined ||
    (await this.outboxes()).length > 0
  );

  /** Undefined where nothing can have bundles, which spares the loading of all their code. */
  readonly #finder = lazy(async () => {
    const isNeeded = await this.#hasShelves() || (await this.origins()).repositories.length > 0;
    if (!isNeeded) return undefined;
    const { Finder } = await import("../store/finder.ts");
    return new Finder(this.services, await this.outboxes(), () => this.#expected());
  });

  constructor(
    private readonly settings: ClientSettings,
    private readonly services: Services,
    readonly origins: () => Promise<Origins>,
    /** The folders of the clone that the run is in. */
    readonly outboxes: () => Promise<string[]>,
  ) {
    this.#local = new LocalCopies(settings, services.cache, services.reporter);
    this.indexes = lazy(async () => {
      const { entryPoints } = await origins();
      return new (await import("./indexes.ts")).Indexes({ ...settings, entryPoints }, services);
    });
  }

  /** The bytes of a blob, or of an object that is a file. */
  async bytes(reference: Reference): Promise<Content> {
    if (reference.kind !== "object") return await this.#blob(reference, "bytes");
    const { openObject } = await objectStore();
    return openObject(await this.object(reference), this.services.cache.receipts);
  }

  /** The object, from the cache or else from the first repository that has a valid one. */
  async object(reference: Reference): Promise<CachedObject> {
    return await this.#cachedObject(reference.hex) ??
      (await misses()).missObject(await this.#missContext(), reference);
  }

  /** These are about to be asked for, so what a store has in bundles is fetched together. */
  expect(references: readonly Reference[]): void {
    let hashes: Set<string> | undefined;
    this.#expected = () =>
      hashes ??= new Set(
        references.filter((each) => this.#mayBeBundled(each)).map(({ hex }) => hex),
      );
  }

  /** Runs `use` on content that lies in bundles, and keeps no plain copy. Undefined if there is none such. */
  async bundled<T>(reference: Reference, use: Use<T>, isLocalOnly = false): Promise<T | undefined> {
    const { hex } = reference;
    const finder = (this.#expected().has(hex) || this.#mayBeBundled(reference)) &&
      await this.#finder();
    if (!finder) return undefined;
    const local = await finder.useLocal(hex, use);
    if (local !== undefined || isLocalOnly) return local;
    return (await (await repositories()).useStored(finder, await this.origins(), hex, use))?.result;
  }

  /** A plain path for each reference, in order. */
  async paths(references: readonly Reference[]): Promise<string[]> {
    const distinct = new Map(references.map((each) => [formatReference(each), each]));
    const paths = new Map<string, string>();
    if (distinct.size > 1) this.expect([...distinct.values()]);
    const jobs = filesAtOnce(Math.min(distinct.size, 4 * this.settings.jobs));
    await mapAll([...distinct], jobs, async ([text, reference]) => {
      paths.set(text, await this.#path(reference));
    });
    return references.map((reference) => paths.get(formatReference(reference)) ?? "");
  }

  /** For putting what this finds at paths of the user's. */
  async outputs(options: OutputOptions, ledger?: Ledger): Promise<Outputs> {
    const loaded = await import("./outputs.ts");
    return new loaded.Outputs(
      this,
      this.services.cache,
      this.settings.searchPaths,
      options,
      ledger,
    );
  }

  /** A plain copy in the cache is quicker to use. */
  #mayBeBundled({ kind, hex }: Reference): boolean {
    const { cache } = this.services;
    const isIn = (area: Area): boolean => nodeFs().existsSync(cache.path(area, hex));
    return kind !== "sha1" && !isIn("objects") && !isIn("names");
  }

  async #path(reference: Reference): Promise<string> {
    if (reference.kind === "object") return (await this.object(reference)).path;
    using content = await this.#blob(reference, "path");
    return content.file.path;
  }

  async #blob(reference: BlobReference, form: Form): Promise<Content> {
    return await this.#cachedBlob(reference, form) ??
      (await misses()).missBlob(await this.#missContext(), reference, form);
  }

  async #missContext(): Promise<MissContext> {
    const { settings, indexes } = this;
    const { offline, compressedCache } = settings;
    const origins = await this.origins();
    return {
      ...this.services,
      local: this.#local,
      offline,
      compressedCache,
      settings,
      origins,
      finder: await this.#finder(),
      indexes,
    };
  }

  async #cachedObject(hash: string): Promise<CachedObject | undefined> {
    const { cache } = this.services;
    const plain = lstatIfAny(cache.path("objects", hash)) &&
      await (await objectStore()).lookUpObject(cache, hash);
    if (plain || !await this.#hasShelves()) return plain;
    const { unpackToCache } = await import("../store/unpack.ts");
    return await (await this.#finder())?.useLocal(hash, (file) => unpackToCache(cache, file));
  }

  async #cachedBlob(reference: BlobReference, form: Form): Promise<Content | undefined> {
    const { cache } = this.services;
    if (reference.kind === "sha1") return this.#local.find(reference.hex, reference, form);
    const known = reference.sha1 || cache.sha1For(reference.hex);
    const hit = known && await this.#local.find(known, reference, form);
    if (hit) return hit;
    // A plain file's ObjectHash is its SHA-256.
    const object = await this.#cachedObject(reference.hex);
    if (object) return (await objectStore()).openPlainFile(object, cache.receipts);

    const { entryPoints, sourceOf } = await this.origins();
    if (entryPoints.length === 0 && sourceOf) return undefined;
    for (const sha1 of (await this.indexes()).candidatesFor(reference.hex)) {
      const content = sha1 !== known && await this.#local.find(sha1, reference, form);
      if (content) return content;
    }
  }
}

const objectStore = lazy(() => import("../formats/objects/cached.ts"));
const misses = lazy(() => import("./miss.ts"));
const repositories = lazy(() => import("./repositories.ts"));
