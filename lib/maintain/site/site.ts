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
import { formatJson } from "../../formats/index/json.ts";
import { checkRepository } from "../check.ts";
import { type Built, conclude, generatedFiles, PUBLIC_QUERY } from "../repository.ts";
import { takeInBlobs } from "./blobs.ts";
import { catalogueOf, isLocalShard } from "./catalogue.ts";
import { GENERATOR_TAG, renderPage } from "./page.ts";

/** Writes the explorer and a copy of `version/`, so that the folder is an entry point once hosted. */
export async function writeSite(
  folder: string,
  withBlobs: boolean,
  reporter: Reporter,
): Promise<void> {
  const findings = new Findings();
  const { repository, built } = checkRepository(findings);
  conclude(findings, reporter, "No site was written. Mend that first.");
  checkTemplates(built, reporter);
  const page = join(folder, "index.html");
  const asBuilt = built
    .flatMap((
      { version, indexPath },
    ) => [indexPath, `${version.folder}/shards.json`, `${version.folder}/meta.json`])
    .map((path) => [path, readFileSync(path)] as const);
  refuseOthersFiles(folder, page, asBuilt.map(([path]) => join(folder, path)));

  const local = new Set(
    built.flatMap(({ version }) =>
      [...version.table].filter(([, row]) => isLocalShard(row)).map(([id]) => id)
    ),
  );
  const takesBlobs = withBlobs && local.size > 0;
  if (takesBlobs && realPathIfAny(folder) === realpathSync(".")) {
    throw new ContaError(
      "with --with-blobs the site has an index of its own: name another folder, such as _site",
    );
  }
  for (const id of withBlobs ? [] : local) {
    reporter.warn(
      `the shard ${
        quote(id)
      } is local only, so a hosted site cannot serve its files: give --with-blobs`,
    );
  }
  const served = takesBlobs ? await takeInBlobs(folder, repository, reporter) : built;
  const copies = takesBlobs ? [...served.map(tableFile), ...generatedFiles(served)] : asBuilt;
  // Tells GitHub Pages to serve the files as they are.
  const noJekyll = join(folder, ".nojekyll");
  // The page goes first, because it is what marks the folder as a site.
  await replaceFiles([
    [page, renderPage(catalogueOf(served[0]))],
    ...copies.map(([path, content]) => [join(folder, path), content] as const),
    ...statIfAny(noJekyll) ? [] : [[noJekyll, ""] as const],
  ]);
}

function tableFile({ version: { folder, table } }: Built): [path: string, text: string] {
  return [`${folder}/shards.json`, `${formatJson(table, { indent: true })}\n`];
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
