// What bundles and pieces save, their format, and writers that race or are killed.
import assert from "node:assert/strict";
import { compressible, noise, sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { bucket, Interceptor, metered, READER, s3Error, webdav } from "../support/servers.ts";
import {
  cutsOf,
  entriesIn,
  executableHash,
  piecesIn,
  piecesOf,
  rebuild,
} from "../support/store_format.ts";
import { asUser, e2e, killedAt } from "../support/world.ts";

const GIT = ["git"];
const S3 = ["git", "weed", "curl"];
const sizeOf = (w, folder) =>
  w.files(folder).reduce((sum, name) => sum + w.stat(`${folder}/${name}`).size, 0);

/** `bytes` with 1,000 others at the start of its second half, and one more inserted near its end. */
function edited(bytes, seed) {
  const copy = Buffer.concat([bytes.subarray(0, -300_000), Buffer.of(1), bytes.subarray(-300_000)]);
  noise(1000, seed).copy(copy, copy.length >> 1);
  return copy;
}

e2e("the format's page is enough to rebuild each file, and its catalogue", async (w) => {
  const large = Buffer.concat([
    noise(2_000_000, "n"),
    Buffer.alloc(3_000_000),
    compressible(1_000_000, "c"),
  ]);
  const many = Object.fromEntries(
    Array.from({ length: 1200 }, (_, at) => [`data/many/${at}`, `${at}`]),
  );
  const one = await Clone.start(w, {
    ...many,
    "data/empty": "",
    "data/large": large,
    "data/run": "run",
  });
  one.write({ "data/large": edited(large, "e") });
  await one.commit("chmod +x data/run");
  await one.sh("git push -q");

  const store = w.path("store");
  for (const bytes of [large, edited(large, "e"), Buffer.alloc(0), Buffer.from("1199")]) {
    assert.ok(rebuild(store, sha256(bytes)).equals(bytes));
  }
  assert.equal(rebuild(store, executableHash(sha256("run"), 3)).toString(), "run");
  assert.deepEqual(
    [...new Set(piecesIn(store).flatMap(({ pin }) => pin ?? []))].sort(),
    w.stored(),
  );
  const pieces = piecesOf(store, entriesIn(store).find(({ hash }) => hash === sha256(large)));
  assert.deepEqual(pieces.map(({ size }) => size), cutsOf(large));
  // Each piece is compressed or not by itself, and a repeated one is stored once.
  assert.deepEqual([pieces[0].encoding, pieces.at(-2).encoding], [0, 1]);
  assert.ok(sizeOf(w, "store") < 3_500_000);
}, GIT);

e2e("a push sends no piece that its pins do not need", async (w) => {
  const one = await Clone.start(w, { "data/a": "a" });
  const [wanted, secret] = [noise(1_500_000, "w"), noise(1_500_000, "s")];
  one.write({
    "data/large": Buffer.concat([wanted, secret]),
    "data/b": "b",
    "data/secret": "secret",
  });
  await one.sh("conta add; conta rm data/secret");
  one.write({ "data/large": wanted });
  await one.sh("conta add; conta push");
  const stored = Buffer.concat(w.files("store").map((name) => w.read(`store/${name}`)));
  assert.ok(stored.includes(wanted.subarray(0, 100)));
  for (const part of ["secret", secret.subarray(0, 100), secret.subarray(-100)]) {
    assert.ok(!stored.includes(part));
  }
}, GIT);

e2e("3,000 small files take few requests, and one or a few of them few bytes", async (w) => {
  const { location, endpoint } = await bucket(w);
  const measure = await metered(w, endpoint);
  const content = (at) => noise(4000, `${at}`);
  const files = Object.fromEntries(
    Array.from({ length: 3000 }, (_, at) => [`data/${at % 30}/${at}`, content(at)]),
  );
  let one;
  assert.ok(
    (await measure(async () => one = await Clone.start(w, files, location))).requests <= 30,
  );
  assert.ok((await measure(() => Clone.of(w, "two"))).requests <= 30);
  await w.sh("diff -r one/data two/data");
  assert.ok(
    (await measure(() => Clone.of(w, "few", "conta sync --only data/7"))).down <= 1_500_000,
  );
  const single = await measure(() =>
    w.gets({ sha256: sha256(content(5)), bytes: content(5) }, { env: { CONTA_OBJECTS: location } })
  );
  assert.ok(single.requests <= 6 && single.down <= 500_000, JSON.stringify(single));
  w.write("plain/conta.sha256", one.text("conta.sha256"));
  assert.ok(
    (await measure(() => w.ok("-C plain sync", { env: { CONTA_OBJECTS: location } }))).requests <=
      30,
  );
}, S3);

e2e("an edit or a chmod of a large file moves and caches little", async (w) => {
  const { location, endpoint } = await bucket(w);
  const measure = await metered(w, endpoint);
  const first = noise(20_000_000, "first");
  const one = await Clone.start(w, { "data/large": first }, location);
  const two = await Clone.of(w, "two");
  // The version in between is never committed, and must not hide the one that the store has.
  one.write({ "data/large": noise(2_000_000, "between") });
  await one.ok("add");
  one.write({ "data/large": edited(first, "e") });
  for (const [script, most] of [[":", 1_000_000], ["chmod +x data/large", 100_000]]) {
    await one.commit(script);
    assert.ok((await measure(() => one.sh("git push -q"))).up < most);
    assert.ok(
      (await measure(() => two.sh("git pull -q; cmp ../one/data/large data/large"))).down < most,
    );
  }
  assert.ok(Math.max(sizeOf(w, "one.cache"), sizeOf(w, "two.cache")) < 22_000_000);
  const back = await measure(() =>
    two.sh("test -x data/large; git checkout -q HEAD~2; conta sync --check")
  );
  assert.equal(back.requests, 0);
}, S3);

e2e("an interrupted push or sync goes on from the bundles that arrived", async (w) => {
  const { location, endpoint } = await bucket(w);
  const measure = await metered(w, endpoint);
  const one = await Clone.start(w, { "data/a": "a" }, location);
  one.write({ "data/large": noise(40_000_000, "large") });
  await one.commit(":");
  // Of its three bundles the short one is refused, once the others have had time to arrive.
  const isShort = (size) => size > 1_000_000 && size < 10_000_000;
  const late = () =>
    new Promise((resolve) => setTimeout(() => resolve(s3Error(403, "AccessDenied")), 3000));
  await measure(
    () => one.fails("push", 1, /403/),
    ({ method, target }) =>
      method === "PUT" && target.includes("/catalogues/") && s3Error(403, "AccessDenied"),
  );
  assert.ok((await measure(() => one.sh("git push -q"))).up < 100_000);

  const two = await Clone.of(w, "two", ":");
  await measure(
    () => two.fails("sync", 1, /403/),
    ({ headers }) => isShort(Number(headers.range?.split("-")[1])) && late(),
  );
  assert.ok((await measure(() => two.ok("sync"))).down < 10_000_000);
  await w.sh("diff -r one/data two/data");
}, S3);

e2e(
  "many small pushes and edits leave few catalogues, and a cold sync from a static host short",
  async (w) => {
    const large = noise(6_000_000, "large");
    const one = await Clone.start(w, { "data/large": large });
    for (let round = 0; round < 20; round++) {
      noise(100, `${round}`).copy(large, round * 290_000);
      one.write({ "data/large": large, [`data/${round}`]: `${round}` });
      await one.sh("conta add; conta push");
    }
    await one.sh("git commit -qam all; git push -q");
    assert.ok(w.files("store/conta-store/catalogues").length <= 6);
    await w.ok("upload store copy");
    for (const ignoreRange of [false, true]) {
      const host = w.host();
      host.root = w.path("copy");
      host.script = () => ({ ignoreRange });
      await Clone.of(
        w,
        `${ignoreRange}`,
        `CONTA_OBJECTS=${host.url} conta sync; diff -r ../one/data data`,
      );
      assert.ok(host.requests.length <= 25, `${host.requests.length} requests`);
    }
  },
  GIT,
  true,
);

const RACES = {
  "a folder": [[], (w) => w.path("store")],
  "S3": [["weed", "curl"], async (w) => (await bucket(w)).location],
  "S3 that denies deleting": [["weed", "curl"], async (w) => {
    const { location, endpoint } = await bucket(w);
    const proxy = await Interceptor.start(w, endpoint);
    proxy.script = ({ method }) => method === "DELETE" && s3Error(403, "AccessDenied");
    w.env.AWS_ENDPOINT_URL = proxy.url;
    return location;
  }],
  "a server with no locks or conditions": [["rclone"], async (w) => {
    const proxy = await Interceptor.start(w, await webdav(w));
    proxy.script = ({ method, headers }) => {
      for (const name of ["if-match", "if-none-match"]) delete headers[name];
      return method === "OPTIONS" && { status: 200, headers: { dav: "1" } };
    };
    return `${proxy.url}/s`;
  }],
};
for (const [kind, [needs, start]] of Object.entries(RACES)) {
  e2e(`five writers at once lose nothing on ${kind}`, async (w) => {
    const location = await start(w);
    const names = ["p", "q", "r", "s", "t"];
    await Promise.all(
      names.map((name) =>
        w.sh(`mkdir -p ${name}/${name}; cd ${name}; conta store add ${location}
        for round in 1 2 3; do echo ${name}$round > ${name}/$round; echo same$round > ${name}/same$round; conta add ${name}; conta push; done`)
      ),
    );
    // By the list alone, wherever listing can be kept from a reader.
    const host = w.host();
    host.root = w.path(kind === "a folder" ? "store" : "dav/s");
    const env = location.startsWith("s3:")
      ? { ...READER, CONTA_OBJECTS: location }
      : { CONTA_OBJECTS: host.url };
    await w.sh("mkdir all; cat ?/conta.sha256 > all/list; rm -r cache; conta -C all sync list", {
      env,
    });
    assert.equal(w.files("all").length, 31);
  }, needs);
}

for (const call of ["link", "rename", "unlink"]) {
  e2e(
    `killed at each ${call}, a push that merges loses nothing`,
    async (w) => {
      const one = await Clone.start(w, { "data/0": "0" });
      for (const name of [1, 2]) {
        await one.sh(`echo -n ${name} > data/${name}; conta add; conta push`);
      }
      const before = w.stored();
      one.write({ "data/large": noise(1_200_000, "large") });
      await one.commit(":");
      await w.sh("mkdir saved; cp -a one store saved");
      for (let nth = 1;; nth++) {
        await w.sh("rm -rf one one.cache store; cp -a saved/* .");
        const { code } = await w.run("push", { ...one.options, under: killedAt(call, nth) });
        for (const hash of before) rebuild(w.path("store"), hash);
        // Only the outbox and the store are left to have it.
        await one.sh("rm -rf data/large ../one.cache; conta push");
        assert.equal(rebuild(w.path("store"), sha256(noise(1_200_000, "large"))).length, 1_200_000);
        assert.deepEqual(w.stored(one.outbox), []);
        if (code === 0) return assert.ok(nth > 3, "it was not killed");
      }
    },
    ["git", "strace"],
    true,
  );
}

e2e(
  "the cache's bundles are verified, pruned and healed, and read where nothing can be written",
  async (w) => {
    const one = await Clone.start(w, { "data/a": "a", "data/large": noise(2_000_000, "l") });
    const two = await Clone.of(w, "two");
    const readOnly = await w.ok("get data/large --offline", {
      ...two.options,
      under: asUser(1234),
    });
    assert.ok(readOnly.bytes.equals(w.read("one/data/large")));

    const rot =
      "find ../two.cache/conta.d/bundles -type f -exec sh -c 'printf rot | dd of=$0 conv=notrunc status=none' {} ';'";
    await two.sh(`${rot}; rm -r data; conta sync; diff -r data ../one/data; ${rot}`);
    await two.fails("cache verify", 1, /damaged item/);
    await one.sh("conta cache verify; conta cache prune --max-size 0");
    assert.deepEqual(
      ["bundles", "catalogues"].flatMap((area) => w.files(`one.cache/conta.d/${area}`)),
      [],
    );
  },
  ["git", "root", "setpriv"],
);
