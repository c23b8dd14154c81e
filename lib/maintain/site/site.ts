import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import type { Reporter } from "../../base/reporter.ts";
import { quote } from "../../base/text.ts";
import { statIfAny } from "../../disk/open_file.ts";
import { realPathIfAny } from "../../disk/paths.ts";
import { readTextIfAny } from "../../disk/read.ts";
import { replaceFiles } from "../../disk/replace.ts";
import { inNaturalOrder } from "../../formats/index/order.ts";
import { Index } from "../../formats/index/published.ts";
import { type Codec, CODECS, RAW } from "../../streams/codecs.ts";
import { checkRepository } from "../check.ts";
import { type Built, conclude, PUBLIC_QUERY } from "../repository.ts";
import type { Catalogue } from "./explorer.ts";
import { GENERATOR_TAG, renderPage } from "./page.ts";

/** Writes the explorer and a copy of `version/`, so that the folder is an entry point once hosted. */
export async function writeSite(folder: string, reporter: Reporter): Promise<void> {
  const findings = new Findings();
  const { built } = checkRepository(findings);
  conclude(findings, reporter, "No site was written. Mend that first.");
  checkTemplates(built, reporter);
  const page = join(folder, "index.html");
  const copies = built
    .flatMap((
      { version, indexPath },
    ) => [indexPath, `${version.folder}/shards.json`, `${version.folder}/meta.json`])
    .map((path) => [join(folder, path), readFileSync(path)] as const);
  refuseOthersFiles(folder, page, copies.map(([path]) => path));
  // Tells GitHub Pages to serve the files as they are.
  const noJekyll = join(folder, ".nojekyll");
  // The page goes first, because it is what marks the folder as a site.
  await replaceFiles([
    [page, renderPage(catalogueOf(built[0]))],
    ...copies,
    ...statIfAny(noJekyll) ? [] : [[noJekyll, ""] as const],
  ]);
}

function checkTemplates(built: readonly Built[], reporter: Reporter): void {
  const urls = built.flatMap(({ version }) => [...version.table.values()])
    .flatMap((row) => URL.parse(String(row.get("url"))) ?? []);
  if (urls.some(({ username, password }) => username || password)) {
    throw new ContaError(
      "a URL in shards.json holds a login, which the site would publish: " +
        "leave it out, and have readers set CONTA_AUTH_TOKENS",
    );
  }
  if (urls.some(({ search }) => search)) reporter.warn(PUBLIC_QUERY);
}

/** An earlier site may be replaced, and nothing else. */
function refuseOthersFiles(folder: string, page: string, copies: readonly string[]): void {
  const isSite = readTextIfAny(page)?.includes(GENERATOR_TAG);
  if (isSite === false) {
    throw new ContaError(
      `${quote(page)} is someone else's page: move it away, or name another folder`,
    );
  }
  if (realPathIfAny(folder) === realpathSync(".")) return;
  const hasSources = statIfAny(join(folder, "shards")) !== undefined;
  const theirs = isSite && !hasSources ? undefined : copies.find(statIfAny);
  if (theirs) {
    throw new ContaError(`${quote(theirs)} belongs to another index: name another folder`);
  }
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
      const copies = index.copiesOf(entry).filter(({ url }) => url.protocol !== "s3:");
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
