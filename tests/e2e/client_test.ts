import assert from "node:assert/strict";
import { gunzipSync, gzipSync } from "node:zlib";
import { blob, entry, serveBlobs, serveIndex } from "../support/blobs.ts";
import { CONFORMANCE, e2e } from "../support/world.ts";

const a = blob("a.bin");
const b = blob("b.bin");

e2e("get delivers the real models through the real index, then offline", async (w) => {
  const host = w.host();
  host.root = `${CONFORMANCE}/conta-blobs`;
  const index = JSON.parse(w.text(`${CONFORMANCE}/conta-index/version/1/generated/index.json`));
  for (const row of Object.values(index.shards)) row.url = `${host.url}/data/{sha1}`;
  w.env.CONTA_INDEX = serveIndex(host, index);
  const models = w.files(`${host.root}/data`).map((name) =>
    blob(name, w.read(`${host.root}/data/${name}`))
  );
  assert.equal(models.length, 2);
  for (const model of models) {
    await w.sh(`conta get ${model.sha256} > file && cmp file ${host.root}/data/${model.sha1}`);
  }
  host.stop();
  for (const model of models) assert.equal((await w.gets(model)).err, "");
}, ["conformance"]);

e2e("every form of reference names the same blob, in one call and one download", async (w) => {
  const { data } = w.store([a]);
  const forms = [
    a.sha1,
    a.sha256,
    a.sha256.toUpperCase(),
    `conta:${a.sha1}`,
    `conta:${a.sha256}`,
    `SHA1:${a.sha1}`,
    `sha256:${a.sha256}`,
  ];
  assert.equal((await w.ok(["path", ...forms])).out, `${w.cache}/${a.sha1}\n`.repeat(forms.length));
  assert.equal(data.requests.length, 1);
  assert.equal(data.requests[0].headers.get("accept-encoding"), "identity");
  await w.fails(`get sha1:${a.sha256}`, 2, /64 hex digits, not 40/);
});

e2e("locations go in order, gzip before raw, with .gz before the query", async (w) => {
  const host = w.host();
  host.files.set(`/two/${a.sha256}`, a.bytes).set(`/one/${a.sha1}.gz`, "not gzip");
  w.env.CONTA_INDEX = serveIndex(host, {
    shards: {
      2024: { url: `${host.url}/two/{sha256}` },
      one: { url: `${host.url}/one/{sha1}?download=1#x` },
    },
    entries: [{
      ...entry(a),
      shards: [{ id: "one", size: { raw: 60000, xz: 5, gz: a.gz.length } }, {
        id: "2024",
        size: { raw: 60000 },
      }],
    }],
  });
  await w.gets(a);
  assert.deepEqual(host.requests.slice(2).map((request) => request.target), [
    `/one/${a.sha1}.gz?download=1`,
    `/one/${a.sha1}?download=1`,
    `/two/${a.sha256}`,
  ]);
  assert.deepEqual(w.cached(), [a.sha1]);
});

for (const gzip of [true, false]) {
  e2e(`a zero-byte blob works ${gzip ? "from gzip" : "raw"}`, async (w) => {
    const empty = blob("empty", "");
    const { data } = w.store([empty], { gzip });
    // A companion of nothing saves nothing, so it is asked for only where the raw copy is missing.
    if (gzip) data.files.delete(`/data/${empty.sha1}`);
    await w.gets(empty);
    await w.ok(`get ${empty.sha1} -o out`);
    assert.equal(w.text("out") + w.text((await w.ok(`path ${empty.sha1}`)).out.trim()), "");
    assert.deepEqual(
      data.requests.map(({ path }) => path.endsWith(".gz")),
      gzip ? [false, true] : [false],
    );
  });
}

e2e("get keeps the gzip, path expands it, and both copies stay", async (w) => {
  const { data } = w.store([a, b]);
  await w.gets(a);
  assert.deepEqual(w.cached(), [`${a.sha1}.gz`]);
  assert.deepEqual(w.read(`cache/${a.sha1}.gz`), a.gz);
  await w.gets(a);
  await w.ok(`path ${a.sha256} ${b.sha256}`);
  assert.deepEqual(w.cached(), [a.sha1, `${a.sha1}.gz`, b.sha1].sort());
  assert.deepEqual(w.read(`cache/${a.sha1}`), a.bytes);
  assert.equal(data.requests.length, 2);
  // The plain copy is preferred, so a damaged gzip beside it goes unread.
  w.write(`cache/${a.sha1}.gz`, "damaged");
  assert.equal((await w.gets(a)).err, "");
});

e2e("CONTA_COMPRESSED_CACHE=0 keeps plain files, and only 0 does", async (w) => {
  w.store([a, b]);
  await w.gets(a, { env: { CONTA_COMPRESSED_CACHE: "0" } });
  await w.gets(b, { env: { CONTA_COMPRESSED_CACHE: "false" } });
  assert.deepEqual(w.cached(), [a.sha1, `${b.sha1}.gz`].sort());
  await w.gets(b, { env: { CONTA_COMPRESSED_CACHE: "0" } });
  assert.ok(w.exists(`cache/${b.sha1}`) && w.exists(`cache/${b.sha1}.gz`));
});

e2e(
  "a gzip of several members is read; one cut in its trailer or with a tail is not cached",
  async (w) => {
    const members = {
      ...a,
      gz: Buffer.concat([gzipSync(a.bytes.subarray(0, 99)), gzipSync(a.bytes.subarray(99))]),
    };
    const cut = { ...b, gz: b.gz.subarray(0, -3) };
    const c = blob("c");
    const tailed = { ...c, gz: Buffer.concat([c.gz, Buffer.from("tail")]) };
    w.store([members, cut, tailed]);
    for (const each of [members, cut, tailed]) await w.gets(each);
    assert.deepEqual(w.cached(), [`${a.sha1}.gz`, b.sha1, c.sha1].sort());
    assert.deepEqual(gunzipSync(w.read(`cache/${a.sha1}.gz`)), a.bytes);
  },
);

e2e("rows and entries that cannot be used are skipped, and unknown keys ignored", async (w) => {
  const host = w.host();
  w.write(`local/${a.sha1}`, a.bytes);
  const shards = {
    ftp: { url: "ftp://127.0.0.1/{sha1}" },
    file: { url: `file://${w.dir}/local/{sha1}` },
    brace: { url: `${host.url}/{bucket}/{sha1}` },
    fixed: { url: `${host.url}/no-placeholder` },
    number: { url: 7 },
    nothing: null,
    main: { ...serveBlobs(host, [a]), type: "future", extra: [1] },
  };
  const good = entry(a, ["absent", "constructor", ...Object.keys(shards)], false);
  good.shards.unshift(null, "main", { id: "main", size: { raw: -1 } });
  w.env.CONTA_INDEX = serveIndex(host, {
    extra: 1,
    shards,
    entries: [null, 3, { sha256: a.sha256, sha1: "../x", shards: [] }, { ...good, extra: {} }],
  });
  await w.gets(a);
  assert.deepEqual(host.requests.slice(2).map(({ path }) => path), [`/data/${a.sha1}`]);
});

e2e("only a local index may name local files, also once it is cached", async (w) => {
  const host = w.host();
  w.write(`local/${a.sha1}`, a.bytes);
  const remote = serveIndex(host, {
    shards: { main: { url: `file://${w.dir}/local/{sha1}` } },
    entries: [entry(a, ["main"], false)],
  });
  w.env.CONTA_INDEX = `${remote},${w.dir}/copy/meta.json`;
  for (const _time of [1, 2]) {
    await w.fails(`get ${a.sha256}`, 1, /only a local index may name local files/);
  }
  for (const [path, text] of host.files) w.write(`copy${path}`, text);
  await w.gets(a, { env: { CONTA_INDEX: "copy/meta.json", CONTA_OFFLINE: "1" } });

  host.files.set(
    "/meta.json",
    host.files.get("/meta.json").replace("generated", `file://${w.dir}/copy/generated`),
  );
  await w.fails("refresh", 1, /neither relative nor http/, { env: { CONTA_INDEX: remote } });
});

e2e("a failure lists each attempt, the description, the notice and the next step", async (w) => {
  const host = w.host();
  const main = serveBlobs(host, [a]);
  host.files.delete(`/data/${a.sha1}.gz`);
  host.files.set(`/data/${a.sha1}`, b.bytes);
  w.env.CONTA_INDEX = serveIndex(host, {
    shards: { main },
    entries: [{ ...entry(a), description: "drone\x1b[2J", notice: "Moved.\x07" }],
  });
  const { err } = await w.fails(`get ${a.sha256}`, 1, /Try again later/);
  assert.deepEqual(err.split("\n").slice(0, 4), [
    `conta: cannot get ${a.sha256} ("drone\\u001b[2J"):`,
    `  ${host.url}/data/${a.sha1}.gz: HTTP 404: not found`,
    `  ${host.url}/data/${a.sha1}: HTTP 200: SHA-256 mismatch: got ${b.sha256}`,
    "The index says: Moved.\\u0007",
  ]);
  assert.deepEqual([w.cached(), w.temporaries()], [[], []]);
});

e2e("both of the entry's digests must match, whichever was asked for", async (w) => {
  const host = w.host();
  const liar = { ...b, sha1: "1".repeat(40) };
  w.env.CONTA_INDEX = serveIndex(host, {
    shards: { main: serveBlobs(host, [a, liar]) },
    entries: [entry({ ...a, sha256: "2".repeat(64) }), entry(liar)],
  });
  await w.fails(`get ${a.sha1}`, 1, /SHA-256 mismatch/);
  await w.fails(`get ${b.sha256}`, 1, /SHA-1 mismatch/);
  assert.deepEqual(w.cached(), []);
});

e2e("a body that runs past its size is cut off, before and after decoding", async (w) => {
  const huge = Buffer.alloc(64 << 20);
  const bomb = { ...a, gz: gzipSync(huge) };
  const { data } = w.store([bomb]);
  data.script = ({ path }) => !path.endsWith(".gz") && { body: huge, framing: "chunked" };
  const { err } = await w.fails(`get ${a.sha256}`, 1, /advertised size/);
  assert.equal(err.match(/runs past its advertised size of 60000 bytes/g).length, 2);
  assert.ok(data.requests[1].sent < huge.length / 2);
});

e2e("many references share one index read and kept-alive connections, up to -j", async (w) => {
  const blobs = Array.from({ length: 30 }, (_, at) => blob(`${at}`, 2000));
  const { index, data } = w.store(blobs);
  data.script = () => ({ delayMs: 100 });
  const { out, err } = await w.ok(["-j", "4", "path", ...blobs.map(({ sha256 }) => sha256)]);
  assert.equal(out, blobs.map(({ sha1 }) => `${w.cache}/${sha1}\n`).join(""));
  assert.equal(err.match(/^conta: fetched \d+ \(2.0 KiB in .*\) from 127.*$/gm).length, 30);
  assert.deepEqual([index.requests.length, data.peakInFlight], [2, 4]);
  assert.ok(data.connections <= 8, `${data.connections} connections`);
});

e2e(
  "one failure does not stop the rest, but path then prints nothing and names them all",
  async (w) => {
    const [gone, unlisted, alsoUnlisted] = ["gone", "x", "y"].map((name) => blob(name));
    const { index, data } = w.store([a, gone]);
    data.script = ({ path }) => path.includes(gone.sha1) && { status: 404 };
    await w.ok("refresh");
    await w.fails(
      `path ${gone.sha256} ${unlisted.sha256} ${a.sha256}`,
      1,
      new RegExp(`${gone.sha256}[^]*${unlisted.sha256}`),
    );
    assert.deepEqual([w.cached(), index.seen("meta").length], [[a.sha1], 2]);
    await w.fails(
      `path ${unlisted.sha256} ${alsoUnlisted.sha1}`,
      3,
      /not in the index[^]*not in the index/,
    );
  },
);

e2e("--offline and CONTA_OFFLINE open no connection", async (w) => {
  const { index, data } = w.store([a]);
  await w.fails(`get --offline ${a.sha256}`, 1, /--offline[^]*conta refresh/);
  await w.ok("refresh");
  await w.fails(`get ${a.sha256}`, 1, /not in the cache/, { env: { CONTA_OFFLINE: "1" } });
  await w.fails(`--offline get ${b.sha256}`, 3, /not in the index/);
  assert.deepEqual([index.requests.length, data.connections], [2, 0]);
});
