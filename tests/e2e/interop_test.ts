// What the tools that conta replaces, real hosts and real file systems do.
import assert from "node:assert/strict";
import { blob, entry, serveBlobs, serveIndex, sha256 } from "../support/blobs.ts";
import { IN_INDEX, ingest, startRepository } from "../support/repository.ts";
import { checkedOut, Forger, makeKey, packsIn, push } from "../support/vaults.ts";
import { CONFORMANCE, e2e } from "../support/world.ts";

const [a, b] = [blob("a.bin"), blob("b.bin")];

e2e("the Python tools' command lines work, with paths from the working directory", async (w) => {
  await startRepository(w);
  w.write("files/a.bin", a.bytes);
  await w.ok("index ingest --no-progress index -j 2 --no-gzip main store files/a.bin");
  w.write(`store/data/${b.sha1}`, b.bytes);
  await w.sh(
    "conta index scan index --no-progress -j4 main store; conta index build index; conta index check index",
  );
  assert.deepEqual(
    JSON.parse(w.text("index/shards/main.json")).map((
      { description, size },
    ) => [description, size]),
    [
      ["", { raw: 60_000 }],
      ["files/a.bin", { raw: 60_000 }],
    ],
  );
  assert.equal(
    (await w.ok(`conta:${a.sha1} ${b.sha1.toUpperCase()}`)).out,
    `${w.cache}/${a.sha1}\n${w.cache}/${b.sha1}\n`,
  );
});

e2e("a location with no size is raw, of any length", async (w) => {
  const host = w.host();
  const entries = [{ ...entry(a), shards: [{ id: "main" }] }];
  w.env.CONTA_INDEX = serveIndex(host, { shards: { main: serveBlobs(host, [a]) }, entries });
  await w.gets(a);
  assert.match((await w.ok("search a.bin")).out, / - /);
});

e2e(
  "an entry point that lags serves one run, and only refresh lets it replace a fuller index",
  async (w) => {
    const c = blob("c.bin");
    const { index, data } = w.store([a, b]);
    await w.ok("refresh");
    serveIndex(index, { shards: { main: serveBlobs(data, [c]) }, entries: [entry(c)] });
    await w.gets(c);
    const listed = async () => JSON.parse((await w.ok("search --json")).out).length;
    assert.equal(await listed(), 2);
    await w.ok("refresh");
    assert.equal(await listed(), 1);
  },
);

e2e("five processes that start cold fetch the index once", async (w) => {
  const blobs = [1, 2, 3, 4, 5].map((n) => blob(`${n}`));
  const { index } = w.store(blobs);
  index.script = () => ({ delayMs: 700 });
  await Promise.all(blobs.map((each) => w.gets(each)));
  assert.deepEqual(index.requests.map(({ path }) => path), ["/meta.json", "/generated/index.json"]);
});

e2e("a vault as sgit pushes it is read, but its unsigned merge only on request", async (w) => {
  const expected = JSON.parse(w.text(`${CONFORMANCE}/sgit/loose-expected.json`));
  await w.sh(`cp -r ${CONFORMANCE}/sgit/loose vault; chmod -R u+w vault`);
  const host = w.host();
  host.root = w.path("vault");
  w.env.CONTA_PACK_KEY = expected.vault_key;
  const pack = (verb, ...args) => ["pack", verb, "--allow-unsigned", host.url, ...args];
  assert.doesNotMatch(
    (await w.fails(["pack", "ls", host.url], 1, /is unsigned.*--allow-unsigned/)).err,
    /tamper/,
  );
  await w.ok(pack("checkout", "dest"));
  const hashes = Object.entries(expected.files).map(([path, file]) => [path, file.sha256]).sort();
  assert.deepEqual(
    [...checkedOut(w, "dest").keys()].map((path) => [path, sha256(w.read(`dest/${path}`))]).sort(),
    hashes,
  );
  const log = JSON.parse((await w.ok(pack("log", "--json"))).out);
  for (const commit of expected.commits) {
    assert.partialDeepStrictEqual(
      log.find(({ commit_id }) => commit_id === commit.commit_id),
      commit,
    );
  }
  await w.ok(["pack", "ls", host.url, "--at", expected.commits[1].commit_id.slice(12, 18)]);
  await w.fails(["pack", "ls", host.url], 1, /is unsigned/);

  let signers = ["--signer", `sha256:${"0".repeat(16)}`];
  const { err } = await w.fails(pack("verify", ...signers), 1, /give:\n {2}--signer /);
  signers = err.trim().split("\n").at(-1).trim().split(" ");
  await w.ok(pack("verify", ...signers));
  w.write(
    `vault/bare/data/${expected.files["hello.txt"].blob_id}`,
    w.read(`vault/bare/data/${expected.files["same.txt"].blob_id}`),
  );
  await w.fails(pack("cat", "hello.txt"), 1, /does not match its id/);
}, ["conformance"]);

e2e(
  "loose objects are read beside packs, and a bad signature is refused whatever the options",
  async (w) => {
    await makeKey(w);
    const forger = new Forger(w);
    const first = await push(w, new Map([["old", "packed"]]));
    const before = packsIn(w, "commits");
    const head = await forger.commit([first], { new: "loose" });
    const pack = packsIn(w, "commits").find((path) => !before.includes(path));
    await w.sh(`unzip -q ${pack} -d vault; rm ${pack}`);
    forger.relist();
    assert.equal((await w.ok("pack cat vault new")).out, "loose");
    assert.equal((await w.ok(`pack cat vault old --at ${first}`)).out, "packed");
    await w.sh("conta pack compact --key-file key vault; rm -r vault/bare/data");
    forger.relist();
    assert.equal((await w.ok("pack cat vault new")).out, "loose");
    await forger.commit(
      [head],
      { x: "forged" },
      (fields) => JSON.stringify({ ...fields, signature: forger.sign("other") }),
    );
    await w.fails("pack cat vault x --allow-unsigned", 1, /bad signature/);
  },
  ["unzip"],
);

e2e("a cached cds:// URL is a hit, and aws-chunked is no encoding", async (w) => {
  const host = w.host();
  host.files.set("/era5.nc", a.bytes);
  host.script = () => ({ headers: { "content-encoding": "aws-chunked" } });
  const url = 'cds://reanalysis?{"year": 2018}';
  await w.fails(["fetch", url], 2, /not a URL that fetch takes/);
  await w.fails(["fetch", "--offline", url], 1, /is not cached/);
  await w.ok(["fetch", url, "--mirror", `${host.url}/era5.nc`]);
  assert.equal(sha256(w.read((await w.ok(["fetch", "--offline", url])).out.trim())), a.sha256);
});

e2e("a clearsigned list and OpenSSL's lines are read", async (w) => {
  w.store([a, b]);
  const signed =
    `-----BEGIN PGP SIGNED MESSAGE-----\r\nHash: SHA256\r\n\r\n# note\r\nSHA2-256(a)= ${a.sha256}\r\n` +
    `- ${b.sha256}  b\r\n-----BEGIN PGP SIGNATURE-----\r\n\r\nabcd\r\n-----END PGP SIGNATURE-----\r\n`;
  w.write("p/conta.sha256", `${signed}${a.sha256}  smuggled\n`);
  await w.fails("-C p sync", 1, /has text after it/);
  w.write("p/conta.sha256", signed);
  assert.match((await w.ok("-C p sync")).err, /signature .* was not checked/);
  assert.deepEqual(w.files("p"), ["a", "b", "conta.sha256"]);
});

e2e("a line with two meanings is refused, and ./ makes it the literal one", async (w) => {
  w.store([a]);
  const names = [
    "a.txt  # greeting",
    '"a b.txt"',
    "'a'",
    "a.txt https://example.invalid/a",
    "$DATA/a",
    "~/a",
    "*.bin",
    "a,",
    "-",
    "a\t12",
  ];
  for (const name of names) {
    w.write("p/conta.sha256", `# pins\n${a.sha256}  ${name}\n`);
    await w.fails(
      "-C p sync",
      1,
      /conta\.sha256:2: .*is ambiguous: .*; if the file really has that name, write \.\//,
    );
  }
  w.write("p/conta.sha256", `a.txt ${a.sha256}\n${a.sha256}  data/\n`);
  await w.fails("-C p sync", 1, /:1: the hash must come first[^]*:2: .*ends in "\/"/);
  w.write(
    "p/conta.sha256",
    [...names, "README", "readme"].map((name) => `${a.sha256}  ./${name}\n`).join(""),
  );
  assert.match(
    (await w.ok("-C p sync")).err,
    /would collide on macOS or Windows.*\n {2}"README" and "readme"/,
  );
  await w.sh("sha256sum -c conta.sha256", { cwd: "p" });

  await startRepository(w);
  assert.equal(await ingest(w, { "x #1": a.bytes }, "--pins", "list"), `${a.sha256}  ./x #1\n`);
  await w.ok("sync --check list", IN_INDEX);
});

e2e("a wrong file or one cause for many pins gives a short message", async (w) => {
  const lines = (make) => Array.from({ length: 3000 }, (_, at) => make(at)).join("\n");
  w.write("table.csv", lines((at) => `${at},x,y`));
  w.write("mixed", lines((at) => `${a.sha256},${at}`));
  w.write("conta.sha256", lines((at) => `${sha256(`${at}`)}  d/${at}`));
  for (
    const [list, message] of [["table.csv", /is not a pin list/], ["mixed", /and 2980 more/], [
      "conta.sha256",
      /2999 other pins/,
    ]]
  ) {
    const { err } = await w.fails(`sync ${list}`, 1, message);
    assert.ok(err.split("\n").length < 30 && err.split("cannot read an index").length <= 2, err);
  }
});

e2e(
  "cookies return to their own origin within one chain, and a raw UTF-8 Location is encoded once",
  async (w) => {
    const { data } = w.store([a, b], { gzip: false });
    const other = w.host();
    other.files.set(`/café/${a.sha1}`, a.bytes).set(`/café/${b.sha1}`, b.bytes);
    data.script = ({ headers, path }) => ({
      status: 302,
      headers: headers.get("cookie") === "seen=1"
        ? { location: `${other.url}/café/${path.slice(-40)}` }
        : { location: path, "set-cookie": "seen=1; Path=/; HttpOnly" },
    });
    await w.ok(`-j1 path ${a.sha256} ${b.sha256}`);
    assert.deepEqual(data.requests.map(({ headers }) => headers.get("cookie")), [
      null,
      "seen=1",
      null,
      "seen=1",
    ]);
    assert.deepEqual(
      other.requests.map(({ target, headers }) => [target.slice(0, 10), headers.get("cookie")]),
      Array(2).fill(["/caf%C3%A9", null]),
    );
  },
);

e2e("check --remote confirms a length of 0 by a ranged GET", async (w) => {
  const host = w.host();
  host.root = w.path("store");
  host.script = ({ method }) => method === "HEAD" && { headers: { "content-length": "0" } };
  await startRepository(w, `${host.url}/data/{sha1}`);
  await ingest(w, { a: a.bytes, empty: "" });
  await w.ok("check --remote", IN_INDEX);
  w.write(`store/data/${a.sha1}`, "");
  await w.fails("check --remote", 1, /has 0 bytes on the host/, IN_INDEX);
});

e2e(
  "a refusal shows the host's reason, a login page its host, and a refused token a warning",
  async (w) => {
    const { data } = w.store([a], { gzip: false });
    const env = { CONTA_AUTH_TOKENS: `my-token@${data.authority}` };
    data.script = () => ({
      status: 403,
      headers: { "x-error-message": `my-token is gated ${"x".repeat(900)}` },
    });
    await w.fails(`get ${a.sha256}`, 1, /\(… is gated x{150,200}…\)/, { env });
    assert.doesNotMatch((await w.fails(`get ${a.sha256}`, 1, /CONTA_AUTH_TOKENS/)).err, /HF_TOKEN/);
    const login = w.host();
    login.files.set("/login", "<!doctype html>");
    data.script = () => ({ status: 302, headers: { location: `${login.url}/login` } });
    await w.fails(`get ${a.sha256}`, 1, new RegExp(`HTML page.* from ${login.authority}`));
    data.script = ({ headers }) => headers.has("authorization") && { status: 401 };
    assert.match((await w.gets(a, { env })).err, /warning: the token .* was refused/);
  },
);

e2e(
  "where chmod is refused, files are written all the same, and a private one stays private",
  async (w) => {
    const large = blob("large", 2_000_000);
    w.store([a, large]);
    const calls = "chmod,fchmod,fchmodat";
    const under = [
      "strace",
      "-f",
      "-o",
      "/dev/null",
      "-e",
      `trace=${calls}`,
      "-e",
      `inject=${calls}:error=EPERM`,
    ];
    w.write("p/private", "old", 0o600);
    w.write("p/conta.sha256", `${a.sha256}  a\n${large.sha256}  large\n`);
    await w.ok(`path ${large.sha256}`, { under });
    await w.ok(`get ${large.sha256} -o p/private`, { under });
    await w.ok("-C p sync", { under });
    await w.sh("sha256sum -c conta.sha256; cmp large private", { cwd: "p" });
    assert.deepEqual(["private", "large"].map((name) => w.stat(`p/${name}`).mode & 0o777), [
      0o600,
      0o644,
    ]);
  },
  ["strace"],
);

e2e("64 open files are enough for many files, from an index, a store or a vault", async (w) => {
  const blobs = Array.from({ length: 300 }, (_, at) => blob(`f${at}`, at < 3 ? 6_000_000 : 100));
  w.store(blobs);
  w.write("p/conta.sha256", blobs.map(({ sha256, name }) => `${sha256}  data/${name}\n`).join(""));
  await w.sh(
    `ulimit -n 64; cd p; conta -q sync; conta pack keygen ../key
    conta pack push --key-file ../key ../vault data; conta pack checkout --key-file ../key ../vault ../out
    conta get "$(conta object put ../objects data)" -o ../tree
    conta store add ../objects; rm conta.sha256; conta add data; conta push; rm -r data ../cache; conta sync
    diff -r data ../tree; diff -r -x '.conta*' data ../out`,
    { env: { CONTA_OBJECTS: w.path("objects") } },
  );
});
