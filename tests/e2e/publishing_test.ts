// The checks that stand between an index and its users, and a store on object storage.
import assert from "node:assert/strict";
import { blob } from "../support/blobs.ts";
import { blocks, copyTestdata } from "../support/docs.ts";
import { IN_INDEX, ingest, startRepository } from "../support/repository.ts";
import { freePort } from "../support/servers.ts";
import { e2e, until } from "../support/world.ts";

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

/** SeaweedFS on loopback. Anyone may read, and rclone's remote "storage" may write. */
async function startS3(w) {
  const ports = Object.fromEntries(
    ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`])
      .map((name) => [name, freePort()]),
  );
  const identities = [
    { name: "anonymous", actions: ["Read"] },
    {
      name: "maintainer",
      credentials: [{ accessKey: "id", secretKey: "secret" }],
      actions: ["Admin", "Read", "List", "Write"],
    },
  ];
  w.write("weed/s3.json", JSON.stringify({ identities }));
  const server = w.spawn([
    "weed",
    ..."server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=8"
      .split(" "),
    ..."-volume.max=50 -s3 -s3.config=s3.json -s3.port.iceberg=0".split(" "),
    ...Object.entries(ports).map(([name, port]) => `-${name}=${port}`),
  ], { cwd: "weed" });
  server.done.catch(() => {});
  const url = `http://127.0.0.1:${ports["s3.port"]}`;
  w.env.RCLONE_CONFIG = w.write(
    "rclone.conf",
    `[storage]\ntype = s3\nprovider = SeaweedFS\nendpoint = ${url}\naccess_key_id = id\nsecret_access_key = secret\n`,
  );
  await until(
    () => fetch(url).then((reply) => reply.text().then(() => true), () => false),
    "the S3 server",
  );
  await w.sh("rclone mkdir storage:my-bucket");
  return `${url}/my-bucket`;
}

e2e("the guide takes a folder to S3 and a site, from which several clients sync", async (w) => {
  const page = "docs/publishing.md";
  w.env.DATA_URL = `${await startS3(w)}/data`;
  copyTestdata(w, "index/scenes");
  w.write("index/scenes/large.bin", blob("large", 5_000_000).bytes);
  await w.sh(blocks(page, "sh", "1.")[0], IN_INDEX);
  await w.fails("check --remote", 1, /HTTP 404/, IN_INDEX);
  await w.sh(blocks(page, "sh", "2.")[0], IN_INDEX);

  const [, step] = /run: \|\n((?: {10}.*\n)+)/.exec(blocks(page, "yaml")[0]);
  await w.sh(`${COMMIT}\n${step}`, { ...IN_INDEX, env: { BASE: "0".repeat(40) } });
  const pages = w.host();
  pages.root = w.path("index/_site");
  await Promise.all(["one", "two", "three"].map(async (client) => {
    w.write(`${client}/conta.sha256`, w.read("index/conta.sha256"));
    const env = {
      CONTA_INDEX: `${pages.url}/version/1/meta.json`,
      CONTA_CACHE: w.path(`${client}/cache`),
    };
    await w.ok("sync", { cwd: client, env });
    assert.deepEqual(w.contents(`${client}/scenes`), w.contents("index/scenes"));
  }));
}, ["git", "rclone", "weed"]);
