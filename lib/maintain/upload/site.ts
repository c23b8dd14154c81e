// An index and the meta.json that vouches for it cannot be replaced in one step. So the new index
// goes up under a name of its own, and meta.json points there while the usual name is replaced.
import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import { Index, INDEX_LOCATION, parseMeta } from "../../formats/index/published.ts";
import { isUrl } from "../../net/location.ts";
import { type Backend, readSmall, type Seen } from "../../backends/backend.ts";
import { escapeProblem } from "../../worktree/names.ts";
import { GENERATOR_TAG } from "../site/page.ts";
import { JSON_TYPE, type LocalFiles, type Plan, type Write, writeOf } from "./plan.ts";

const PAGE = "index.html";

export function planSite(files: LocalFiles, store: Backend): Plan | undefined {
  const versions = files.matching(/^version\/\d+\/meta\.json$/).map((meta) =>
    new Version(files, dirname(meta))
  );
  if (versions.length === 0) return undefined;
  const isPage = files.names.includes(PAGE) && files.read(PAGE).includes(GENERATOR_TAG);
  const extras = [
    ...files.matching(/^version\/\d+\/shards\.json$/).map((name) =>
      writeOf(name, files.read(name), JSON_TYPE)
    ),
    ...files.matching(/^\.nojekyll$/).map((name) => writeOf(name, "", "text/plain")),
    ...isPage ? [writeOf(PAGE, files.read(PAGE), "text/html; charset=utf-8")] : [],
  ];
  return {
    parcels: [],
    // meta.json is read last, so that the check below covers whoever wrote the others.
    mutable: [
      ...extras.map(({ name }) => name),
      ...versions.flatMap(({ copy, index, meta }) => [copy.name, index.name, meta.name]),
    ],
    async writes(seen) {
      if (isPage && seen.get(PAGE)?.bytes.includes(GENERATOR_TAG) === false) {
        throw new ContaError(`the store's ${PAGE} is someone else's page: name another location`);
      }
      const writes: Write[] = [];
      for (const version of versions) writes.push(...await version.writes(store, seen));
      return [...writes, ...extras];
    },
  };
}

class Version {
  readonly index: Write;
  readonly meta: Write;
  /** The index under a name that its hash decides. */
  readonly copy: Write;
  readonly #copyLocation: string;

  constructor(files: LocalFiles, private readonly folder: string) {
    const local = (name: string): Write =>
      writeOf(`${folder}/${name}`, files.read(`${folder}/${name}`), JSON_TYPE);
    [this.index, this.meta] = [local(INDEX_LOCATION), local("meta.json")];
    const { location, sha256 } = parseMeta(this.meta.bytes);
    const found = createHash("sha256").update(this.index.bytes).digest("hex");
    if (location !== INDEX_LOCATION || found !== sha256) {
      throw new ContaError(
        `${quote(join(files.folder, this.index.name))} is not the index that meta.json names. ` +
          `Run "conta build" and "conta site" again.`,
      );
    }
    this.#copyLocation = `generated/${sha256}.json`;
    this.copy = { ...this.index, name: `${folder}/${this.#copyLocation}` };
  }

  async writes(store: Backend, seen: ReadonlyMap<string, Seen | undefined>): Promise<Write[]> {
    const [meta, index] = [seen.get(this.meta.name), seen.get(this.index.name)];
    if (meta?.bytes.equals(this.meta.bytes) && index?.bytes.equals(this.index.bytes)) return [];
    const { location = INDEX_LOCATION } = meta ? parseMeta(meta.bytes) : {};
    if (escapeProblem(location) || isUrl(location)) {
      throw new ContaError(
        `the store's ${this.meta.name} names an index elsewhere: name another location`,
      );
    }
    const current = location === INDEX_LOCATION
      ? index
      : await readSmall(store, `${this.folder}/${location}`);
    if (current) this.#refuseLoss(current.bytes);

    const pointer = Buffer.from(this.meta.bytes).toString()
      .replace(`"${INDEX_LOCATION}"`, `"${this.#copyLocation}"`);
    return [this.copy, writeOf(this.meta.name, pointer, JSON_TYPE), this.index, this.meta];
  }

  #refuseLoss(stored: Uint8Array): void {
    const ours = new Index(this.index.bytes, false);
    const lost = new Index(stored, false).entries().filter(({ sha256, shards }) => {
      const kept = ours.find(sha256).flatMap((entry) => entry.shards.map(({ id }) => id));
      return kept.length === 0 || shards.some(({ id }) => !kept.includes(id));
    });
    if (lost.length === 0) return;
    throw new ContaError(
      `the store's index has ${
        counted(lost.length, "entry", "entries")
      } that this one would lose, ` +
        `such as ${quote(lost[0].description || lost[0].sha256)}. Pull the index repository, run ` +
        `"conta build" and "conta site", then upload again.`,
    );
  }
}
