import { mapAll, Slots } from "../base/concurrency.ts";
import type { Reporter } from "../base/reporter.ts";
import { Cache } from "../cache/cache.ts";
import type { Context } from "../cache/context.ts";
import type { Config } from "../config.ts";
import type { Content } from "../disk/open_file.ts";
import type { Network } from "../net/network.ts";
import type { Indexes } from "./indexes.ts";
import { type Form, LocalCopies } from "./local_copies.ts";
import { type BlobReference, formatReference, type Reference } from "./reference.ts";

/**
 * One run's way from a reference to verified bytes. Its lookups share one index read, one refresh
 * and one set of connections. All that a hit does not need is loaded on demand.
 */
export class Client implements Context {
  readonly cache: Cache;
  readonly local: LocalCopies;
  /** Held from a blob's lock to its last byte, so the next request leaves while that one is synced. */
  readonly transfers: Slots;
  #network: Promise<Network> | undefined;
  #indexes: Promise<Indexes> | undefined;

  constructor(readonly config: Config, readonly reporter: Reporter) {
    this.cache = new Cache(config.cache);
    this.transfers = new Slots(config.jobs);
    this.local = new LocalCopies(config, this.cache, reporter);
  }

  /** An arrow, so that it can be handed to the formats, which call it only on a miss. */
  readonly network = (): Promise<Network> =>
    this.#network ??= import("../net/network.ts").then(({ Network }) =>
      new Network(this.config, this.reporter, () => this.cache.place("tmp"))
    );

  indexes(): Promise<Indexes> {
    return this.#indexes ??= import("./indexes.ts").then(({ Indexes }) =>
      new Indexes(this.config, this.cache, this.reporter, this.network)
    );
  }

  /** The bytes of a blob, or of an object that is a file. */
  async bytes(reference: Reference): Promise<Content> {
    if (reference.kind !== "object") return await this.blob(reference, "bytes");
    const { objectContent } = await import("../formats/objects/store.ts");
    return objectContent(this, reference.hex);
  }

  async blob(reference: BlobReference, form: Form): Promise<Content> {
    const hit = await this.cachedBlob(reference, form);
    if (hit) return hit;
    const { fetchBlob } = await import("./fetch_blob.ts");
    return fetchBlob(this, reference, form);
  }

  async cachedBlob(reference: BlobReference, form: Form): Promise<Content | undefined> {
    if (reference.kind === "sha1") return this.local.find(reference.hex, reference, form);
    const known = this.cache.sha1For(reference.hex);
    const hit = known && await this.local.find(known, reference, form);
    if (hit) return hit;
    for (const sha1 of (await this.indexes()).candidatesFor(reference.hex)) {
      const content = sha1 !== known && await this.local.find(sha1, reference, form);
      if (content) return content;
    }
  }

  /** A plain path for each reference, in order. */
  async paths(references: readonly Reference[]): Promise<string[]> {
    const distinct = new Map(references.map((each) => [formatReference(each), each]));
    const paths = new Map(
      await mapAll([...distinct], 2 * this.config.jobs, async ([text, reference]) => {
        return [text, await this.#path(reference)] as const;
      }),
    );
    return references.map((reference) => paths.get(formatReference(reference)) ?? "");
  }

  async #path(reference: Reference): Promise<string> {
    if (reference.kind === "object") {
      const { cachedObject } = await import("../formats/objects/store.ts");
      return (await cachedObject(this, reference.hex)).path;
    }
    using content = await this.blob(reference, "path");
    return content.file.path;
  }
}
