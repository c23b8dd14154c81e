import { DataError } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { type Commit, NewerSchemaError } from "../format/schemas.ts";
import { SignatureError } from "./commits.ts";
import type { Pack } from "./listing.ts";
import { type IndexSource, PackIndex } from "./pack_index.ts";
import type { Trust } from "./trust.ts";

/** Chooses among a vault's index packs, and opens each at most once. */
export class PackIndexes {
  readonly #opened = new Map<Pack, Promise<PackIndex | undefined>>();
  readonly #warned = new Set<string>();

  constructor(
    private readonly source: IndexSource,
    private readonly trust: Trust,
    private readonly reporter: Reporter,
  ) {}

  /** A usable index of that kind for `commit`, by its author if there is one. Undefined is a gap. */
  async of(commit: Commit, kind: "commit" | "snapshot"): Promise<PackIndex | undefined> {
    const packs = this.source.listing.indexesOf(commit.id)
      .filter(({ folder }) => folder === "archive" || folder === `${kind}s`)
      // In an archive the kinds are mixed, and a snapshot's index is the larger.
      .sort((a, b) => kind === "commit" ? a.size - b.size : b.size - a.size);
    const others: PackIndex[] = [];
    let refusal: SignatureError | undefined;
    for (const pack of packs) {
      const index = await this.#open(pack, commit).catch((error: unknown) => {
        if (!(error instanceof SignatureError)) throw error;
        refusal = error;
      });
      if (index?.header.kind !== kind) continue;
      if (index.header.author_key_id === commit.author_key_id) return index;
      others.push(index);
    }
    const accepted = others.find(({ signer }) => this.trust.accepts(signer));
    if (accepted) {
      this.trust.include(accepted.signer);
      return accepted;
    }
    if (others.length > 0) {
      throw this.source.commits.unknownSigner(others[0].signer, `the index ${others[0].pack.path}`);
    }
    if (refusal) throw refusal;
  }

  /** An index that cannot be used is a gap, which the trees themselves can fill. */
  async orGap<T>(reading: Promise<T>): Promise<T | undefined> {
    try {
      return await reading;
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      if (this.#warned.has(error.message)) return undefined;
      this.#warned.add(error.message);
      const level = error instanceof NewerSchemaError ? "detail" : "warn";
      this.reporter[level](`${error.message}; reading the trees instead`);
    }
  }

  #open(pack: Pack, commit: Commit): Promise<PackIndex | undefined> {
    return this.#opened.getOrInsertComputed(
      pack,
      () => this.orGap(PackIndex.open(this.source, pack, commit)),
    );
  }
}
