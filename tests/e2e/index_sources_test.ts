// init, scan, build and check.
import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { blob } from "../support/blobs.ts";
import { IN_INDEX, ingest, sources, startRepository } from "../support/repository.ts";
import { CONFORMANCE, e2e } from "../support/world.ts";

const [a, b, c, d] = ["a", "b", "c", "d"].map((name) => blob(name, name.repeat(500)));
const record = ({ sha1, sha256, name }, extra = {}) => ({
  sha1,
  sha256,
  description: name,
  size: { raw: 500 },
  ...extra,
});
const INDEX = "index/version/1/generated/index.json";

e2e("build reproduces the real index and meta.json exactly, and check passes", async (w) => {
  const real = `${CONFORMANCE}/conta-index`;
  await w.sh(`cp -r ${real} index && chmod -R u+w index && rm -r index/version/1/generated`);
  w.edit("index/version/1/meta.json", /[0-9a-f]{64}/, "stale");
  await w.fails(
    "-C index check",
    1,
    /index.json: is missing[^]*"index.sha256" should be.*conta build/,
  );
  await w.ok("-C index build");
  assert.deepEqual(w.contents("index"), w.contents(real));
  await w.ok("-C index check");
}, ["conformance"]);

e2e(
  "init makes a repository that passes check, and adds shards after the hand-kept ones",
  async (w) => {
    await startRepository(w, "https://example.invalid/{sha1}");
    await w.ok("check", IN_INDEX);
    assert.equal(w.text("index/shards/main.json"), "[\n\n]\n");
    assert.equal(w.text("index/.gitattributes"), "* -text\n");
    w.write("index/.gitattributes", "*.sh text");
    await w.ok(["init", "2024", "https://huggingface.co/x/{sha256}"], IN_INDEX);
    await w.ok(["init", "é", "https://example.invalid/é/{sha1}"], IN_INDEX);
    assert.match(
      w.text(INDEX),
      /"main".*\n"2024": {"type": "huggingface".*\n"\\u00e9": {"type": "http", "url": "https:\/\/example.invalid\/é/,
    );
    assert.equal(
      w.text("index/.gitattributes"),
      "*.sh text\n/version/** -text\n/shards/** -text\n",
    );
    const before = sources(w);
    await w.fails(
      "init main https://example.invalid/moved/{sha1}",
      1,
      /exists with another URL/,
      IN_INDEX,
    );
    await w.fails("init ../up https://example.invalid/{sha1}", 2, /plain name/, IN_INDEX);
    await w.fails("init new https://example.invalid/data", 2, /\{sha1\}/, IN_INDEX);
    await w.fails(
      "init new https://me:secret@example.invalid/{sha1}",
      2,
      /would publish/,
      IN_INDEX,
    );
    assert.deepEqual(sources(w), before);
  },
);

e2e("build merges shards in table order, with the earliest date of all copies", async (w) => {
  await startRepository(w);
  await w.ok("init 10 https://example.invalid/{sha1}", IN_INDEX);
  const date = (year) => ({ first_indexed_at: `${year}-01-01T00:00:00Z` });
  w.write(
    "index/shards/main.json",
    JSON.stringify([
      record(a, { description: "", ...date(2022), notice: "x" }),
      record(b, date(2022)),
    ]),
  );
  w.write(
    "index/shards/10.json",
    JSON.stringify([record(a, { size: { zst: 1, raw: 500 }, ...date(2023) })]),
  );
  w.write(
    "index/shards/untabled.json",
    JSON.stringify([record(a, date(2021)), record(b, { description: "other" }), record(c)]),
  );
  w.edit("index/version/1/meta.json", '"format"', '"9": [], "é": {"x": 1e3}, "format"');
  assert.match((await w.ok("build", IN_INDEX)).err, /has no description[^]*"other" differs/);
  const entries = Object.fromEntries(
    JSON.parse(w.text(INDEX)).entries.map((each) => [each.description, each]),
  );
  assert.deepEqual(Object.keys(entries).sort(), ["a", "b"]);
  assert.equal(
    JSON.stringify(entries.a),
    JSON.stringify({
      sha1: a.sha1,
      sha256: a.sha256,
      shards: [{ id: "main", size: { raw: 500 } }, { id: "10", size: { zst: 1, raw: 500 } }],
      description: "a",
      ...date(2021),
    }),
  );
  assert.equal(entries.b.first_indexed_at, undefined);
  assert.ok(
    w.text("index/version/1/meta.json").startsWith(
      '{\n  "9": [],\n  "\\u00e9": {\n    "x": 1000.0\n  },\n  "format": 1,',
    ),
  );
});

e2e(
  "check and build report every problem in the sources, each with its file and entry",
  async (w) => {
    await startRepository(w);
    const bad = [
      [{ sha256: a.sha256.toUpperCase() }, '"sha256" must be 64 lowercase'],
      [{ size: { gz: 1 } }, 'lacks "raw"'],
      [{ size: { raw: -1 } }, "whole number"],
      [{ size: { raw: 1.5 } }, "whole number"],
      [{ size: { raw: true } }, "whole number"],
      [{ size: { raw: 1, ".GZ": 1 } }, "lowercase letters and digits"],
      [{ size: { raw: 1, gzip: 1 } }, 'must be "gz"'],
      [{ compression: "gz" }, '"compression" is not a field'],
      [{ first_indexed_at: "2026-02-30T00:00:00Z" }, "real UTC time"],
      [{ first_indexed_at: "2026-02-03" }, "real UTC time"],
      [{ description: 5 }, "must be a string"],
    ].map(([fields, message], at) => [record(blob(`${at}`, `${at}`), fields), message]);
    const lines = [...bad.map(([each]) => each), record(a), record(a), record(b)].map((each) =>
      JSON.stringify(each)
    );
    w.write("index/shards/main.json", `[\n${lines.join(",\n")}\n]`);
    w.write(
      "index/shards/untabled.json",
      JSON.stringify([record(a, { sha256: b.sha256 }), record(b, { size: { raw: 1 } })]),
    );
    w.write("index/shards/broken.json", '[\n{"sha1": "x"},\n]');
    w.write(
      "index/version/1/shards.json",
      '{"main": {"url": "https://example.invalid/"},\n"../x": {"type": "t", "url": "{sha1}"}}',
    );
    w.edit("index/version/1/meta.json", "generated/", "");
    for (const path of ["version/2/meta.json", "version/01/x", "version/.hidden"]) {
      w.write(
        `index/${path}`,
        "{}",
      );
    }
    const before = sources(w);
    for (const command of ["check", "build"]) {
      const { err } = await w.fails(command, 1, /found \d+ problems/, IN_INDEX);
      for (const [at, [{ sha1 }, message]] of bad.entries()) {
        assert.match(
          err,
          new RegExp(`shards/main.json:${at + 2}: entry ${sha1}: .*${message}`),
        );
      }
      for (
        const message of [
          `entry ${a.sha1}: appears twice`,
          `untabled.json: entry ${a.sha1}: "sha256" differs`,
          `untabled.json: entry ${b.sha1}: the raw size differs`,
          "shards/broken.json:2: not valid JSON: remove the comma",
          'shards.json:1: shard "main": needs a "type"',
          'shard "main": needs a "url"',
          'shards.json:2: shard "../x"',
          '"index.location" must be',
          "no generator for version 2",
          "version/01: only folders",
        ]
      ) assert.ok(err.includes(message), `${message} is not in:\n${err}`);
      assert.doesNotMatch(err, /hidden/);
    }
    assert.deepEqual(sources(w), before);
  },
);

e2e(
  "check fails on a stale index, an empty table or a wrong current.json, but not on layout",
  async (w) => {
    await startRepository(w);
    await ingest(w, { a: a.bytes, b: b.bytes });
    w.remove("store");
    w.write(
      "index/shards/main.json",
      JSON.stringify(JSON.parse(w.text("index/shards/main.json")).reverse(), null, 4),
    );
    w.write("index/current.json", '{"version": 1}');
    await w.ok("check", IN_INDEX);
    for (
      const [path, from, to, message] of [
        ["index/current.json", "1", '"1"', /current.json: "version"/],
        ["index/shards/main.json", '"a"', '"renamed"', /does not match the sources/],
        [INDEX, /\n/g, "\r\n", /CRLF line ends/],
        ["index/version/1/shards.json", /[^]+/, "{}", /at least one shard/],
        ["index/version/1/meta.json", '"format": 1', '"format": 2', /"format" must be 1/],
      ]
    ) {
      const good = w.text(path);
      w.edit(path, from, to);
      await w.fails("check", 1, message, IN_INDEX);
      w.write(path, good);
    }
  },
);

e2e(
  "shards.json and metadata.json, as people save them, give the same index or name the cause",
  async (w) => {
    await startRepository(w);
    await ingest(w, { "é": a.bytes });
    const clean = w.text(INDEX);
    for (const path of ["index/version/1/shards.json", "store/metadata.json"]) {
      const text = w.text(path);
      for (
        const saved of [
          `\ufeff${text}`,
          text.replaceAll("\n", "\r\n"),
          text.replaceAll("\n", "\r"),
          `\n\n${text.replaceAll("\n", " \t\n\n")}`.trimEnd(),
        ]
      ) {
        w.write(path, saved);
        await w.ok("scan main ../store", IN_INDEX);
        assert.equal(w.text(INDEX), clean);
      }
      for (
        const [saved, message] of [
          [Buffer.from(`\ufeff${text}`, "utf16le"), /not UTF-8.*UTF-16/],
          [Buffer.from(text.replace('"', '"é'), "latin1"), /not UTF-8/],
          [text.replace(/"(\w+)"/, "“$1”"), /json:2: not valid JSON.*straight/],
          ["\r\n", /not valid JSON: the file is empty/],
          [text.replace("\n", "\n// mine\n"), /json:2: not valid JSON: comments/],
          ["", /json:1: not valid JSON/],
        ]
      ) {
        w.write(path, saved);
        await w.fails("scan main ../store", 1, message, IN_INDEX);
      }
      w.write(path, text);
    }
  },
);

e2e(
  "scan finds blobs and companions, takes descriptions, and keeps dates and other formats",
  async (w) => {
    await startRepository(w);
    for (const each of [a, b, c]) w.write(`store/data/${each.sha1}`, each.bytes);
    w.write(`store/data/${a.sha1}.gz`, a.gz);
    w.write("store/data/notes.txt", "");
    const { sha1, sha256 } = a;
    w.write(
      "index/shards/main.json",
      JSON.stringify([{ size: { xz: 9, raw: 500 }, mine: [1], description: "old", sha256, sha1 }]),
    );
    const described = [[a, "z 10"], [b, "Z 9"], [b, "again"], [d, "no blob"]];
    w.write(
      "store/metadata.json",
      JSON.stringify(described.map(([{ sha1 }, description]) => ({ description, hash: sha1 }))),
    );
    const { err } = await w.ok("scan main ../store", IN_INDEX);
    for (
      const warning of [
        /notes.txt: is not named like a blob/,
        /is repeated/,
        /has no blob/,
        /has no description/,
      ]
    ) assert.match(err, warning);
    const [third, second, first] = w.text("index/shards/main.json").split("\n").slice(1, 4)
      .reverse();
    assert.equal(
      third,
      `{"size": {"xz": 9, "raw": 500, "gz": ${a.gz.length}}, "mine": [1], "description": "z 10", "sha256": "${sha256}", "sha1": "${sha1}"}`,
    );
    assert.match(second, /"description": "Z 9", "size": {"raw": 500}, "first_indexed_at"/);
    assert.match(first, /"description": ""/);
    assert.equal(w.files("store/data").length, 5);
    await w.ok("check", IN_INDEX);
  },
);

e2e(
  "scan reports every corrupt, orphaned, missing or changed copy, and changes nothing",
  async (w) => {
    await startRepository(w);
    const [e, f, g] = ["e", "f", "g"].map((name) => blob(name, name));
    await ingest(w, Object.fromEntries([a, b, c, d, e].map(({ name, bytes }) => [name, bytes])));
    const pointer = blob("", "version https://git-lfs.github.com/spec/v1\n");
    w.write(`store/data/${a.sha1}`, "rot");
    w.write(`store/data/${b.sha1}.gz`, "rot");
    w.remove(`store/data/${c.sha1}.gz`);
    w.write(`store/data/${d.sha1}.gz`, gzipSync(d.bytes, { level: 0 }));
    await w.sh(`rm store/data/${e.sha1}*`);
    w.write(`store/data/${f.sha1}.gz`, f.gz);
    w.write(`store/data/${g.sha1}`, g.bytes);
    w.write(`store/data/${pointer.sha1}`, pointer.bytes);
    const before = sources(w);
    const { err } = await w.fails("scan main ../store", 1, /found 7 problems/, IN_INDEX);
    for (
      const message of [
        `${a.sha1}: is corrupt`,
        `${b.sha1}.gz: is corrupt`,
        `shards/main.json: entry ${c.sha1}: the gz copy is missing`,
        `entry ${d.sha1}: the gz copy has`,
        `${e.sha1} is missing`,
        `${f.sha1}.gz: is an orphan`,
        `${pointer.sha1}: is a Git LFS pointer`,
      ]
    ) assert.ok(err.includes(message), message);
    assert.deepEqual(sources(w), before);
  },
);
