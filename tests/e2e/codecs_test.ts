import assert from "node:assert/strict";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { blob, entry, noise, serveBlobs, serveIndex } from "../support/blobs.ts";
import { IN_INDEX, ingest, startRepository } from "../support/repository.ts";
import { e2e } from "../support/world.ts";

const a = blob("a.bin");

const halves = [a.bytes.subarray(0, 99), a.bytes.subarray(99)].map((half) => gzipSync(half));
for (
  const [name, parts] of Object.entries({
    "several members": halves,
    "one zero after it": [a.gz, Buffer.alloc(1)],
    "several members and zeros": [...halves, gzipSync(""), Buffer.alloc(5000)],
  })
) {
  e2e(
    `a gzip file with ${name} is read from a host, in one request, and from the cache`,
    async (w) => {
      const gz = Buffer.concat(parts);
      const { data } = w.store([{ ...a, gz }]);
      await w.gets(a);
      assert.deepEqual([data.requests.length, w.read(`cache/${a.sha1}.gz`)], [1, gz]);
      data.stop();
      assert.equal((await w.gets(a)).err, "");
      await w.ok("cache verify");
      assert.deepEqual(w.read((await w.ok(`path ${a.sha256}`)).out.trim()), a.bytes);
    },
  );
}

e2e(
  "ingest --zstd adds a companion that scan, check --remote and the site treat as gzip's",
  async (w) => {
    const host = w.host();
    host.root = w.path("store");
    await startRepository(w, `${host.url}/data/{sha1}`);
    await ingest(w, { a: a.bytes });
    assert.deepEqual(w.files("store/data"), [a.sha1, `${a.sha1}.gz`]);
    await ingest(w, { a: a.bytes }, "--zstd");
    const companion = `store/data/${a.sha1}.zst`;
    await w.sh(`zstd -dc ${companion} | cmp - index/a`);
    const recorded = new RegExp(
      `"size": {"raw": 60000, "gz": \\d+, "zst": ${w.stat(companion).size}}`,
    );
    assert.match(w.text("index/shards/main.json"), recorded);
    w.write("index/shards/main.json", "[]");
    await w.ok("scan main ../store", IN_INDEX);
    assert.match(w.text("index/shards/main.json"), recorded);
    assert.match((await w.ok("check --remote", IN_INDEX)).err, /3 copies/);
    await w.ok("site ../site", IN_INDEX);
    assert.ok(w.text("site/index.html").includes(`${host.url}/data/${a.sha1}.zst`));

    host.requests = [];
    await w.gets(a);
    assert.deepEqual([host.requests.map(({ path }) => path), w.cached()], [
      [`/data/${a.sha1}.zst`],
      [a.sha1],
    ]);

    w.write(companion, "rot");
    await w.fails("scan main ../store", 1, /\.zst: is corrupt/, IN_INDEX);
    w.remove(companion);
    await w.fails("scan main ../store", 1, /the zst copy is missing/, IN_INDEX);
    await w.fails("check --remote", 1, /\.zst: HTTP 404/, IN_INDEX);
  },
  ["zstd"],
);

e2e(
  "zstd goes before gzip and gzip before raw, but one that saves under 3% goes last",
  async (w) => {
    const host = w.host();
    const main = serveBlobs(host, []);
    for (
      const [size, order] of [
        [{ gz: 970, zst: 970 }, [".zst", ".gz", ""]],
        [{ gz: 970, zst: 971 }, [".gz", "", ".zst"]],
        [{ gz: 971, zst: 971 }, ["", ".zst", ".gz"]],
      ]
    ) {
      const entries = [{ ...entry(a), shards: [{ id: "main", size: { raw: 1000, ...size } }] }];
      w.env.CONTA_INDEX = serveIndex(host, { shards: { main }, entries });
      w.remove("cache");
      host.requests = [];
      await w.fails(`get ${a.sha256}`, 1, /404/);
      assert.deepEqual(host.seen(a.sha1).map(({ path }) => path.split(a.sha1)[1]), order);
    }
  },
);

e2e(
  "a damaged zstd companion gives way to gzip, and an incompressible blob may come gzip-encoded",
  async (w) => {
    const host = w.host();
    const random = blob("random", noise(50_000, "random"));
    const zst = zstdCompressSync(a.bytes).fill(7, 20_000, 20_100);
    host.files.set(`/data/${a.sha1}.zst`, zst);
    const size = { raw: a.bytes.length, gz: a.gz.length, zst: zst.length };
    w.env.CONTA_INDEX = serveIndex(host, {
      shards: { main: serveBlobs(host, [a]) },
      entries: [{ ...entry(a), shards: [{ id: "main", size }] }, entry(random)],
    });
    host.script = ({ path }) =>
      path.endsWith(random.sha1) && { body: random.gz, headers: { "content-encoding": "gzip" } };
    await w.gets(a);
    await w.gets(random);
    assert.deepEqual(w.cached(), [`${a.sha1}.gz`, random.sha1].sort());
  },
);
