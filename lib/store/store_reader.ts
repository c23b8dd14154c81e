// What a store's catalogues say, for someone who may be unable to list them.
import type { Backend } from "../backends/backend.ts";
import { ignore } from "../base/errors.ts";
import type { CatalogueFiles } from "../formats/bundles/documents.ts";
import { SourceError } from "../net/transport.ts";
import { Catalogues, type Found, listCatalogues } from "./catalogues.ts";
import { CATALOGUES } from "./layout.ts";
import { readList } from "./list.ts";

export class StoreReader {
  readonly #catalogues: Catalogues;
  #isListing = false;
  #hasList = false;
  /** Whether a list or a listing has shown what the store has. */
  isKnown = false;
  /** Why the list could not be read, if the host refused. */
  refusal: SourceError | undefined;

  constructor(readonly backend: Backend) {
    this.#catalogues = new Catalogues(backend, CATALOGUES, () => this.#find());
  }

  get hasDamage(): boolean {
    return this.#catalogues.hasDamage;
  }

  /** The list answers most lookups. The rest go to the listing, which is the truth. */
  async lookUp(hashes: ReadonlySet<string>): Promise<Found> {
    const catalogues = this.#catalogues;
    while (true) {
      const [wasListing, wasTrusting] = [this.#isListing, catalogues.trustsMerges];
      const found = await catalogues.lookUp(hashes);
      // With no list, no push to it has finished, and it may be a host that takes WebDAV's methods badly.
      const mayList = this.#hasList || !this.backend.url.protocol.startsWith("http");
      const isFinal = wasListing && !(wasTrusting && catalogues.hasDamage);
      if (found.size === hashes.size || !mayList || isFinal) return found;
      // A parallel lookup may have taken this step already.
      if (this.#isListing !== wasListing || catalogues.trustsMerges !== wasTrusting) continue;
      catalogues.trustsMerges = wasTrusting && !catalogues.hasDamage;
      this.#isListing = true;
      catalogues.forget();
    }
  }

  async #find(): Promise<{ files: CatalogueFiles; likely?: CatalogueFiles }> {
    const likely = this.#catalogues.files;
    // A host of plain objects may refuse in any way, and is then asked for the object.
    const orNothing = (error: unknown): undefined => {
      if (!(error instanceof SourceError) || error.kind !== "permanent") throw error;
      this.refusal ??= error;
    };
    const listing = this.#isListing
      ? await listCatalogues(this.backend).catch(ignore(SourceError))
      : undefined;
    if (listing) {
      this.isKnown = true;
      return { files: listing, likely };
    }
    if (this.#isListing && !this.isKnown) return { files: likely };
    const { seen, files } = await readList(this.backend).catch(orNothing) ?? {};
    this.#hasList ||= seen !== undefined;
    this.isKnown ||= files !== undefined;
    return { files: files ?? new Map() };
  }
}
