import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import * as fc from "fast-check";
import { ContaError } from "../../lib/base/errors.ts";
import { Findings } from "../../lib/base/findings.ts";
import { appendDescriptions, parseDescriptions } from "../../lib/formats/index/descriptions.ts";
import { GENERATORS, mergeShards } from "../../lib/formats/index/generate.ts";
import { formatJson, parseJson } from "../../lib/formats/index/json.ts";
import { inNaturalOrder } from "../../lib/formats/index/order.ts";
import { Index, parseMeta } from "../../lib/formats/index/published.ts";
import {
  formatShard,
  parseMetaSource,
  parseShard,
  parseShardTable,
} from "../../lib/formats/index/sources.ts";
import { anyText, hex, holds, mutated, rejectsOnlyWith } from "../support/properties.ts";
import { test } from "../support/world.ts";

function python(script, input) {
  const { stdout, stderr } = spawnSync("python3", [
    "-c",
    `import json, re, sys\ndata = json.load(sys.stdin)\n${script}`,
  ], { input: JSON.stringify(input), encoding: "utf8" });
  assert.equal(stderr, "");
  return JSON.parse(stdout);
}

test("formatJson() gives Python's bytes for any document", ["python3"], async () => {
  const texts = [
    ...await fc.sample(fc.json({ stringUnit: "binary" }), { seed: 1, numRuns: 300 }),
    '{"b": 1, "10": [], "2": {}, "\\u007f\\u2028": [1.0, 1E3, 1e16, 1e15, 0.0001, 0.00001, -0.0, -0, 12345678901234567890]}',
  ];
  const expected = python(
    "print(json.dumps([[json.dumps(v, ensure_ascii=False), json.dumps(v, indent=2)] for v in map(json.loads, data)]))",
    texts,
  );
  const found = texts.map((text) => parseJson(text, "x").value).map((
    value,
  ) => [formatJson(value), formatJson(value, { ascii: true, indent: true })]);
  assert.deepEqual(found, expected);
});

test("inNaturalOrder() agrees with Python's casefold and integers", ["python3"], async () => {
  const piece = fc.constantFrom(
    "a",
    "B",
    "ß",
    "SS",
    "ẞ",
    "ı",
    "İ",
    "i",
    "Σ",
    "ς",
    "ᏸ",
    "Ꭰ",
    "\uff5e",
    "😀",
    "-",
    "0",
    "007",
    "7",
    "10",
    "9".repeat(25),
    "٣",
  );
  const items = await fc.sample(
    fc.record({
      description: fc.array(piece, { maxLength: 4 }).map((parts) => parts.join("")),
      sha1: hex(40),
    }),
    { seed: 2, numRuns: 1000 },
  );
  const key =
    'lambda e: ([int(p) if i % 2 else p.casefold() for i, p in enumerate(re.split("([0-9]+)", e["description"]))], e["description"], e["sha1"])';
  assert.equal(
    JSON.stringify(inNaturalOrder(items)),
    JSON.stringify(python(`print(json.dumps(sorted(data, key=${key})))`, items)),
  );
});

test(
  "parseJson() accepts exactly what JSON.parse does, and names a line otherwise",
  [],
  () =>
    holds(mutated('{"a": [1, -2.5e3, "x\\n\\u00e9"],\n"bc": {"d": null, "ef": true}}'), (text) => {
      let expected;
      try {
        expected = JSON.parse(text);
      } catch {
        return assert.throws(() => parseJson(text, "f"), /^ContaError: f:\d+: not valid JSON/);
      }
      assert.deepEqual(JSON.parse(formatJson(parseJson(text, "f").value)), expected);
    }, 2000),
);

const record = fc.record({
  sha1: hex(40),
  sha256: hex(64),
  description: anyText,
  size: fc.tuple(fc.nat(), fc.option(fc.nat())).map(([raw, gz]) =>
    new Map([["raw", BigInt(raw)], ...gz === null ? [] : [["gz", BigInt(gz)]]])
  ),
  firstIndexedAt: fc.constantFrom(undefined, "2024-02-29T23:59:59Z"),
});
const shard = fc.array(record, { maxLength: 6 }).map((records) =>
  new Map(records.map((each) => [each.sha1, each]))
);
const TABLE = '{"main": {"type": "http", "url": "http://127.0.0.1/{sha1}?x"}}';

test(
  "a shard survives formatting and parsing, and a client finds each entry in its index",
  [],
  () =>
    holds(shard, (records) => {
      const findings = new Findings();
      const parsed = parseShard(formatShard(records), "f", findings);
      assert.deepEqual([formatShard(parsed), [...findings.problems]], [formatShard(records), []]);
      const text = GENERATORS.get(1)(
        parseShardTable(TABLE, "t", findings),
        mergeShards(new Map([["main", parsed]]), findings),
      );
      const index = new Index(Buffer.from(text), false);
      for (const { sha1, sha256, description, size } of records.values()) {
        const [entry] = index.find(sha1);
        assert.deepEqual([entry.sha256, entry.description], [sha256, description]);
        assert.deepEqual(
          index.copiesOf(entry).map(({ url }) => url.href),
          [...size.has("gz") ? [".gz"] : [], ""].map((ending) =>
            `http://127.0.0.1/${sha1}${ending}?x`
          ),
        );
      }
    }),
);

test("no JSON value crashes a parser of sources or of published files", [], () => {
  const keys = fc.constantFrom(
    "sha1",
    "sha256",
    "shards",
    "entries",
    "size",
    "raw",
    "id",
    "url",
    "index",
    "format",
    "location",
    "hash",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, -1, "a".repeat(40), "a".repeat(64), "{sha1}"),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(keys, tie("value")),
    ),
  }));
  return holds(value.map((each) => JSON.stringify(each)), async (text) => {
    const findings = new Findings();
    parseShard(text, "f", findings);
    parseShardTable(text, "f", findings);
    parseMetaSource(text, "f", 1, findings);
    assert.ok(findings.problems.size > 0);
    await rejectsOnlyWith(ContaError, () => parseMeta(Buffer.from(text)));
    await rejectsOnlyWith(ContaError, () => parseDescriptions(text, "f"));
    const index = new Index(Buffer.from(`{"shards": {"a": ${text}}, "entries": [${text}]}`), false);
    assert.deepEqual(index.entries().flatMap((entry) => index.copiesOf(entry)), []);
  }, 500);
});

test("appendDescriptions() keeps the old text and adds exactly the new entries", [], () => {
  const items = fc.array(fc.record({ description: anyText, hash: hex(40) }), { maxLength: 3 });
  return holds(fc.tuple(items, items, fc.constantFrom(0, 2)), ([old, added, indent]) => {
    const before = JSON.stringify(old, null, indent);
    const after = appendDescriptions(before, added);
    assert.ok(after.startsWith(before.slice(0, -1).trimEnd()));
    assert.deepEqual(
      parseDescriptions(after, "f").map(({ description, hash }) => [description, hash]),
      [...old, ...added].map(({ description, hash }) => [description, hash]),
    );
  });
});
