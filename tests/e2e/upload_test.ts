import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { blob } from "../support/blobs.ts";
import { blocks, copyTestdata } from "../support/docs.ts";
import { IN_INDEX } from "../support/repository.ts";
import { bucket, Interceptor, plainPut, READER, webdav } from "../support/servers.ts";
import { e2e } from "../support/world.ts";

const [a, b, c] = ["a", "b", "c"].map((name) => blob(name));
const STORES = {
  "a folder": [[], (w) => w.path("host")],
  "S3": [["weed", "curl"], async (w) => (await bucket(w)).location],
  "WebDAV": [["rclone"], async (w) => `${await webdav(w)}/team/data`],
};

/** A publisher's index repository in `who/`, with a checkout in `who/store` and a site in `who/site`. */
async function publish(w, who, location, blobs) {
  for (const { name, bytes } of blobs) w.write(`${who}/${name}`, bytes);
  const names = blobs.map(({ name }) => name).join(" ");
  await w.sh(
    `conta init main '${location}/data/{sha1}'; conta ingest main store ${names}; conta site site`,
    { cwd: who },
  );
}

async function plainHost(w) {
  const files = new Map();
  const server = await Interceptor.start(w, plainPut(files));
  return { files, server, location: `${server.url}/s` };
}

for (const [kind, [needs, start]] of Object.entries(STORES)) {
  e2e(
    `a checkout, a site, objects and a vault go to ${kind}, and are read from there`,
    async (w) => {
      const location = await start(w);
      await publish(w, "me", location, [a, b]);
      w.write("folder/c", c.bytes);
      const object = (await w.ok("object put objects folder")).out.trim();
      await w.sh("conta pack keygen key; conta pack push --key-file key vault folder");
      await w.fails("-C me check --remote", 1, /4 problems/);

      for (
        const [folder, below] of [["me/store", ""], ["me/site", ""], ["objects", ""], [
          "vault",
          "/vault",
        ]]
      ) {
        const { out } = await w.ok(["upload", "--dry-run", folder, location + below]);
        assert.notEqual(out, "");
        const count = out.trim().split("\n").length;
        assert.match(
          (await w.ok(["upload", folder, location + below])).err,
          new RegExp(`^conta: uploaded ${count} file`),
        );
        assert.match((await w.ok(["upload", folder, location + below])).err, /is up to date/);
      }
      await w.ok("-C me check --remote");
      const env = {
        CONTA_CACHE: w.path("reader"),
        CONTA_INDEX: `${location}/`,
        CONTA_OBJECTS: location,
      };
      await w.gets(a, { env });
      await w.ok(`get ${object} -o copy`, { env });
      assert.deepEqual(w.contents("copy"), w.contents("folder"));
      await w.sh(
        `echo new > folder/d; conta pack push --key-file key vault folder; conta pack compact --key-file key vault
      conta upload vault ${location}/vault`,
      );
      await w.ok(`pack verify --key-file key ${location}/vault`, { env });
      assert.equal(
        (await w.ok(`pack cat --key-file key ${location}/vault d`, { env })).out,
        "new\n",
      );
    },
    needs,
  );

  e2e(`publishers who upload to ${kind} at once lose no description`, async (w) => {
    const location = await start(w);
    for (const each of [a, b, c]) await publish(w, each.name, location, [each]);
    await Promise.all([a, b, c].map(({ name }) => w.ok(["upload", `${name}/store`, location])));
    for (const { name } of [a, b, c]) {
      assert.equal((await w.ok(["upload", "--dry-run", `${name}/store`, location])).out, "");
    }
  }, needs);
}

e2e("descriptions are merged, also when another publisher gets in between", async (w) => {
  const { files, server, location } = await plainHost(w);
  await publish(w, "me", location, [a, b]);
  const theirs = `[\r\n{"description": "their a", "hash": "${a.sha1.toUpperCase()}"}\r\n]\r\n`;
  server.script = ({ method, target }) => {
    if (method === "PUT" && target.endsWith(".json") && !files.has(target)) {
      files.set(target, Buffer.from(theirs));
    }
  };
  assert.match(
    (await w.ok(["upload", "me/store", location])).err,
    /keeps "their a" for what is "a" here/,
  );
  assert.deepEqual(
    JSON.parse(files.get("/s/metadata.json")).map(({ description }) => description),
    ["their a", "b"],
  );
  const labels = (pattern) =>
    ["content-type", "cache-control", "content-encoding"].map((name) =>
      server.seen(pattern)[0].headers[name]
    );
  assert.deepEqual(labels(/^PUT .*\.gz/), [
    "application/octet-stream",
    "public, max-age=31536000, immutable",
    undefined,
  ]);
  assert.deepEqual(labels(/^PUT .*\.json/), ["application/json", "no-cache", undefined]);
});

e2e(
  "a damaged file is not published, a stored one is not replaced, and strangers stay home",
  async (w) => {
    const { files, location } = await plainHost(w);
    await publish(w, "me", location, [a, b]);
    w.write(`me/store/data/${a.sha1}`, c.bytes);
    w.write(`me/store/data/${b.sha1}.gz`, c.gz);
    w.write("me/store/notes.txt", "private");
    w.write("me/store/.env", "KEY=1");
    const { err } = await w.fails(
      ["upload", "me/store", location],
      1,
      /left out 1 file .*notes\.txt/,
    );
    assert.equal(err.match(/is damaged, and was not sent/g).length, 2);
    assert.deepEqual(
      [...files.keys()].sort(),
      [`/s/data/${a.sha1}.gz`, `/s/data/${b.sha1}`].sort(),
    );

    files.set(`/s/data/${b.sha1}`, Buffer.from("half"));
    await w.fails(["upload", "me/store", location], 1, /has 4 bytes in the store/);
    assert.equal(String(files.get(`/s/data/${b.sha1}`)), "half");
    await w.fails(
      ["upload", "me/shards", location],
      1,
      /is not a shard's checkout, an object repository/,
    );
  },
);

e2e("a site's index never loses an entry, and a vault's head never a commit", async (w) => {
  const location = w.path("host");
  await publish(w, "one", location, [a, b]);
  await publish(w, "two", location, [a, c]);
  await w.sh(`conta upload one/site host; conta pack keygen key; mkdir f; echo 1 > f/x
    conta pack push --key-file key v1 f; cp -r v1 old; cp -r v1 v2
    echo 2 > f/x; conta pack push --key-file key v1 f; echo 3 > f/x; conta pack push --key-file key v2 f
    conta upload v1 host/vault; conta pack keygen key2; conta pack push --key-file key2 other f`);
  const before = w.contents("host");
  await w.fails("upload two/site host", 1, /1 entry that this one would lose, such as "b"/);
  await w.fails("upload v2 host/vault", 1, /does not descend/);
  await w.fails("upload old host/vault", 1, /does not descend/);
  await w.fails("upload other host/vault", 1, /another vault/);
  assert.deepEqual(w.contents("host"), before);

  w.remove("host/vault/manifest.json");
  await w.fails("upload v2 host/vault", 1, /give --key-file/);
  await w.fails("upload --key-file key v2 host/vault", 1, /does not descend/);
});

/** Kills the upload after each of its writes in turn, and has a reader look each time. */
async function killedAfterEachWrite(w, { files, server, location }, folder, read) {
  const start = new Map(files);
  for (let writes = 1;; writes++) {
    files.clear();
    for (const [name, bytes] of start) files.set(name, bytes);
    const running = w.start(["-j1", "upload", folder, location]);
    let count = 0;
    server.script = async ({ method }, pass) => {
      if (method !== "PUT" || ++count !== writes) return;
      await pass();
      running.kill("SIGKILL");
      return "cut";
    };
    const { code } = await running.done;
    server.script = () => {};
    w.remove("reader");
    await read(code === 0);
    if (code === 0) return writes - 1;
    await w.ok(["upload", folder, location]);
    await read(true);
  }
}

e2e("killed at any write, the upload of a site leaves it readable", async (w) => {
  const host = await plainHost(w);
  await publish(w, "me", host.location, [a]);
  await w.sh(`conta upload me/store ${host.location}; conta upload me/site ${host.location}`);
  await publish(w, "me", host.location, [b]);
  await w.ok(["upload", "me/store", host.location]);
  const env = {
    CONTA_CACHE: w.path("reader"),
    CONTA_INDEX: `${host.location}/version/1/meta.json`,
  };
  assert.equal(
    await killedAfterEachWrite(w, host, "me/site", (isDone) => w.gets(isDone ? b : a, { env })),
    5,
  );
  for (const [name, text] of w.contents("me/site")) {
    assert.equal(host.files.get(`/s/${name}`).toString("latin1"), text);
  }
});

e2e("killed at any write, the upload of a vault leaves it readable", async (w) => {
  const host = await plainHost(w);
  await w.sh(`conta pack keygen key; mkdir f; echo 1 > f/x; conta pack push --key-file key vault f
    conta upload vault ${host.location}; echo 2 > f/x; conta pack push --key-file key vault f`);
  const writes = await killedAfterEachWrite(w, host, "vault", async (isDone) => {
    const { out } = await w.ok(`pack cat --key-file key ${host.location} x`, {
      env: { CONTA_CACHE: w.path("reader") },
    });
    assert.match(out, isDone ? /^2\n$/ : /^[12]\n$/);
  });
  assert.equal(writes, 4);
});

e2e("the guide takes a folder to a private bucket and back, with no tool but conta", async (w) => {
  const page = "docs/publishing.md";
  const { location } = await bucket(w);
  const script = (heading) => blocks(page, "sh", heading)[0].replaceAll("s3://my-bucket", location);
  copyTestdata(w, "index/scenes");
  w.write("index/scenes/large.bin", blob("large", 9_000_000).bytes);
  await w.sh(script("1."), IN_INDEX);
  await w.fails("check --remote", 1, /HTTP 404/, IN_INDEX);
  await w.sh(script("2.") + script("3."), IN_INDEX);
  await Promise.all(["one", "two"].map(async (client) => {
    w.write(`${client}/conta.sha256`, w.read("index/conta.sha256"));
    await w.sh(script("4."), {
      cwd: client,
      env: { ...READER, CONTA_CACHE: w.path(`${client}/cache`) },
    });
    assert.ok(isDeepStrictEqual(w.contents(`${client}/scenes`), w.contents("index/scenes")));
  }));

  const [, step] = /run: \|\n((?: {10}.*\n)+)/.exec(blocks(page, "yaml")[0]);
  const commit =
    "git init -q; git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm index";
  await w.sh(`${commit}\n${step}`, { ...IN_INDEX, env: { BASE: "0".repeat(40) } });
}, ["git", "weed", "curl"]);
