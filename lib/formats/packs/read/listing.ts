import { packFileName, type PackName, parsePackPath } from "../format/names.ts";
import type { Manifest } from "../format/schemas.ts";
import type { ListedFile } from "./host.ts";

export type Pack = PackName & ListedFile;

/** The files of a vault, as `manifest.json` lists them in place of a folder listing. */
export class Listing {
  readonly files = new Map<string, ListedFile>();
  readonly dataPacks: Pack[] = [];
  /** Only those that have their data pack. */
  readonly indexPacks: Pack[];
  readonly #indexesByCommit: Map<string, Pack[]>;
  readonly #dataByName: Map<string, Pack>;
  readonly #snapshots: Map<string, Pack>;

  constructor(readonly manifest: Manifest) {
    const indexes: Pack[] = [];
    for (const { file_id: path, size, sha256 } of manifest.objects) {
      const name = parsePackPath(path);
      // A pack's own name says how large it must be.
      const pack = name && { ...name, path, sha256 };
      this.files.set(path, pack ?? { path, size, sha256 });
      if (pack) (pack.isIndex ? indexes : this.dataPacks).push(pack);
    }
    // Not by folder too, since a compaction that was cut short leaves the two apart.
    const pairing = ({ epoch, commit }: Pack): string => `${epoch} ${commit}`;
    const paired = new Set(this.dataPacks.map(pairing));
    this.indexPacks = indexes.filter((pack) => paired.has(pairing(pack)));
    this.#indexesByCommit = Map.groupBy(this.indexPacks, ({ commit }) => commit);
    this.#dataByName = new Map(this.dataPacks.map((pack) => [packFileName(pack), pack]));
    this.#snapshots = new Map(
      this.dataPacks.filter(({ folder }) => folder === "snapshots").map((
        pack,
      ) => [pack.commit, pack]),
    );
  }

  indexesOf(commit: string): Pack[] {
    return this.#indexesByCommit.get(commit) ?? [];
  }

  /** The live snapshot data pack named after `commit`. */
  snapshotOf(commit: string): Pack | undefined {
    return this.#snapshots.get(commit);
  }

  /** By an entry of `data_packs`, whose folder, if it has one, may be out of date. */
  dataPack(name: string): Pack | undefined {
    return this.#dataByName.get(name.slice(name.lastIndexOf("/") + 1));
  }
}
