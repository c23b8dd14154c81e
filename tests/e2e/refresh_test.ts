import assert from "node:assert/strict";
import { blob, entry, serveBlobs, serveIndex } from "../support/blobs.ts";
import { e2e } from "../support/world.ts";

const [a, b, c] = ["a", "b", "c"].map((name) => blob(name, 500));

/** Entry points on hosts of their own, and a way to say what each lists. */
function entryPoints(w, count) {
  const main = serveBlobs(w.host(), [a, b, c]);
  const hosts = Array.from({ length: count }, () => w.host());
  const publish = (host, ...blobs) =>
    serveIndex(host, { shards: { main }, entries: blobs.map((each) => entry(each)) });
  w.env.CONTA_INDEX = hosts.map((host) => publish(host)).join(", ");
  const cachedNames = async () =>
    JSON.parse((await w.ok("search --json --offline")).out).map((each) => each.description);
  return { hosts, publish, cachedNames };
}

e2e("a miss refreshes once, and the index is fetched only when its hash has changed", async (w) => {
  const { hosts: [host], publish } = entryPoints(w, 1);
  const counts = () => [host.seen("meta").length, host.seen("index").length];
  publish(host, a, b);
  await w.gets(a);
  await w.gets(b);
  assert.deepEqual(counts(), [1, 1]);
  await w.fails(`get ${c.sha256}`, 3, /not in the index[^]*conta search/);
  assert.match((await w.ok("refresh")).err, /up to date \(2 entries\)/);
  assert.deepEqual(counts(), [3, 1]);
  publish(host, a, b, c);
  await w.gets(c);
  assert.deepEqual(counts(), [4, 2]);
});

e2e(
  "when every location fails, a refresh finds the new one and no URL is tried twice",
  async (w) => {
    const { index, data } = w.store([a]);
    await w.ok("refresh");
    data.files.clear();
    const shards = { old: serveBlobs(data, []), moved: serveBlobs(w.host(), [a]) };
    serveIndex(index, { shards, entries: [entry(a, ["old", "moved"])] });
    await w.gets(a);
    assert.equal(data.requests.length, 2);
  },
);

e2e(
  "an index that does not match meta.json is retried once, then the next entry point asked",
  async (w) => {
    const { hosts: [first, second], publish, cachedNames } = entryPoints(w, 2);
    publish(first, a);
    publish(second, a, b);
    first.script = ({ path, nth }) =>
      path.includes("index") && nth !== 1 && { body: '{"shards":{},"entries":[]}' };
    await w.ok("refresh");
    assert.deepEqual([await cachedNames(), second.requests.length], [["a"], 0]);

    w.remove("cache");
    await w.gets(a);
    assert.deepEqual([await cachedNames(), first.seen("index").length], [["a", "b"], 4]);

    w.remove("cache");
    second.stop();
    await w.fails(`get ${a.sha256}`, 1, /but meta.json says/);
  },
);

e2e(
  "a smaller index does not replace the cached one, and a later one does only if it has the blob",
  async (w) => {
    const { hosts: [first, second, third], publish, cachedNames } = entryPoints(w, 3);
    publish(first, a, b);
    await w.ok("refresh");
    publish(first, a);
    publish(second, a, b, blob("d"));
    await w.fails(`get ${c.sha256}`, 3, /not in the index/);
    assert.deepEqual(await cachedNames(), ["a", "b"]);
    assert.deepEqual([first, second, third].map((host) => host.seen("meta").length), [2, 1, 1]);
    publish(third, a, c);
    await w.gets(c);
    assert.deepEqual(await cachedNames(), ["a", "c"]);
  },
);

e2e(
  "an entry point passed over for a passing fault is still asked before a hash is called unknown",
  async (w) => {
    const { hosts: [first], publish } = entryPoints(w, 2);
    publish(first, a);
    first.script = ({ path, nth }) => path.includes("meta") && nth === 0 && { status: 503 };
    await w.gets(a);
  },
);

e2e(
  "an index from other entry points is cached apart, as served, and index-1.json is left alone",
  async (w) => {
    const { hosts: [host], publish } = entryPoints(w, 1);
    publish(host, a);
    w.write("cache/index-1.json", "theirs");
    await w.gets(a);
    assert.equal(w.text("cache/index-1.json"), "theirs");
    assert.ok([...w.contents("cache").values()].includes(host.files.get("/generated/index.json")));
    await w.fails("search --offline", 1, /cannot read an index/, {
      env: { CONTA_INDEX: `${host.url}/other/meta.json` },
    });
  },
);

e2e("meta.json over 1 MiB and an index over 500 MiB are refused at once", async (w) => {
  const { hosts: [host] } = entryPoints(w, 1);
  host.script = () => ({ body: " ".repeat(2 << 20), framing: "chunked" });
  await w.fails("refresh", 1, /meta.json: HTTP 200: larger than the limit of 1.0 MiB/);
  host.script = ({ path }) =>
    path.includes("index") && { headers: { "content-length": String(501 << 20) } };
  await w.fails("refresh", 1, /index.json: HTTP 200: larger than the limit of 500.0 MiB/);
  host.script = () => ({ body: '{"format": 2}' });
  await w.fails("refresh", 1, /version 1/);
});
