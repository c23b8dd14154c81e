import assert from "node:assert/strict";
import { utimesSync } from "node:fs";
import { CANONICAL_TIMESTAMP } from "../../lib/formats/objects/tar_header.ts";
import { blob, entry } from "../support/blobs.ts";
import { e2e } from "../support/world.ts";

const [a, b, c] = ["a", "b", "c"].map((name) => blob(name, 1024));

e2e("cache verify rehashes everything, removes what is damaged and then exits 1", async (w) => {
  w.store([a, b, c]);
  await w.ok(`path ${a.sha256} ${b.sha256}`);
  await w.gets(c);
  assert.match((await w.ok("cache verify")).err, /verified 3 items/);
  w.write(`cache/${a.sha1}`, b.bytes);
  w.write(`cache/${c.sha1}.gz`, c.gz.subarray(0, 500));
  await w.fails("cache verify", 1, /2 damaged items/);
  assert.deepEqual(w.cached(), [b.sha1]);
  await w.ok("cache verify");
});

e2e(
  "prune removes the least recently used first, which a hit records without touching the blob",
  async (w) => {
    w.store([a, b, c]);
    for (const { sha256 } of [a, b, c]) await w.ok(`path ${sha256}`);
    const { mtimeMs } = w.stat(`cache/${a.sha1}`);
    await w.gets(a);
    assert.equal(w.stat(`cache/${a.sha1}`).mtimeMs, mtimeMs);
    assert.equal((await w.ok("cache prune --max-size 2K --dry-run")).out, `${w.cache}/${b.sha1}\n`);
    assert.equal(w.cached().length, 3);
    await w.ok("cache prune --max-size 2kb");
    assert.deepEqual(w.cached(), [a.sha1]);
    await w.ok("cache prune --max-size 0");
    assert.deepEqual(w.files("cache"), []);
  },
);

e2e(
  "prune --older-than goes by last use, or by mtime for the existing clients' files",
  async (w) => {
    for (const each of [a, b, c]) w.write(`cache/${each.sha1}`, each.bytes);
    for (const each of [a, b]) utimesSync(`${w.cache}/${each.sha1}`, 1000, 1000);
    await w.ok(`path ${b.sha1}`);
    await w.ok("cache prune --older-than 30d");
    assert.deepEqual(w.cached(), [b.sha1, c.sha1].sort());
    await w.fails("cache prune --older-than 30", 2, /with a unit/);
    await w.fails("cache prune --max-size lots", 2, /such as 500M/);
  },
);

e2e(
  "prune sweeps dead temporaries, and spares all that is not conta's in a home folder",
  async (w) => {
    w.store([a]);
    const theirs = [
      "notes.txt",
      "tmp/x.part",
      `objects/${a.sha256}`,
      "1".repeat(40),
      `${"2".repeat(40)}/x`,
      `${b.sha1}.partial.1-00000000`,
    ];
    for (const path of theirs) w.write(`cache/${path}`, "mine");
    await w.gets(a);
    w.write(`cache/${b.sha1}`, b.bytes);
    const dead = w.write(
      `cache/conta.d/tmp/.conta-c047a000${crypto.randomUUID().slice(8)}.part`,
      "dead",
    );
    utimesSync(dead, 1000, 1000);
    utimesSync(w.write(`cache/${c.sha1}.gz.partial.1-00000000`, "dead"), 1000, 1000);
    await w.fails("cache verify", 1, /left alone/);
    await w.ok("cache prune --max-size 0");
    assert.deepEqual(w.files("cache").filter((path) => !path.includes("receipts")), theirs.sort());
  },
);

e2e("an object that another machine has staged and dated is not taken for abandoned", async (w) => {
  const name = `cache/conta.d/tmp/.conta-c047a000${crypto.randomUUID().slice(8)}.part`;
  utimesSync(w.write(name, "about to be renamed"), CANONICAL_TIMESTAMP, CANONICAL_TIMESTAMP);
  await w.ok("cache prune --max-size 0");
  assert.ok(w.exists(name));
});

e2e(
  "files named like commits, and an index-1.json that is no index, are never removed",
  async (w) => {
    const theirs = new Map([["1".repeat(40), "a build"], ["2".repeat(40), "another"]]);
    for (const [name, text] of theirs) w.write(`cache/${name}`, text);
    for (const _time of [1, 2]) await w.fails("cache verify", 1, /left alone[^]*left alone/);
    await w.fails(`get --offline ${"1".repeat(40)}`, 1, /damaged/);
    w.write("cache/index-1.json", '{"mine": true}');
    await w.ok("cache prune --max-size 0");
    assert.deepEqual(w.cached().map((name) => w.text(`cache/${name}`)), [
      ...theirs.values(),
      '{"mine": true}',
    ]);

    // What the existing clients' index lists is a blob, and that index is part of the cache.
    w.write("cache/index-1.json", JSON.stringify({ shards: {}, entries: [entry(a)] }));
    w.write(`cache/${a.sha1}`, "rot");
    await w.fails("cache verify", 1, new RegExp(`${a.sha1}: removed`));
    await w.ok("cache prune --max-size 0");
    assert.deepEqual(w.cached(), [...theirs.keys()]);
  },
);
