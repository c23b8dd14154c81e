import { lazy, mapAll } from "../base/concurrency.ts";
import type { Services } from "../cache/services.ts";
import type { Content } from "../disk/content.ts";
import type { CachedObject } from "../formats/objects/store.ts";
import type { WorktreeOptions } from "../worktree/worktree.ts";
import type { Indexes, IndexSettings } from "./indexes.ts";
import { type Form, LocalCopies, type LocalSettings } from "./local_copies.ts";
import type { Outputs } from "./outputs.ts";
import { type BlobReference, formatReference, type Reference } from "./reference.ts";

export interface ClientSettings extends IndexSettings, LocalSettings {
  jobs: number;
  objectRepositories: readonly string[];
}

/**
 * One run's way from a reference to verified bytes. Its lookups share one index read and one
 * refresh. All that a hit does not need is loaded on demand.
 */
export class Client {
  readonly indexes: () => Promise<Indexes>;
  readonly #local: LocalCopies;

  constructor(private readonly settings: ClientSettings, private readonly services: Services) {
    this.#local = new LocalCopies(settings, services.cache, services.reporter);
    this.indexes = lazy(async () => new (await import("./indexes.ts")).Indexes(settings, services));
  }

  /** The bytes of a blob, or of an object that is a file. */
  async bytes(reference: Reference): Promise<Content> {
    if (reference.kind !== "object") return await this.#blob(reference, "bytes");
    const { openObject } = await import("../formats/objects/store.ts");
    return openObject(await this.object(reference.hex), this.services.cache.receipts);
  }

  /** The object, from the cache or else from the first repository that has a valid one. */
  async object(hash: string): Promise<CachedObject> {
    const { lookUpObject } = await import("../formats/objects/store.ts");
    const hit = await lookUpObject(this.services.cache, hash);
    if (hit) return hit;
    const { fetchObject } = await import("../formats/objects/fetch_object.ts");
    return fetchObject(this.services, this.settings.objectRepositories, hash);
  }

  /** A plain path for each reference, in order. */
  async paths(references: readonly Reference[]): Promise<string[]> {
    const distinct = new Map(references.map((each) => [formatReference(each), each]));
    const paths = new Map<string, string>();
    await mapAll([...distinct], 2 * this.settings.jobs, async ([text, reference]) => {
      paths.set(text, await this.#path(reference));
    });
    return references.map((reference) => paths.get(formatReference(reference)) ?? "");
  }

  /** For putting what this finds at paths of the user's. */
  async outputs(options: WorktreeOptions): Promise<Outputs> {
    const loaded = await import("./outputs.ts");
    return new loaded.Outputs(this, this.services.cache, this.settings.searchPaths, options);
  }

  async #path(reference: Reference): Promise<string> {
    if (reference.kind === "object") return (await this.object(reference.hex)).path;
    using content = await this.#blob(reference, "path");
    return content.file.path;
  }

  async #blob(reference: BlobReference, form: Form): Promise<Content> {
    const hit = await this.#cachedBlob(reference, form);
    if (hit) return hit;
    const { fetchBlob } = await import("./fetch_blob.ts");
    const { offline, compressedCache } = this.settings;
    const context = { ...this.services, local: this.#local, offline, compressedCache };
    return fetchBlob(context, await this.indexes(), reference, form);
  }

  async #cachedBlob(reference: BlobReference, form: Form): Promise<Content | undefined> {
    if (reference.kind === "sha1") return this.#local.find(reference.hex, reference, form);
    const known = reference.sha1 ?? this.services.cache.sha1For(reference.hex);
    const hit = known && await this.#local.find(known, reference, form);
    if (hit) return hit;
    for (const sha1 of (await this.indexes()).candidatesFor(reference.hex)) {
      const content = sha1 !== known && await this.#local.find(sha1, reference, form);
      if (content) return content;
    }
  }
}
