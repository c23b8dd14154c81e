import { createHash } from "node:crypto";
import { ContaError } from "../base/errors.ts";
import type { Findings } from "../base/findings.ts";
import type { Reporter } from "../base/reporter.ts";
import { printable, quote } from "../base/text.ts";
import { fingerprint, namesIn, statIfAny } from "../disk/open_file.ts";
import { readTextIfAny } from "../disk/read.ts";
import { GENERATORS, type IndexGenerator, mergeShards } from "../formats/index/generate.ts";
import { formatJson } from "../formats/index/json.ts";
import { INDEX_LOCATION } from "../formats/index/published.ts";
import {
  type MetaSource,
  parseMetaSource,
  parseShard,
  parseShardTable,
  type Shard,
  shardIdProblem,
  type ShardTable,
} from "../formats/index/sources.ts";

export const NOTHING_CHANGED = "The index is unchanged. Mend that, then run the command again.";

export const PUBLIC_QUERY =
  "the query of a shard's URL will be public: if it grants access, leave it out";

export interface Version {
  folder: string;
  meta: MetaSource;
  table: ShardTable;
  generate: IndexGenerator;
}

/** What `build` makes of one version. */
export interface Built {
  version: Version;
  indexPath: string;
  index: Buffer<ArrayBuffer>;
  sha256: string;
}

/** The sources of the index repository in the working directory. */
export interface Repository {
  versions: Version[];
  shards: Map<string, Shard>;
}

export function shardPath(id: string): string {
  return `shards/${id}.json`;
}

function visibleNames(folder: string): string[] {
  return namesIn(folder).filter((name) => !name.startsWith("."));
}

/** `pending` holds texts that are about to be written, and stand in for what is on disk. */
export function readRepository(
  findings: Findings,
  pending: ReadonlyMap<string, string> = new Map(),
): Repository {
  const read = (path: string): string | undefined =>
    findings.attempt(() => {
      const text = pending.get(path) ?? readTextIfAny(path);
      if (text === undefined) throw new ContaError(`${printable(path)}: is missing`);
      return text;
    });
  const names = new Set([
    ...visibleNames("version"),
    ...(pending.has("version/1/shards.json") ? ["1"] : []),
  ]);
  if (names.size === 0) {
    throw new ContaError(
      `${quote(process.cwd())} is not an index repository: it has no version/1. ` +
        `Go to its root (or use -C DIR), or start one with "conta init".`,
    );
  }
  const versions = [...names].flatMap((name) => {
    const folder = `version/${name}`;
    const generate = GENERATORS.get(Number(name));
    if (!/^[1-9]\d*$/.test(name) || statIfAny(folder)?.isDirectory() === false) {
      findings.problems.add(`${printable(folder)}: only folders named by a version number go here`);
      return [];
    }
    if (!generate) {
      findings.problems.add(
        `${folder}: this conta has no generator for version ${name}; upgrade it`,
      );
      return [];
    }
    const [metaPath, tablePath] = [`${folder}/meta.json`, `${folder}/shards.json`];
    const [metaText, tableText] = [read(metaPath), read(tablePath)];
    const table = tableText === undefined
      ? undefined
      : parseShardTable(tableText, tablePath, findings);
    const meta = metaText === undefined
      ? undefined
      : parseMetaSource(metaText, metaPath, Number(name), findings);
    return meta && table ? [{ folder, meta, table, generate }] : [];
  });
  const shards = new Map<string, Shard>();
  for (const name of visibleNames("shards").filter((name) => name.endsWith(".json"))) {
    const id = name.slice(0, -".json".length);
    shards.set(id, parseShard(read(shardPath(id)) ?? "[]", shardPath(id), findings));
  }
  return { versions, shards };
}

/** Changes whenever one of the sources does, since each is replaced by a rename. */
export function versionOfSources(): string {
  const inVersions = visibleNames("version").flatMap((
    name,
  ) => [`version/${name}/meta.json`, `version/${name}/shards.json`]);
  const paths = [...inVersions, ...visibleNames("shards").map((name) => `shards/${name}`)];
  return paths.map((path) => {
    const stats = statIfAny(path);
    return `${path} ${stats && fingerprint(stats)}`;
  }).join("\n");
}

/** The shard that `ingest` or `scan` was pointed at. One with no file yet is empty. */
export function shardNamed({ versions, shards }: Repository, id: string): Shard {
  const problem = shardIdProblem(id);
  if (problem) throw new ContaError(problem);
  if (!versions.some(({ table }) => table.has(id))) {
    const known = [...new Set(versions.flatMap(({ table }) => [...table.keys()]))].map(quote);
    throw new ContaError(
      `the shard ${quote(id)} is in no shards.json (there are ${known.join(", ")}). ` +
        `Add it with "conta init <shard> <url-template>".`,
    );
  }
  return shards.getOrInsert(id, new Map());
}

export function generate({ versions, shards }: Repository, findings: Findings): Built[] {
  const blobs = mergeShards(shards, findings);
  return versions.map((version) => {
    const index = version.generate(version.table, blobs);
    const sha256 = createHash("sha256").update(index).digest("hex");
    return { version, indexPath: `${version.folder}/${INDEX_LOCATION}`, index, sha256 };
  });
}

/** The files that `build` writes. Each index comes before the `meta.json` that vouches for it. */
export function generatedFiles(
  built: readonly Built[],
): [path: string, content: string | Uint8Array][] {
  return built.flatMap(({ version: { folder, meta }, indexPath, index, sha256 }) => {
    meta.index.set("sha256", sha256);
    const metaText = `${formatJson(meta.stored, { ascii: true, indent: true })}\n`;
    return [[indexPath, index], [`${folder}/meta.json`, metaText]];
  });
}

export function conclude(findings: Findings, reporter: Reporter, next: string): void {
  for (const warning of findings.warnings) reporter.warn(warning);
  findings.throwIfAny(next);
}
