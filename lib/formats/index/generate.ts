import type { Findings } from "../../base/findings.ts";
import { printable, quote } from "../../base/text.ts";
import { formatJson, formatList } from "./json.ts";
import type { Shard, ShardRecord, ShardTable } from "./sources.ts";

/** Every blob's records by SHA-1, each with its shard's id. */
export type Blobs = Map<string, (readonly [id: string, record: ShardRecord])[]>;

export type IndexGenerator = (table: ShardTable, blobs: Blobs) => Buffer<ArrayBuffer>;

/** One generator per contract version. A released version's never changes. */
export const GENERATORS: ReadonlyMap<number, IndexGenerator> = new Map([[1, generateVersion1]]);

/** Joins the shards, in the table or not, and notes where they contradict each other. */
export function mergeShards(shards: ReadonlyMap<string, Shard>, findings: Findings): Blobs {
  const blobs: Blobs = new Map();
  for (const [id, shard] of shards) {
    for (const record of shard.values()) {
      const copies = blobs.get(record.sha1) ?? [];
      const where = copies.length > 0 || !record.description
        ? `shards/${printable(id)}.json: entry ${record.sha1}`
        : "";
      if (!record.description) findings.warnings.add(`${where}: has no description`);
      for (const [otherId, other] of copies) {
        const differs = `differs from that in shards/${printable(otherId)}.json`;
        if (other.sha256 !== record.sha256) findings.problems.add(`${where}: "sha256" ${differs}`);
        if (other.size.get("raw") !== record.size.get("raw")) {
          findings.problems.add(`${where}: the raw size ${differs}`);
        }
        if (other.description && record.description && other.description !== record.description) {
          findings.warnings.add(
            `${where}: the description ${quote(record.description)} ${differs}`,
          );
        }
      }
      blobs.set(record.sha1, copies.concat([[id, record]]));
    }
  }
  return blobs;
}

function generateVersion1(table: ShardTable, blobs: Blobs): Buffer<ArrayBuffer> {
  const rank = new Map(table.keys().map((id, position) => [id, position]));
  // Written as text, since a tree of maps for each of a million entries is gigabytes of garbage.
  function* entries(): Generator<string> {
    for (const sha1 of [...blobs.keys()].sort()) {
      const copies = blobs.get(sha1) ?? [];
      const listed = copies.filter(([id]) => rank.has(id)).sort(([a], [b]) =>
        (rank.get(a) ?? 0) - (rank.get(b) ?? 0)
      );
      if (listed.length === 0) continue;
      const shards = listed.map(([id, { size }]) =>
        `{"id": ${formatJson(id)}, "size": ${formatJson(size)}}`
      ).join(", ");
      const description = listed.find(([, record]) => record.description)?.[1].description ?? "";
      // An unknown date sorts first, and may well be the earliest.
      const [earliest] = copies.map(([, record]) => record.firstIndexedAt ?? "").sort();
      yield `{"sha1": "${sha1}", "sha256": "${listed[0][1].sha256}", "shards": [${shards}], ` +
        `"description": ${formatJson(description)}${
          earliest && `, "first_indexed_at": "${earliest}"`
        }}`;
    }
  }
  const rows = [...table].map(([id, row]) =>
    `${formatJson(id, { ascii: true })}: ${formatJson(row)}`
  );
  return formatList(`{\n"shards": {\n${rows.join(",\n")}\n},\n"entries": `, entries(), "\n}\n");
}
