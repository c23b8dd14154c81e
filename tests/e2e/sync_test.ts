import assert from "node:assert/strict";
import { blob } from "../support/blobs.ts";
import { IN_INDEX, ingest, startRepository } from "../support/repository.ts";
import { e2e, settle, until } from "../support/world.ts";

const [a, b, c] = ["a", "b", "c"].map((name) => blob(name, `content of ${name}\n`));

e2e("sync fills a list's folder in parallel, and touches nothing that is right", async (w) => {
  const { data } = w.store([a, b, c]);
  data.script = () => ({ delayMs: 300 });
  w.write(
    "p/conta.sha256",
    `# data\n${a.sha256}  deep/a b\n\n${b.sha256} *./b\n\\${c.sha256}  odd\\\\name\\n\n`,
  );
  await w.fails("sync --check p/conta.sha256", 1, /deep\/a b: is missing/);
  assert.deepEqual([w.files("p"), data.requests], [["conta.sha256"], []]);
  await w.ok("sync p/conta.sha256");
  await w.sh("sha256sum -c conta.sha256", { cwd: "p" });
  assert.equal(data.peakInFlight, 3);
  const stamps = () =>
    w.files("p").map((path) => [w.stat(`p/${path}`).ino, w.stat(`p/${path}`).ctimeMs]);
  const before = stamps();
  for (const command of ["sync", "sync --check"]) {
    assert.equal((await w.ok(command, { cwd: "p" })).err, "");
  }
  assert.deepEqual(stamps(), before);
}, ["sha256sum"]);

e2e("a list, as people save it, gives the same files or names the cause", async (w) => {
  w.store([a, b]);
  const clean = `${a.sha256}  x/é\n${b.sha256}  b\n`;
  const json = JSON.stringify(
    [{ description: "x/é", hash: a.sha1 }, { hash: b.sha256.toUpperCase(), description: "b" }],
    null,
    1,
  );
  const forms = [
    `\ufeff${clean.replaceAll("\n", "\r\n")}`,
    clean.replaceAll("\n", "\r"),
    `\n \t\n  # note\n${clean.trimEnd()}`,
    `conta:${a.sha1.toUpperCase()} x/é\n  sha256:${b.sha256}\tb\n${b.sha256}  ./b\n`,
    `SHA256 (x/é) = ${a.sha256}\nSHA1 (b) = ${b.sha1}\n`,
    `\ufeff${json.replaceAll("\n", "\r\n")}`,
  ];
  for (const [at, stdin] of forms.entries()) {
    await w.sh(`mkdir ${at} && cd ${at} && conta sync -`, { stdin });
    assert.deepEqual(
      w.contents(`${at}`),
      new Map([["b", `${b.bytes}`], ["x/é", `${a.bytes}`]]),
      stdin,
    );
  }
  for (
    const [stdin, message] of [
      [Buffer.from(`\ufeff${clean}`, "utf16le"), /not UTF-8/],
      [clean.replace("b\n", "b \n"), /stdin:2: .*ends with a space/],
      [clean.replace("/", "\\"), /stdin:1: .*backslash/],
      [
        `${clean}${a.sha256.slice(1)}  short\n${a.sha256}\n`,
        /stdin:3: .*63 hex digits[^]*stdin:4: expected a hash/,
      ],
      [json.replace('"hash"', '"sha"'), /stdin:2: needs a/],
      [`// pins\r\n${json}`, /stdin:1: not valid JSON: comments are not allowed/],
      ["```json\n" + json, /stdin:1: not valid JSON: unexpected "```json"/],
    ]
  ) await w.fails("sync -", 1, message, { stdin });
  await w.fails("sync", 1, /no pin list "conta.sha256"/);
});

e2e(
  "unsafe and conflicting paths are refused by line number before anything is written",
  async (w) => {
    const { data } = w.store([a, b]);
    await w.sh(
      "mkdir -p p/.git p/real outside; ln -s ../outside p/out; ln -s .git p/hidden; ln -s real p/alias; ln -s ../gone p/dangling",
    );
    const refused = [
      "../x",
      `${w.dir}/x`,
      "out/x",
      "dangling",
      "sub/.git/hooks/x",
      ".GIT/x",
      "hidden/config",
      "fine/under",
      "./fine",
      "alias/twice",
      "conta.sha256",
      ".",
    ];
    w.write(
      "p/conta.sha256",
      [
        `${a.sha256}  fine`,
        `${a.sha256}  real/twice`,
        ...refused.map((path) => `${b.sha256}  ${path}`),
      ].join("\n"),
    );
    const { err } = await w.fails("sync --force p/conta.sha256", 1, /Nothing was written/);
    for (const [at, path] of refused.entries()) {
      assert.ok(
        err.includes(`conta.sha256:${at + 3}: "${path}"`),
        `${path}\n${err}`,
      );
    }
    assert.deepEqual([w.files("p"), w.files("outside"), data.requests], [["conta.sha256"], [], []]);
  },
);

e2e("a differing file is replaced only if its content can be had again", async (w) => {
  w.store([a, b]);
  await w.ok("sync -", { stdin: `${a.sha256}  placed\n${a.sha256}  edited` });
  await w.ok("cache prune --max-size 0");
  w.store([b, c]);
  w.write("edited", "my work");
  w.write("listed", c.bytes);
  w.write("folder/inside", "more work");
  w.write(
    "conta.sha256",
    ["placed", "edited", "listed", "folder"].map((path) => `${b.sha256}  ${path}\n`).join(""),
  );
  await w.fails("sync --check", 1, /placed: differs/);
  await w.fails("sync", 1, /"edited" differs.*--force[^]*"folder" differs/);
  assert.deepEqual(["placed", "edited", "listed", "folder/inside"].map(w.text), [
    `${b.bytes}`,
    "my work",
    `${b.bytes}`,
    "more work",
  ]);
  await w.ok("sync --force");
  assert.deepEqual([w.read("edited"), w.read("folder")], [b.bytes, b.bytes]);
});

e2e("work saved while the download runs is not overwritten", async (w) => {
  const { data } = w.store([a]);
  const { promise, resolve } = Promise.withResolvers();
  data.script = () => ({ stallAfter: 0, until: promise });
  const running = w.start("sync -", { stdin: `${a.sha256}  file` });
  await until(() => data.requests.length > 0);
  w.write("file", "my work");
  resolve();
  assert.deepEqual([(await running.done).code, w.text("file")], [1, "my work"]);
});

e2e("a pin that no index lists is named, with status 3, and the rest are written", async (w) => {
  w.store([a]);
  await w.fails("sync -", 3, /lost: .* is not in the index/, {
    stdin: `${b.sha256}  lost\n${a.sha256}  found`,
  });
  assert.deepEqual([w.exists("lost"), w.read("found")], [false, a.bytes]);
});

e2e("once receipts have settled, a run over 200 unchanged files reads none of them", async (w) => {
  const blobs = Array.from({ length: 200 }, (_, at) => blob(`pinned/${at}`, 100));
  w.store(blobs);
  w.write("conta.sha256", blobs.map(({ sha256, name }) => `${sha256}  ${name}\n`).join(""));
  await w.ok("sync");
  await settle();
  assert.match(await w.pathsRead("sync"), /pinned\/199/);
  assert.doesNotMatch(await w.pathsRead("sync"), /pinned\/|indexes\//);
}, ["strace"]);

e2e("ingest --pins adds and updates lines in place, relative to the list", async (w) => {
  await startRepository(w);
  w.write(
    "index/d/pins",
    `\ufeff# mine\r\n${a.sha256} *./one\r\nconta:${b.sha1}  two\r\n${a.sha256}  other`,
  );
  await ingest(
    w,
    { "d/one": c.bytes, "d/two": b.bytes, "d/new/three": a.bytes },
    "--pins",
    "d/pins",
  );
  assert.equal(
    w.text("index/d/pins"),
    `\ufeff# mine\r\n${c.sha256}  ./one\r\nconta:${b.sha1}  two\r\n${a.sha256}  other\r\n${a.sha256}  new/three\r\n`,
  );
  await w.ok("sync index/d/pins");

  w.write("index/d/pins.json", `[\n{"description": "one", "hash": "${a.sha1}"}\n]\n`);
  await ingest(w, { "d/one": c.bytes, "d/two": b.bytes }, "--pins", "d/pins.json");
  assert.deepEqual(JSON.parse(w.text("index/d/pins.json")), [{ description: "one", hash: c.sha1 }, {
    description: "two",
    hash: b.sha1,
  }]);
  await w.fails(
    "ingest --pins d/new/pins main ../store d/one",
    1,
    /cannot be pinned.*leaves the list's folder/,
    IN_INDEX,
  );
});

e2e("a wrong setting is reported once, and not as the fault of each pin", async (w) => {
  w.store([a, b, c]);
  const stdin = [a, b, c].map(({ sha256, name }) => `${sha256}  d/${name}\n`).join("");
  await w.fails("sync -", 2, /^conta: token 1 in [^\n]*\n$/, {
    stdin,
    env: { CONTA_AUTH_TOKENS: "oops" },
  });
});

e2e("a file that an index lists, but no host has, is the only copy", async (w) => {
  const { data } = w.store([a, b]);
  data.script = ({ path }) => path.includes(a.sha1) && { status: 404 };
  w.write("file", a.bytes);
  await w.fails("sync -", 1, /"file" differs/, { stdin: `${b.sha256}  file` });
  assert.deepEqual(w.read("file"), a.bytes);
});

e2e("one hash at two paths is fetched once, with no word of another process", async (w) => {
  const { data } = w.store([a]);
  data.script = () => ({ delayMs: 1200 });
  const { err } = await w.ok("sync -", { stdin: `${a.sha256}  one\n${a.sha256}  two` });
  assert.doesNotMatch(err, /waiting/);
  assert.deepEqual([data.requests.length, w.read("one"), w.read("two")], [1, a.bytes, a.bytes]);
});

e2e("a name that is not UTF-8 is refused, and nothing is written under another", async (w) => {
  w.store([a]);
  w.cleanup.defer(() => new Deno.Command("rm", { args: ["-rf", w.dir] }).outputSync());
  const { out } = await w.sh(`bad=$'bad\\xe9'; mkdir -p p/$bad; ln -s p/$bad link
    echo '${a.sha256}  file' > p/$bad/conta.sha256
    refused() { if "$@" 2> err; then exit 1; fi; grep -q 'not UTF-8' err; }
    refused conta get ${a.sha256} -o p/$'out\\xe9'
    refused conta sync link/conta.sha256
    refused conta -C link sync
    CONTA_CACHE=$PWD/p/$bad/cache refused conta path ${a.sha256}
    (cd p/$bad; refused conta sync; refused conta get ${a.sha256} -o out; conta get ${a.sha256}; rm err)
    conta get ${a.sha256} -o p/$'fine\\ufffd'
    find p | wc -l`);
  assert.equal(out, `${a.bytes}4\n`);
}, ["linux"]);
