import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import type { Reporter } from "../../base/reporter.ts";
import { quote } from "../../base/text.ts";
import { readTextIfAny } from "../../disk/read.ts";
import { replaceFiles } from "../../disk/replace.ts";
import { inNaturalOrder } from "../../formats/index/order.ts";
import { Index } from "../../formats/index/published.ts";
import { type Codec, CODECS, RAW } from "../../streams/codecs.ts";
import { checkRepository } from "../check.ts";
import { type Built, conclude } from "../repository.ts";
import type { Catalogue } from "./explorer.ts";
import { GENERATOR_TAG, renderPage } from "./page.ts";

/** Writes the explorer and a copy of `version/`, so that the folder is an entry point once hosted. */
export async function writeSite(folder: string, reporter: Reporter): Promise<void> {
  const findings = new Findings();
  const { built } = checkRepository(findings);
  conclude(findings, reporter, "No site was written. Mend that first.");
  const page = join(folder, "index.html");
  if (readTextIfAny(page)?.includes(GENERATOR_TAG) === false) {
    throw new ContaError(
      `${quote(page)} is someone else's page: move it away, or name another folder`,
    );
  }
  const published = built.flatMap(({ version, indexPath }) => [
    indexPath,
    `${version.folder}/shards.json`,
    `${version.folder}/meta.json`,
  ]);
  await replaceFiles([
    ...published.map((path) => [join(folder, path), readFileSync(path)] as const),
    [page, renderPage(catalogueOf(built[0]))],
    // Tells GitHub Pages to serve the files as they are.
    [join(folder, ".nojekyll"), ""],
  ]);
}

function catalogueOf({ version, index: text }: Built): Catalogue {
  // Read as a remote index is, which leaves only http and https URLs.
  const index = new Index(new TextEncoder().encode(text), false);
  const entries = inNaturalOrder(index.entries());
  const locations = Map.groupBy(entries.flatMap((entry) => entry.shards), ({ id }) => id);
  // A companion's form gets a column only in a store that has it.
  const isUsed = (codec: Codec): boolean =>
    entries.some(({ shards }) => shards.some(({ sizes }) => sizes.has(codec)));
  const codecs = CODECS.filter((codec) => codec === RAW || isUsed(codec));
  return {
    formats: codecs.map(({ name }) => name),
    shards: Array.from(version.table, ([id, row]) => {
      const [repo, blobs] = [row.get("repo"), locations.get(id) ?? []];
      return {
        id,
        link: typeof repo === "string" && /^https?:\/\//i.test(repo) ? repo : undefined,
        blobs: blobs.length,
        bytes: codecs.map((codec) =>
          blobs.reduce((sum, { sizes }) => sum + (sizes.get(codec) ?? 0), 0)
        ),
      };
    }),
    rows: entries.map((entry) => {
      const copies = index.copiesOf(entry);
      const linkTo = (id: string, codec: Codec): string | undefined =>
        copies.find((copy) => copy.shard === id && copy.codec === codec)?.url.href;
      return {
        description: entry.description,
        sha256: entry.sha256,
        sha1: entry.sha1,
        size: entry.shards[0]?.rawSize ?? 0,
        date: entry.firstIndexedAt ?? "",
        locations: entry.shards.map(({ id, sizes }) => ({
          id,
          files: Array.from(
            sizes,
            ([codec, size]) => ({ format: codec.name, size, link: linkTo(id, codec) }),
          ),
        })),
      };
    }),
  };
}
