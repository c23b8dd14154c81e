// The catalogues of a store, an outbox or the cache, taken together.
import { type Backend, uploadOf } from "../backends/backend.ts";
import { mapUntilFailure } from "../base/concurrency.ts";
import { DataError } from "../base/errors.ts";
import { isHex } from "../base/text.ts";
import { catalogueOf, type Entry } from "../formats/bundles/catalogue.ts";
import type { CatalogueFiles } from "../formats/bundles/documents.ts";
import { NotServedError } from "../net/transport.ts";
import { sha256Hex } from "../streams/digests.ts";
import { Checks, namedByHash } from "./checks.ts";
import { BINARY, CATALOGUES } from "./layout.ts";
import { GoneError, OpenCatalogue } from "./open_catalogue.ts";

const OPENED_AT_ONCE = 8;
/** Each time that a catalogue goes, another writer has finished a merge. */
const LOOKS = 5;

/** A hash may have several entries, so that a bad one never hides a good one. */
export type Found = Map<string, Entry[]>;

/** A damaged catalogue is passed over, so what it named counts as not there. */
export class Catalogues {
  /** The names of those that were found damaged. */
  readonly damaged = new Set<string>();
  readonly #opened = new Map<string, Promise<OpenCatalogue>>();
  #live: Promise<OpenCatalogue[]> | undefined;
  #hasLostOne = false;
  /** If not, those that others replace are read too, as where a merged one may be damaged. */
  trustsMerges = true;
  /** As of the last look, those that others replace included. */
  files: CatalogueFiles = new Map();

  /** `find` says which there are. Those of them that are `likely` to be live are opened first. */
  constructor(
    readonly backend: Backend,
    private readonly folder = CATALOGUES,
    private readonly find: () => Promise<{ files: CatalogueFiles; likely?: CatalogueFiles }> =
      async () => ({ files: await listCatalogues(backend, folder) ?? new Map() }),
  ) {}

  /** Those that no other replaces. It looks once, until `forget` is called. */
  live(): Promise<OpenCatalogue[]> {
    return this.#live ??= this.#load();
  }

  forget(): void {
    this.#live = undefined;
  }

  async lookUp(hashes: ReadonlySet<string>): Promise<Found> {
    for (let looks = 1;; looks++) {
      const answers = await mapUntilFailure(
        await this.live(),
        OPENED_AT_ONCE,
        (each) =>
          this.tolerating(each.name, each.lookUp(hashes, () => this.damaged.add(each.name))),
      );
      const found = Map.groupBy(answers.flatMap((each) => each ?? []), ({ hash }) => hash);
      const isStale = answers.includes(undefined) && this.#hasLostOne;
      if (!isStale || found.size === hashes.size || looks === LOOKS) return found;
      this.forget();
    }
  }

  async add(entries: readonly Entry[]): Promise<void> {
    if (entries.length > 0) await this.write(await catalogueOf(entries));
  }

  async write(bytes: Buffer<ArrayBuffer>): Promise<void> {
    const hash = await sha256Hex(bytes);
    const file = namedByHash(`${this.folder}/${hash}`, bytes.length);
    for (let tries = 1;; tries++) {
      try {
        await new Checks(this.backend).put(file, uploadOf(bytes, BINARY, hash), true);
        break;
      } catch (error) {
        // Another writer may have merged and deleted it before it could be checked.
        if (!(error instanceof NotServedError) || tries === LOOKS) throw error;
      }
    }
    await this.backend.flush?.(this.folder);
    this.forget();
  }

  /** Deletes those that others replace, once those others have been read through. */
  async removeReplaced(): Promise<void> {
    for (const each of await this.live()) {
      const replaced = each.head.replaces.filter((name) => this.files.has(name));
      if (replaced.length === 0) continue;
      await this.tolerating(each.name, each.check());
      if (!this.damaged.has(each.name)) await this.#remove(replaced);
    }
    this.forget();
  }

  /** The entries of all that can be read. */
  async entries(): Promise<Entry[]> {
    const all: Entry[][] = [];
    for (const each of await this.live()) {
      all.push(await this.tolerating(each.name, each.entries()) ?? []);
    }
    return all.flat();
  }

  get hasDamage(): boolean {
    return this.damaged.intersection(this.files).size > 0;
  }

  /** For a folder of this machine's. A damaged catalogue stays as it is. Resolves to what is kept of the rest. */
  async keepOnly(isKept: (entry: Entry) => boolean): Promise<Entry[]> {
    this.forget();
    const all = await this.entries();
    const kept = all.filter(isKept);
    if (kept.length === all.length) return kept;
    const old = [...new Set(this.files.keys()).difference(this.damaged)];
    if (kept.length > 0) await this.write(await catalogueOf(kept, old));
    await this.#remove(old);
    this.forget();
    return kept;
  }

  /** Undefined if `reading` finds the catalogue damaged or gone. */
  async tolerating<T>(name: string, reading: Promise<T>): Promise<T | undefined> {
    try {
      return await reading;
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      if (error instanceof GoneError) this.#hasLostOne = true;
      this.damaged.add(name);
    }
  }

  async #load(): Promise<OpenCatalogue[]> {
    for (let looks = 1;; looks++) {
      this.#hasLostOne = false;
      const before = this.files;
      const { files, likely } = await this.find();
      this.files = files;
      const live = await this.#openLive(files, likely);
      const isAsBefore = new Set(files.keys()).symmetricDifference(before).size === 0;
      if (!this.#hasLostOne || isAsBefore || looks === LOOKS) return live;
    }
  }

  /** Where writers may not delete, most are replaced, and the larger ones say which. */
  async #openLive(files: CatalogueFiles, likely?: CatalogueFiles): Promise<OpenCatalogue[]> {
    const rank = (name: string): number => likely?.has(name) ? 1 : 0;
    let waiting = [...files].sort(([a, aSize], [b, bSize]) => rank(b) - rank(a) || bSize - aSize);
    const opened: OpenCatalogue[] = [];
    const replaced = new Set<string>();
    while (waiting.length > 0) {
      const count = waiting.filter(([name]) => rank(name) > 0).length || OPENED_AT_ONCE;
      await mapUntilFailure(waiting.splice(0, count), 2 * OPENED_AT_ONCE, async ([name, size]) => {
        const opening = this.#opened.getOrInsertComputed(
          `${name} ${size}`,
          () => OpenCatalogue.open(this.backend, this.folder, name, size),
        );
        const catalogue = await this.tolerating(name, opening);
        if (catalogue) opened.push(catalogue);
        if (this.trustsMerges) catalogue?.head.replaces.forEach((each) => replaced.add(each));
      });
      waiting = waiting.filter(([name]) => !replaced.has(name));
    }
    return opened.filter(({ name }) => !replaced.has(name)).sort((a, b) => a.size - b.size);
  }

  async #remove(names: readonly string[]): Promise<void> {
    await mapUntilFailure(
      names,
      OPENED_AT_ONCE,
      (name) => this.backend.remove(`${this.folder}/${name}`),
    );
  }
}

/** Undefined where listing is not offered. */
export async function listCatalogues(
  backend: Backend,
  folder = CATALOGUES,
): Promise<CatalogueFiles | undefined> {
  const files = await backend.list(folder);
  return files && new Map(files.entries().filter(([name]) => isHex(name, 64)));
}
