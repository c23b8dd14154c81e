// The checks that stand between an index and its users, and a store on object storage.
import assert from "node:assert/strict";
import { blob } from "../support/blobs.ts";
import { IN_INDEX, ingest, startRepository } from "../support/repository.ts";
import { e2e } from "../support/world.ts";

const COMMIT = "git add -A; git -c user.name=test -c user.email=test@example.org commit -qm step";
const [a, b] = [blob("a", "first ".repeat(99)), blob("b", "second ".repeat(99))];

e2e(
  "check --base names each entry, copy, size or date that was lost, and allows additions",
  async (w) => {
    await startRepository(w);
    await ingest(w, { a: a.bytes, b: b.bytes });
    await w.sh(`git init -q; ${COMMIT}`, IN_INDEX);
    const losses = [
      [(records) => records.shift(), "was removed"],
      [([first]) => delete first.size.gz, "size.gz was removed"],
      [([first]) => first.size.raw++, "size.raw changed from 594 to 595"],
      [([first]) => first.first_indexed_at = "2020-01-01T00:00:00Z", "first_indexed_at changed"],
      [([first]) => first.sha256 = "0".repeat(64), "sha256 changed"],
    ];
    for (const [damage, message] of losses) {
      const records = JSON.parse(w.text("index/shards/main.json"));
      damage(records);
      w.write("index/shards/main.json", JSON.stringify(records));
      await w.sh("conta build; conta check", IN_INDEX);
      const { err } = await w.fails(
        "check --base HEAD",
        1,
        new RegExp(`entry ${a.sha1}: ${message}`),
        IN_INDEX,
      );
      assert.ok(!err.includes(b.sha1), err);
      await w.sh("git checkout -q .", IN_INDEX);
    }

    w.edit("store/metadata.json", '"a"', '"renamed"');
    await w.ok("scan main ../store", IN_INDEX);
    assert.match(w.text("index/shards/main.json"), /renamed/);
    await ingest(w, { c: "third" });
    await w.ok("check --base HEAD", IN_INDEX);
    for (const revision of ["absent", "--output=written"]) {
      await w.fails(
        ["check", `--base=${revision}`],
        1,
        /cannot read the git revision.*fetch-depth/,
        IN_INDEX,
      );
    }
  },
  ["git"],
);

e2e(
  "check --base notices a shard that was dropped, in a repository below git's root",
  async (w) => {
    await startRepository(w);
    await ingest(w, { a: a.bytes });
    await w.ok("init spare https://example.invalid/{sha1}", IN_INDEX);
    await w.sh(`git init -q; git add index; ${COMMIT}`);
    const { spare } = JSON.parse(w.text("index/version/1/shards.json"));
    w.write("index/version/1/shards.json", JSON.stringify({ spare }));
    await w.fails("check --base HEAD", 1, new RegExp(`${a.sha1}: its shard was removed`), IN_INDEX);
    w.remove("index/shards/main.json");
    await w.fails("check --base HEAD", 1, new RegExp(`${a.sha1}: was removed`), IN_INDEX);
  },
  ["git"],
);

e2e("check --remote names each copy that is missing, of another size or encoded", async (w) => {
  const host = w.host();
  host.root = w.path("store");
  await startRepository(w, `${host.url}/data/{sha1}`);
  await ingest(w, { a: a.bytes, b: b.bytes });
  assert.match((await w.ok("check --remote", IN_INDEX)).err, /4 copies/);
  assert.deepEqual(host.requests.map(({ method }) => method), Array(4).fill("HEAD"));

  host.script = ({ path }) =>
    ({
      [`/data/${a.sha1}`]: { status: 404 },
      [`/data/${a.sha1}.gz`]: { headers: { "content-encoding": "gzip" } },
      [`/data/${b.sha1}`]: { body: "short" },
    })[path];
  const { err } = await w.fails("check --remote", 1, new RegExp(`${a.sha1}: HTTP 404`), IN_INDEX);
  assert.match(err, new RegExp(`${a.sha1}\\.gz: .*Content-Encoding: gzip`));
  assert.match(err, new RegExp(`${b.sha1}: .*5 bytes on the host, but 693 in the index`));
  assert.ok(!err.includes(`${b.sha1}.gz`), err);
});

e2e(
  "check --remote asks for one byte where HEAD is refused, and fails where the host is down",
  async (w) => {
    const host = w.host();
    host.root = w.path("store");
    host.script = ({ method }) => method === "HEAD" && { status: 405 };
    await startRepository(w, `${host.url}/data/{sha1}`);
    await ingest(w, { a: a.bytes });
    await w.ok("check --remote", IN_INDEX);
    assert.equal(host.requests.reduce((sum, { sent }) => sum + sent, 0), 2);
    host.stop();
    await w.fails("check --remote", 1, /refused/, IN_INDEX);
  },
);

e2e("conflict markers in meta.json are named, and build makes the file again", async (w) => {
  await startRepository(w);
  await ingest(w, { a: a.bytes });
  const path = "index/version/1/meta.json";
  const right = w.text(path);
  w.edit(
    path,
    /.*"sha256".*\n/,
    `<<<<<<< HEAD\n    "sha256": "${"1".repeat(64)}"\n=======\n    "sha256": "${
      "2".repeat(64)
    }"\n>>>>>>> other\n`,
  );
  await w.fails(
    "check",
    1,
    /meta\.json:\d+: has git's conflict markers: run "conta build"/,
    IN_INDEX,
  );
  await w.ok("build", IN_INDEX);
  assert.equal(w.text(path), right);
});
