import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import * as fc from "fast-check";
import { ContaError, DataError, ignoring } from "../../lib/base/errors.ts";
import { Findings } from "../../lib/base/findings.ts";
import { parseJsonIfValid } from "../../lib/base/text.ts";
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
import { anyText, covers, hex, holds, mutated, verdictOf } from "../support/properties.ts";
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
    covers(
      ["read", "refused"],
      mutated('{"a": [1, -2.5e3, "x\\n\\u00e9"],\n"bc": {"d": null, "ef": true}}'),
      (text) => {
        const expected = parseJsonIfValid(text);
        if (expected === undefined) {
          assert.throws(() => parseJson(text, "f"), /^ContaError: f:\d+: not valid JSON/);
          return "refused";
        }
        assert.deepEqual(JSON.parse(formatJson(parseJson(text, "f").value)), expected);
        return "read";
      },
      2000,
    ),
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
function endingsInOrder(size) {
  if (!size.has("gz")) return [""];
  return size.get("gz") * 100n <= size.get("raw") * 97n ? [".gz", ""] : ["", ".gz"];
}
const TABLE = '{"main": {"type": "http", "url": "http://127.0.0.1/{sha1}?x"}}';

test(
  "a shard survives formatting and parsing, and a client finds each entry in its index",
  [],
  () =>
    holds(shard, (records) => {
      const findings = new Findings();
      const parsed = parseShard(formatShard(records).toString(), "f", findings);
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
          endingsInOrder(size).map((ending) => `http://127.0.0.1/${sha1}${ending}?x`),
        );
      }
    }),
);

/** `document` as JSON, with one of its values replaced by another or taken out. */
function damaged(document) {
  const pathsIn = (value) =>
    typeof value !== "object" ? [[]] : [
      [],
      ...Object.keys(value).flatMap((key) => pathsIn(value[key]).map((path) => [key, ...path])),
    ];
  const others = [
    undefined,
    null,
    1,
    -1,
    1.5,
    "",
    "a".repeat(40),
    "file:///{sha1}",
    "{x}",
    [],
    {},
    [[]],
  ];
  return fc.noBias(fc.tuple(fc.constantFrom(...pathsIn(document)), fc.constantFrom(...others))).map(
    ([path, other]) => {
      const holder = { root: structuredClone(document) };
      const keys = ["root", ...path];
      keys.slice(0, -1).reduce((value, key) => value[key], holder)[keys.at(-1)] = other;
      return JSON.stringify(holder.root ?? null);
    },
  );
}

const [sha1, sha256] = ["a".repeat(40), "b".repeat(64)];
const size = { raw: 100, gz: 50, zst: 40 };

test("a damaged index gives only http(s) copies of the blob asked for, or is refused", [], () => {
  const entries = [{ sha1, sha256, description: "d", shards: [{ id: "main", size }] }];
  const document = { shards: JSON.parse(TABLE), entries };
  return covers(["refused", "no entry", "no copy", "copies"], damaged(document), (text) => {
    const index = ignoring(DataError, () => new Index(Buffer.from(text), false));
    if (!index) return "refused";
    const [entry] = index.find(sha256);
    if (!entry) return "no entry";
    const copies = index.copiesOf(entry);
    for (const { url, codec, size } of copies) {
      assert.equal(url.href, `http://127.0.0.1/${sha1}${codec.extension}?x`);
      assert.ok(
        size === undefined ? codec.name === "raw" : Number.isSafeInteger(size) && size >= 0,
      );
    }
    return copies.length > 0 ? "copies" : "no copy";
  });
});

const meta = { format: 1, index: { location: "generated/index.json", sha256 } };
const noting = (parse) => (text) => {
  const findings = new Findings();
  parse(text, findings);
  findings.throwIfAny("");
};
for (
  const [name, document, parse] of [
    [
      "shard",
      [{ sha1, sha256, description: "d", size }],
      noting((text, findings) => parseShard(text, "f", findings)),
    ],
    [
      "shard table",
      JSON.parse(TABLE),
      noting((text, findings) => parseShardTable(text, "f", findings)),
    ],
    ["source meta.json", meta, noting((text, findings) => parseMetaSource(text, "f", 1, findings))],
    ["published meta.json", meta, (text) => parseMeta(Buffer.from(text))],
    ["metadata.json", [{ description: "d", hash: sha1 }], (text) => parseDescriptions(text, "f")],
  ]
) {
  test(
    `a damaged ${name} is read or refused, never a crash`,
    [],
    () =>
      covers(
        ["read", "refused"],
        damaged(document),
        (text) => verdictOf(ContaError, () => parse(text)),
      ),
  );
}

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
