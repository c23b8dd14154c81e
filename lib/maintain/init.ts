import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { applyEdits, modify } from "jsonc-parser";
import { ContaError, UsageError } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { readTextIfAny } from "../disk/read.ts";
import { fillTemplate, INDEX_LOCATION } from "../formats/index/published.ts";
import { parseShardTable, shardIdProblem } from "../formats/index/sources.ts";
import { commit, lockRepository } from "./build.ts";
import { NOTHING_CHANGED, PUBLIC_QUERY, readRepository, shardPath } from "./repository.ts";

const TABLE = "version/1/shards.json";
const META = "version/1/meta.json";
const ATTRIBUTES = ".gitattributes";

/** Starts an index repository in the working directory, or adds a shard to the one there. */
export async function init(id: string, template: string, reporter: Reporter): Promise<void> {
  const problem = shardIdProblem(id);
  if (problem) throw new UsageError(problem);
  const row = rowFor(template, reporter);
  using _lock = await lockRepository(reporter);
  const findings = new Findings();
  const files = new Map([[TABLE, withRow(readTextIfAny(TABLE), id, row, findings)]]);
  if (readTextIfAny(META) === undefined) {
    files.set(META, JSON.stringify({ format: 1, index: { location: INDEX_LOCATION } }));
  }
  const repository = readRepository(findings, files);
  // `commit` writes the finished meta.json.
  files.delete(META);
  if (!repository.shards.has(id)) files.set(shardPath(id), "[\n\n]\n");
  files.set(ATTRIBUTES, withLineEndRules(readTextIfAny(ATTRIBUTES)));
  await commit(repository, files, findings, reporter);
}

function rowFor(template: string, reporter: Reporter): { type: string; url: string } {
  const url = template.includes("://")
    ? template
    : pathToFileURL(resolve(template)).href.replace(/%7B(sha1|sha256)%7D/g, "{$1}");
  const sample = fillTemplate(url, { sha1: "0".repeat(40), sha256: "0".repeat(64) });
  if (!sample) {
    throw new UsageError(
      "the URL template must be an http(s) or s3 URL or a path, with {sha1} where the blob's name goes " +
        "and no other braces, such as 'https://example.org/data/{sha1}'",
    );
  }
  if (sample.username || sample.password) {
    throw new UsageError(
      "the URL template holds a login, which the index would publish: " +
        "leave it out, and have readers set CONTA_AUTH_TOKENS",
    );
  }
  if (sample.search) reporter.warn(PUBLIC_QUERY);
  if (url.includes("%")) reporter.warn('the Python and C++ clients skip a template with a "%"');
  if (sample.protocol === "s3:") return { type: "s3", url };
  return { type: sample.hostname === "huggingface.co" ? "huggingface" : "http", url };
}

/** Edits the table as text, because it is kept by hand. */
function withRow(
  text: string | undefined,
  id: string,
  row: { url: string },
  findings: Findings,
): string {
  if (text === undefined) return `${JSON.stringify({ [id]: row }, null, 2)}\n`;
  const existing = parseShardTable(text, TABLE, findings).get(id);
  findings.throwIfAny(NOTHING_CHANGED);
  if (existing?.get("url") === row.url) return text;
  if (existing) {
    throw new ContaError(
      `the shard ${quote(id)} exists with another URL. To move it, edit ${TABLE}.`,
    );
  }
  const json = text.replace(/^\ufeff/, "");
  const formattingOptions = { insertSpaces: true, tabSize: 2 };
  return applyEdits(json, modify(json, [id], row, { formattingOptions }));
}

/** Git must not convert line ends: the index is checked by its hash, and so are the blobs. */
function withLineEndRules(text: string | undefined): string {
  if (text === undefined) return "* -text\n";
  if (/^(\*|\/version\/\*\*) -text\s*$/m.test(text)) return text;
  return `${text.replace(/[^\n]$/, "$&\n")}/version/** -text\n/shards/** -text\n`;
}
