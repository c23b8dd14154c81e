import assert from "node:assert/strict";
import { utimesSync } from "node:fs";
import { blob, entry, serveBlobs, serveIndex } from "../support/blobs.ts";
import { asUser, e2e, RUNTIMES, settle } from "../support/world.ts";

const a = blob("a.bin");
const b = blob("b.bin");
const theirIndex = JSON.stringify({ shards: {}, entries: [entry(a), entry(b)] });

e2e("a cache filled by the existing clients works at once, offline", async (w) => {
  w.write("cache/index-1.json", theirIndex);
  w.write(`cache/${a.sha1}`, a.bytes);
  w.write(`cache/${b.sha1}.gz`, b.gz);
  w.env.CONTA_OFFLINE = "1";
  assert.equal((await w.gets(a)).err + (await w.gets(b)).err, "");
  assert.deepEqual(w.read((await w.ok(`path ${b.sha256}`)).out.trim()), b.bytes);
});

e2e("search paths are checked like any other file, and never written", async (w) => {
  const c = blob("c.bin");
  const { data } = w.store([a, b, c]);
  w.write(`one/${a.sha1}`, b.bytes);
  w.write(`two/${a.sha1}`, a.bytes);
  w.write(`two/${b.sha1}.gz`, b.gz);
  w.write(`two/${c.sha1}`, "version https://git-lfs.github.com/spec/v1\n");
  const before = [w.contents("one"), w.contents("two")];
  const { out } = await w.ok(`path ${a.sha256} ${b.sha1} ${c.sha1}`, {
    env: { CONTA_SEARCH_PATHS: "absent:one::two" },
  });
  assert.equal(out, `${w.dir}/two/${a.sha1}\n${w.cache}/${b.sha1}\n${w.cache}/${c.sha1}\n`);
  assert.deepEqual([w.contents("one"), w.contents("two")], before);
  assert.equal(data.requests.length, 1);
});

e2e("a damaged file is replaced, even with its size and mtime put back", async (w) => {
  const { data } = w.store([a, b]);
  const path = (await w.ok(`path ${a.sha256}`)).out.trim();
  await w.gets(b);
  utimesSync(path, 1000, 1000);
  await settle();
  await w.gets(a);
  await w.gets(b);
  w.write(path, b.bytes);
  utimesSync(path, 1000, 1000);
  w.write(`cache/${b.sha1}.gz`, a.gz);
  await w.fails(`get --offline ${a.sha1}`, 1, /damaged/);
  await w.gets(a);
  await w.gets(b);
  assert.equal(data.requests.length, 4);
});

e2e(
  "an index that maps a SHA-256 to another cached file neither serves nor evicts it",
  async (w) => {
    const host = w.host();
    const main = serveBlobs(host, [a]);
    w.env.CONTA_INDEX = serveIndex(host, {
      shards: { main },
      entries: [entry({ ...a, sha256: b.sha256 })],
    });
    w.write(`cache/${a.sha1}`, a.bytes);
    w.write(`cache/${a.sha1}.gz`, a.gz);
    for (const command of ["get", "path"]) {
      await w.fails(
        `${command} ${b.sha256}`,
        1,
        /SHA-256 mismatch/,
      );
    }
    assert.deepEqual([w.read(`cache/${a.sha1}`), w.read(`cache/${a.sha1}.gz`)], [a.bytes, a.gz]);
  },
);

e2e(
  "a receipt is trusted only once settled; then neither the blob nor the index is read",
  async (w) => {
    w.store([a]);
    const path = (await w.ok(`path ${a.sha256}`)).out.trim();
    await w.gets(a);
    const receipt = `cache/conta.d/receipts/${w.files("cache/conta.d/receipts")[0]}`;
    // Taken just within 2 s of the ctime, however slowly this test runs.
    w.write(
      receipt,
      JSON.stringify({
        ...JSON.parse(w.text(receipt)),
        takenAtMs: Math.floor(w.stat(path).ctimeMs) + 1999,
      }),
    );
    await settle();
    assert.ok((await w.pathsRead(`path ${a.sha256}`)).includes(path));
    // The runtimes round times alike, so one's receipt serves the other.
    for (const command of Object.values(RUNTIMES)) {
      w.command = command;
      const read = await w.pathsRead(`path ${a.sha256}`);
      assert.ok(read.includes(receipt) && !read.includes(path) && !read.includes("indexes/"), read);
    }
  },
  ["strace"],
);

e2e("another user's receipt is not trusted, and root's is", async (w) => {
  w.store([a]);
  const path = (await w.ok(`path ${a.sha256}`)).out.trim();
  await settle();
  await w.gets(a);
  assert.ok(!(await w.pathsRead(`path ${a.sha256}`, { under: asUser(1234) })).includes(path));
  await w.sh("chown 4321 cache/conta.d/receipts/*");
  assert.ok((await w.pathsRead(`path ${a.sha256}`)).includes(path));
}, ["root", "strace", "setpriv"]);

e2e("after a CI cache restore, a stale record still names the file without an index", async (w) => {
  const { index } = w.store([a]);
  await w.gets(a);
  await w.sh("rm -r cache/conta.d/indexes && cp -r cache restored");
  await w.gets(a, { env: { CONTA_CACHE: "restored" } });
  assert.equal(index.requests.length, 2);
});

e2e("a read-only warm cache serves hits, and a miss names the cache", async (w) => {
  const c = blob("c");
  const { data } = w.store([a, b, c]);
  await w.mount("cache", "size=5m");
  await w.ok(`path ${a.sha256}`);
  await w.gets(b);
  await w.sh("mount -o remount,ro cache");
  assert.equal((await w.gets(a)).err, "");
  assert.equal((await w.gets(b, { env: { CONTA_COMPRESSED_CACHE: "0" } })).err, "");
  await w.ok(`get ${b.sha256} -o out`);
  await w.fails(`get ${c.sha256}`, 1, /cannot write to the cache .*read-only/i);
  assert.ok(data.seen(c.sha1).length <= 1);
}, ["root"]);

e2e("the cache is CONTA_CACHE, else under XDG_CACHE_HOME, else under HOME", async (w) => {
  const dir = async (env) => (await w.ok("cache dir", { env })).out.trim();
  assert.equal(await dir({ CONTA_CACHE: "here" }), `${w.dir}/here`);
  assert.equal(await dir({ CONTA_CACHE: "", XDG_CACHE_HOME: "/x" }), "/x/conta");
  assert.equal(await dir({ CONTA_CACHE: "", XDG_CACHE_HOME: "", HOME: "/h" }), "/h/.cache/conta");
});
