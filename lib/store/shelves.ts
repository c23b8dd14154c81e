// The two places on this machine that keep bundles: a clone's outbox, and the cache.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { FolderBackend } from "../backends/folder.ts";
import { ContaError, ignore } from "../base/errors.ts";
import { silentReporter } from "../base/reporter.ts";
import type { Cache } from "../cache/cache.ts";
import type { Entry } from "../formats/bundles/catalogue.ts";
import type { PieceSource } from "./bundled_file.ts";
import { Catalogues } from "./catalogues.ts";
import { bundlePath } from "./layout.ts";
import { addAndMerge } from "./merge.ts";
import { PieceFiles } from "./piece_files.ts";
import { Stretches } from "./stretches.ts";

export interface Shelf {
  catalogues: Catalogues;
  source: PieceSource;
}

/** An outbox is laid out as a store is. */
export function outboxShelf(folder: string): Shelf {
  const files = new PieceFiles();
  const catalogues = new Catalogues(new FolderBackend(pathToFileURL(folder), silentReporter));
  catalogues.trustsMerges = false;
  return {
    catalogues,
    source: {
      prepare() {},
      read: ({ bundle, start, end }) =>
        files.read(join(folder, bundlePath(bundle)), start, end - start),
    },
  };
}

/** Its catalogues are only hints, copied from the stores'. Hashing the file settles them. */
export class CacheShelf implements Shelf {
  readonly catalogues: Catalogues;
  readonly stretches: Stretches;
  readonly source: PieceSource;

  constructor(private readonly cache: Cache) {
    const backend = new FolderBackend(pathToFileURL(cache.ownFolder), silentReporter);
    this.catalogues = new Catalogues(backend, "catalogues");
    this.stretches = new Stretches(cache);
    this.source = { prepare() {}, read: (piece) => this.stretches.read(piece) };
  }

  /** A cache that cannot be written only costs requests. */
  async remember(entries: readonly Entry[]): Promise<void> {
    if (entries.length === 0) return;
    await Promise.try(() => this.cache.prepare("catalogues"))
      .then(() => addAndMerge(this.catalogues, entries)).catch(ignore(ContaError));
  }
}
