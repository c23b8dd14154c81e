import { spawnSync } from "node:child_process";
import { ContaError } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import { printable, quote } from "../base/text.ts";
import { parseShard, parseShardTable, type ShardRecord } from "../formats/index/sources.ts";
import { type Repository, shardPath } from "./repository.ts";

function git(args: readonly string[], failure: string): string {
  const { status, stdout, stderr, error } = spawnSync("git", args, {
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (error) throw new ContaError(`--base needs git, which did not start: ${error.message}`);
  if (status !== 0) throw new ContaError(`${failure}\n${printable(stderr.trim())}`.trim());
  return stdout;
}

/** Notes everything that the git revision `base` advertised and the sources no longer do. */
export function checkAppendOnly(now: Repository, base: string, findings: Findings): void {
  const unknown = `cannot read the git revision ${quote(base)}. ` +
    `In CI, fetch the history first (fetch-depth: 0).`;
  const revision = git(
    ["rev-parse", "--verify", "--quiet", "--end-of-options", `${base}^{commit}`],
    unknown,
  ).trim();
  const paths = git(["ls-tree", "-r", "-z", "--name-only", revision, "shards", "version"], unknown)
    .split("\0");
  const read = (path: string): string => git(["show", `${revision}:./${path}`], unknown);
  // Mistakes in the old revision cannot be mended, so they are not reported.
  const ignored = new Findings();
  const oldTables = paths.filter((path) => /^version\/\d+\/shards\.json$/.test(path))
    .map((path) => ({ path, table: parseShardTable(read(path), path, ignored) }));

  for (const path of paths.filter((path) => /^shards\/[^./][^/]*\.json$/.test(path))) {
    const id = path.slice("shards/".length, -".json".length);
    const droppedFrom = oldTables.filter((old) =>
      old.table.has(id) &&
      !now.versions.some(({ folder, table }) => old.path.startsWith(`${folder}/`) && table.has(id))
    );
    for (const old of parseShard(read(path), path, ignored).values()) {
      const changes = [
        ...losses(old, now.shards.get(id)?.get(old.sha1)),
        ...droppedFrom.map((table) => `its shard was removed from ${table.path}`),
      ];
      for (const change of changes) {
        const where = `${printable(shardPath(id))}: entry ${old.sha1}`;
        findings.problems.add(
          `${where}: ${change} since ${printable(base)}; the index is append-only`,
        );
      }
    }
  }
}

function losses(old: ShardRecord, now: ShardRecord | undefined): string[] {
  if (!now) return ["was removed"];
  const facts: [name: string, before: unknown, after: unknown][] = [
    ["sha256", old.sha256, now.sha256],
    ["first_indexed_at", old.firstIndexedAt, now.firstIndexedAt],
  ];
  for (const [format, bytes] of old.size) {
    facts.push([`size.${format}`, bytes, now.size.get(format)]);
  }
  return facts.filter(([, before, after]) => before !== undefined && before !== after)
    .map(([name, before, after]) =>
      after === undefined ? `${name} was removed` : `${name} changed from ${before} to ${after}`
    );
}
