// The files of an index repository that the generated index is made from.
import type { Findings } from "../../base/findings.ts";
import { formatTimestamp, isHex, printable, quote } from "../../base/text.ts";
import { formatJson, formatList, type Json, type JsonObject, parseJson } from "./json.ts";
import { inNaturalOrder } from "./order.ts";
import { INDEX_LOCATION } from "./published.ts";

/** One entry of `shards/<id>.json`. */
export interface ShardRecord {
  sha1: string;
  sha256: string;
  description: string;
  size: Map<string, bigint>;
  firstIndexedAt?: string;
  /** The record as it was read, if it has another key order than conta writes, or keys of its own. */
  stored?: JsonObject;
}

/** Records by SHA-1. */
export type Shard = Map<string, ShardRecord>;

/** Rows by shard id, in order of preference. */
export type ShardTable = Map<string, JsonObject>;

/** An id names the file `shards/<id>.json`, so it must stay one plain name. */
export function shardIdProblem(id: string): string | undefined {
  if (/^[^./\\\p{Cc}][^/\\\p{Cc}]*$/u.test(id)) return undefined;
  return `the shard id ${quote(id)} must be a plain name: not empty, no slash, no leading dot`;
}

export function parseShardTable(text: string, file: string, findings: Findings): ShardTable {
  const table: ShardTable = new Map();
  const document = findings.attempt(() => parseJson(text, file));
  if (!document) return table;
  if (!(document.value instanceof Map) || document.value.size === 0) {
    findings.problems.add(`${file}: must be an object with at least one shard`);
    return table;
  }
  for (const [id, row] of document.value) {
    const where = `${file}:${document.lines.get(row) ?? 1}: shard ${quote(id)}`;
    const [type, url] = row instanceof Map ? [row.get("type"), row.get("url")] : [];
    const problems = [
      shardIdProblem(id),
      (typeof type !== "string" || type === "") && 'needs a "type"',
      !(typeof url === "string" && /\{sha(1|256)\}/.test(url)) &&
      'needs a "url" with {sha1} or {sha256} in it',
    ].filter(Boolean);
    for (const problem of problems) findings.problems.add(`${where}: ${problem}`);
    if (row instanceof Map && problems.length === 0) table.set(id, row);
  }
  return table;
}

export function parseShard(text: string, file: string, findings: Findings): Shard {
  const shard: Shard = new Map();
  const refused = new Set<Json>();
  let count = 0;

  function take(value: Json, line: number): void {
    const sha1 = value instanceof Map ? value.get("sha1") : undefined;
    count++;
    const complain = (problem: string): void => {
      const entry = typeof sha1 === "string" ? printable(sha1) : count;
      findings.problems.add(`${printable(file)}:${line}: entry ${entry}: ${problem}`);
    };
    if (typeof sha1 === "string" && (shard.has(sha1) || refused.has(sha1))) {
      complain("appears twice in this shard");
    }
    const record = parseRecord(value, complain);
    if (record) shard.set(record.sha1, record);
    else refused.add(sha1 ?? null);
  }
  const document = findings.attempt(() => parseJson(text, file, take));
  if (document && !Array.isArray(document.value)) {
    findings.problems.add(`${printable(file)}: must be an array of entries`);
  }
  return document ? shard : new Map();
}

const USUAL_KEYS = /^sha1,sha256,description,size(,first_indexed_at)?$/;

function parseRecord(stored: Json, complain: (problem: string) => void): ShardRecord | undefined {
  if (!(stored instanceof Map)) return void complain("must be an object");
  const [sha1, sha256, description = "", date] = [
    "sha1",
    "sha256",
    "description",
    "first_indexed_at",
  ]
    .map((key) => stored.get(key));
  const size = parseSizes(stored.get("size"), complain);
  if (!isHex(sha1, 40)) complain('"sha1" must be 40 lowercase hex digits');
  if (!isHex(sha256, 64)) complain('"sha256" must be 64 lowercase hex digits');
  if (typeof description !== "string") complain('"description" must be a string');
  if (date !== undefined && !isTimestamp(date)) {
    complain('"first_indexed_at" must be a real UTC time such as 2026-10-10T18:42:00Z');
  }
  for (const key of ["gzip", "compression", "compressed"].filter((key) => stored.has(key))) {
    complain(`"${key}" is not a field: a gzip copy is recorded as "gz" in "size"`);
  }
  if (!isHex(sha1, 40) || !isHex(sha256, 64) || typeof description !== "string" || !size) return;
  const firstIndexedAt = isTimestamp(date) ? date : undefined;
  const isUsual = stored.size <= 5 && USUAL_KEYS.test([...stored.keys()].join());
  return { sha1, sha256, description, size, firstIndexedAt, stored: isUsual ? undefined : stored };
}

function parseSizes(
  value: Json | undefined,
  complain: (problem: string) => void,
): Map<string, bigint> | undefined {
  if (!(value instanceof Map)) return void complain('"size" must be an object such as {"raw": 12}');
  if (!value.has("raw")) complain('"size" lacks "raw"');
  const sizes = new Map<string, bigint>();
  for (const [format, bytes] of value) {
    if (format === "gzip") complain('the size key "gzip" must be "gz"');
    if (!/^[a-z0-9]+$/.test(format)) {
      complain(`the size key ${quote(format)} must be lowercase letters and digits`);
    }
    if (typeof bytes === "bigint" && bytes >= 0) sizes.set(format, bytes);
    else complain(`the size of ${quote(format)} must be a whole number, 0 or more`);
  }
  return sizes.has("raw") ? sizes : undefined;
}

/** Whole runs of entries have one date. */
let lastTimestamp: string | undefined;

function isTimestamp(value: Json | undefined): value is string {
  if (typeof value === "string" && value === lastTimestamp) return true;
  if (typeof value !== "string" || !/^(?!0000)\d{4}-.{14}Z$/.test(value)) return false;
  // Parsing alone lets 30 February through, as a day in March.
  const ms = Date.parse(value);
  if (Number.isNaN(ms) || formatTimestamp(ms) !== value) return false;
  lastTimestamp = value;
  return true;
}

export function formatShard(shard: Shard): Buffer<ArrayBuffer> {
  const records = inNaturalOrder(shard.values()).values().map((record) => {
    const { sha1, sha256, description, size, firstIndexedAt: date } = record;
    if (!record.stored) {
      return `{"sha1": "${sha1}", "sha256": "${sha256}", "description": ${
        formatJson(description)
      }, ` +
        `"size": ${formatJson(size)}${date ? `, "first_indexed_at": "${date}"` : ""}}`;
    }
    const fields: JsonObject = new Map(record.stored);
    if (description || fields.has("description")) fields.set("description", description);
    fields.set("size", size);
    return formatJson(fields);
  });
  return formatList("", records, "\n");
}

/** `meta.json` as written by hand. `index` is the object inside `stored` that `build` fills in. */
export interface MetaSource {
  stored: JsonObject;
  index: JsonObject;
}

export function parseMetaSource(
  text: string,
  file: string,
  version: number,
  findings: Findings,
): MetaSource | undefined {
  const stored = findings.attempt(() => parseJson(text, file))?.value;
  if (stored === undefined) return undefined;
  const [format, index] = stored instanceof Map ? [stored.get("format"), stored.get("index")] : [];
  if (format !== BigInt(version)) findings.problems.add(`${file}: "format" must be ${version}`);
  if (
    !(stored instanceof Map && index instanceof Map && index.get("location") === INDEX_LOCATION)
  ) {
    return void findings.problems.add(`${file}: "index.location" must be "${INDEX_LOCATION}"`);
  }
  return { stored, index };
}
