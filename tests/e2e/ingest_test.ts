import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { blob } from "../support/blobs.ts";
import { IN_INDEX, ingest, sources, startRepository } from "../support/repository.ts";
import { e2e, killedAt, until } from "../support/world.ts";

const [a, b, c] = ["a", "b", "c"].map((name) => blob(name, name.repeat(5000)));
const records = (w) => JSON.parse(w.text("index/shards/main.json"));

e2e("ingest writes the blob, its companion and the exact bytes of each JSON file", async (w) => {
  await startRepository(w, "https://example.invalid/data/{sha1}");
  assert.equal(await ingest(w, { './é "x"': a.bytes }), `${a.sha256}  ./é "x"\n`);
  const gz = w.read(`store/data/${a.sha1}.gz`);
  assert.deepEqual([w.read(`store/data/${a.sha1}`), gunzipSync(gz)], [a.bytes, a.bytes]);
  assert.deepEqual(
    [...gz.subarray(3, 9)],
    [0, 0, 0, 0, 0, 2],
    "no name, no time, and the flag of level 9",
  );
  const date = records(w)[0].first_indexed_at;
  assert.ok(/^[\d-]+T[\d:]+Z$/.test(date) && Math.abs(Date.parse(date) - Date.now()) < 600_000);
  const [ids, size, name] = [
    `"sha1": "${a.sha1}", "sha256": "${a.sha256}"`,
    `"size": {"raw": 5000, "gz": ${gz.length}}`,
    '"description": "é \\"x\\""',
  ];
  assert.equal(w.text("store/metadata.json"), `[\n{${name}, "hash": "${a.sha1}"}\n]\n`);
  assert.equal(
    w.text("index/shards/main.json"),
    `[\n{${ids}, ${name}, ${size}, "first_indexed_at": "${date}"}\n]\n`,
  );
  assert.equal(
    w.text("index/version/1/generated/index.json"),
    `{\n"shards": {\n"main": {"type": "http", "url": "https://example.invalid/data/{sha1}"}\n},\n"entries": [\n` +
      `{${ids}, "shards": [{"id": "main", ${size}}], ${name}, "first_indexed_at": "${date}"}\n]\n}\n`,
  );
  await w.ok("check", IN_INDEX);
});

e2e(
  "ingest takes folders in sorted order, prints what sha256sum reads, and sorts naturally",
  async (w) => {
    await startRepository(w);
    const names = ["set/Train-10", "set/a\\b\nc", "set/sub/x", "set/train-2"];
    for (const name of [...names, "set/.git/config"]) w.write(`index/${name}`, name);
    w.write("outside/far", "far");
    w.write("outside/up", "up");
    const { out, err } = await w.ok(
      `ingest main ../store set/ ${w.dir}/outside/far ../outside/up`,
      IN_INDEX,
    );
    assert.match(err, /skipped "set\/.git"/);
    assert.deepEqual(out.match(/(?<= {2}).*/g), [
      ...names.with(1, "set/a\\\\b\\nc"),
      `${w.dir}/outside/far`,
      "../outside/up",
    ]);
    await w.sh("sha256sum -c", { stdin: out, cwd: "index" });
    assert.deepEqual(records(w).map((each) => each.description), [
      "far",
      names[1],
      names[2],
      names[3],
      names[0],
      "up",
    ]);
    await w.gets(blob("", "far"));
  },
  ["sha256sum"],
);

e2e(
  "--no-gzip makes no companion, a later ingest backfills it, and dates and names stay",
  async (w) => {
    await startRepository(w);
    w.write(`store/data/${b.sha1}.gz`, b.gz);
    await ingest(w, { a: a.bytes, b: b.bytes }, "--no-gzip");
    assert.deepEqual(records(w).map(({ size }) => size), [{ raw: 5000 }, {
      raw: 5000,
      gz: b.gz.length,
    }]);
    w.edit(
      "index/shards/main.json",
      /"first_indexed_at": "[^"]+"/,
      '"first_indexed_at": "2020-02-29T00:00:00Z", "note": 1.0',
    );
    const raw = w.stat(`store/data/${a.sha1}`);
    w.write("index/renamed", a.bytes);
    assert.match(
      (await w.ok("ingest main ../store renamed b", IN_INDEX)).err,
      /"renamed" is already listed as "a"/,
    );
    assert.match(
      w.text("index/shards/main.json"),
      /"description": "a", "size": {"raw": 5000, "gz": \d+}, "first_indexed_at": "2020-02-29T00:00:00Z", "note": 1.0}/,
    );
    assert.deepEqual([w.stat(`store/data/${a.sha1}`).ino, w.read(`store/data/${b.sha1}.gz`)], [
      raw.ino,
      b.gz,
    ]);
  },
);

e2e("the hand-kept lines of metadata.json stay as they are, and new ones line up", async (w) => {
  await startRepository(w);
  const kept =
    `\ufeff[\r\n\r\n  {"hash":"nonsense"},\r\n{"description": "my model",    "hash": "${a.sha1.toUpperCase()}", "by": "me"}`;
  w.write("store/metadata.json", `${kept}\r\n]\r\n`);
  await ingest(w, { "a long name, too long to line up": c.bytes, b: b.bytes, a: a.bytes });
  assert.equal(
    w.text("store/metadata.json"),
    `${kept},\r\n{"description": "a long name, too long to line up", "hash": "${c.sha1}"},\r\n{"description": "b",           "hash": "${b.sha1}"}\r\n]\r\n`,
  );
  assert.equal(records(w).find(({ sha1 }) => sha1 === a.sha1).description, "my model");
});

e2e("ingest verifies the copies it touches, and no others", async (w) => {
  await startRepository(w);
  await ingest(w, { a: a.bytes, b: b.bytes });
  w.write(`store/data/${a.sha1}`, "rot");
  w.write(`store/data/${b.sha1}.gz`, gzipSync("rot"));
  await ingest(w, { c: c.bytes });
  const before = sources(w);
  await w.fails(
    "ingest main ../store a b",
    1,
    new RegExp(`(?=[^]*${a.sha1}: is corrupt)(?=[^]*${b.sha1}.gz: is corrupt)`),
    IN_INDEX,
  );
  assert.deepEqual([sources(w), w.text(`store/data/${a.sha1}`)], [before, "rot"]);
});

e2e("a companion that the index advertises is never made again differently", async (w) => {
  await startRepository(w);
  await ingest(w, { a: a.bytes });
  w.edit("index/shards/main.json", /"gz": \d+/, '"gz": 7');
  w.remove(`store/data/${a.sha1}.gz`);
  await w.fails("ingest main ../store a", 1, /in the index but missing here/, IN_INDEX);
  await w.fails("ingest --no-gzip main ../store a", 1, /the gz copy is missing/, IN_INDEX);
  assert.deepEqual(w.files("store/data"), [a.sha1]);
});

e2e("a failed ingest changes no index source", async (w) => {
  await startRepository(w);
  await ingest(w, { a: a.bytes });
  w.write("index/b", b.bytes);
  w.write("index/pointer", "version https://git-lfs.github.com/spec/v1\n");
  const before = sources(w);
  await w.fails(
    "ingest main ../store b absent pointer",
    1,
    /"absent": no such file[^]*pointer: is a Git LFS pointer/i,
    IN_INDEX,
  );
  await w.fails("ingest other ../store b", 1, /"other" is in no shards.json/, IN_INDEX);
  await w.fails("ingest ../main ../store b", 1, /must be a plain name/, IN_INDEX);
  await w.fails("ingest main store index/b", 1, /not an index repository/);
  assert.deepEqual([sources(w), w.files("store/data").length], [before, 2]);
});

e2e("a source that changes while it is read is an error", async (w) => {
  await startRepository(w);
  w.write("index/log", Buffer.alloc(40 << 20));
  const writer = setInterval(() => appendFileSync(w.path("index/log"), "more"), 1);
  w.cleanup.defer(() => clearInterval(writer));
  await w.fails("ingest main ../store log", 1, /"log" changed while it was read/, IN_INDEX);
  assert.deepEqual(w.files("store"), []);
});

e2e("ingests that run at once all end up in the index", async (w) => {
  await startRepository(w);
  await Promise.all(
    [1, 2, 3, 4, 5, 6].map((n) => ingest(w, { [`own${n}`]: `${n}`, [`same${n}`]: a.bytes })),
  );
  assert.deepEqual([records(w).length, JSON.parse(w.text("store/metadata.json")).length], [7, 7]);
  await w.ok("check", IN_INDEX);
  await w.ok("scan main ../store", IN_INDEX);
});

const interrupted = {
  "ingest main ../store a b": [
    ["link", 1],
    ["link", 2],
    ["link", 4],
    ["rename", 1],
    ["rename", 2],
    ["rename", 3],
    ["rename", 4],
  ],
  "scan main ../store": [["rename", 1], ["rename", 2], ["rename", 3]],
  "build": [["rename", 1], ["rename", 2]],
};
for (const [command, moments] of Object.entries(interrupted)) {
  e2e(
    `kill -9 at each step of ${command.split(" ")[0]} leaves valid files, and a rerun completes it`,
    async (w) => {
      await startRepository(w);
      await ingest(w, { c: c.bytes });
      for (const each of [a, b]) {
        w.write(
          command.startsWith("scan") ? `store/data/${each.sha1}` : `index/${each.name}`,
          each.bytes,
        );
      }
      if (command === "build") w.edit("index/shards/main.json", '"c"', '"renamed"');
      await w.sh("mkdir start && cp -r index store start");
      for (const [call, nth] of moments) {
        await w.sh("rm -r index store && cp -r start/* .");
        assert.equal(
          (await w.run(command, { ...IN_INDEX, under: killedAt(call, nth) })).signal,
          "SIGKILL",
          `${call} ${nth}`,
        );
        for (const path of w.files(".").filter((name) => /^(index|store).*\.json$/.test(name))) {
          JSON.parse(w.text(path));
        }
        await w.ok(command, IN_INDEX);
        await w.ok("check", IN_INDEX);
        assert.deepEqual([records(w).length, w.temporaries()], [command === "build" ? 1 : 3, []]);
      }
    },
    ["strace"],
  );
}

e2e("ingest warns when a huggingface shard nears 10,000 files", async (w) => {
  await startRepository(w, "https://huggingface.co/datasets/none/none/resolve/main/data/{sha1}");
  const record = (n) => ({
    sha1: `${n}`.padStart(40, "0"),
    sha256: `${n}`.padStart(64, "0"),
    description: `${n}`,
    size: { raw: 1, gz: 2 },
  });
  w.write(
    "index/shards/main.json",
    JSON.stringify(Array.from({ length: 4498 }, (_, n) => record(n))),
  );
  for (const [each, warning] of [[a, /^$/], [b, /9000 files.*10,000/]]) {
    w.write("index/new", each.bytes);
    assert.match((await w.ok("ingest main ../store new", IN_INDEX)).err, warning);
  }
});

e2e("several large files at once each get a companion that inflates to them", async (w) => {
  await startRepository(w);
  const large = [blob("noise", (4 << 20) + 1), blob("zeros", Buffer.alloc(25 << 20))];
  await ingest(w, Object.fromEntries(large.map(({ name, bytes }) => [name, bytes])));
  for (const { sha1, bytes } of large) {
    assert.ok(gunzipSync(w.read(`store/data/${sha1}.gz`)).equals(bytes));
  }
});

e2e("with the checkout forgotten, a folder of other files is not made a store", async (w) => {
  await startRepository(w);
  w.write("index/models/m", "model");
  for (
    const [path, content] of [["data/table.csv", "1"], ["nested/data/table.csv", "1"], [
      "listed/metadata.json",
      '[{"id": 1}]',
    ]]
  ) {
    const [folder] = path.split("/");
    w.write(`index/${path}`, content);
    await w.fails(`ingest main ${folder} models`, 1, /is not a shard's checkout/, IN_INDEX);
    assert.equal(w.files(`index/${folder}`).length, 1);
  }
  for (const name of [".gitattributes", ".git/HEAD", "README.md", "LICENCE"]) {
    w.write(`store/${name}`, "");
  }
  await w.ok("ingest main ../store models", IN_INDEX);
  w.write("store/notes.txt", "");
  await w.ok("ingest main ../store data", IN_INDEX);
});

e2e("ingest leaves out the files that it rewrites, so the pins it makes hold", async (w) => {
  await startRepository(w);
  w.write("index/a", a.bytes);
  for (const args of ["store .", "store .", "store *", ". ."]) {
    await w.sh(`conta ingest --pins L main ${args}; conta sync --check L`, IN_INDEX);
    assert.doesNotMatch(w.text("index/L"), / (shards|version|data|metadata)/);
  }
});

e2e(
  "a template that names blobs by SHA-256 is refused, since no download would work",
  async (w) => {
    await startRepository(w, "https://example.invalid/{sha256}");
    w.write("index/a", a.bytes);
    await w.fails(
      "ingest main ../store a",
      1,
      /has \{sha256\} in its URL.*Write \{sha1\}/,
      IN_INDEX,
    );
    assert.ok(!w.exists("store"));
  },
);

e2e("SIGINT at any moment of an ingest leaves no temporary file in the checkout", async (w) => {
  await startRepository(w);
  for (let at = 0; at < 3000; at++) w.write(`index/many/${at}`, `${at}`);
  for (let round = 1; round <= 5; round++) {
    const running = w.start("ingest main ../store many", IN_INDEX);
    await until(() => w.files("store/data").length > 20 * round ** 2);
    running.kill("SIGINT");
    assert.deepEqual([(await running.done).signal, w.temporaries("store")], ["SIGINT", []]);
    w.remove("store");
  }
});
