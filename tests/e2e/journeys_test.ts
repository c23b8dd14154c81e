// The main journeys with no shell, mode or signal, so that they run on every platform.
import assert from "node:assert/strict";
import { basename } from "node:path";
import { formatEnvelope } from "../../lib/formats/objects/envelope.ts";
import { hashOfFile } from "../../lib/formats/objects/hash.ts";
import { writeTar } from "../../lib/formats/objects/tar.ts";
import { digestFile, digestTree } from "../../lib/formats/objects/tree.ts";
import { formatPinLine } from "../../lib/project/pins/line.ts";
import { collect } from "../../lib/streams/bytes.ts";
import { blob, sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { IN_INDEX } from "../support/repository.ts";
import { Interceptor, plainPut } from "../support/servers.ts";
import { Forger, makeKey } from "../support/vaults.ts";
import { e2e, ON_WINDOWS, settle, until } from "../support/world.ts";

// Every byte value is in it, so a stdout that changed line ends would show.
const small = blob("small.bin", Buffer.from(Array.from({ length: 1024 }, (_, at) => at % 256)));
const large = blob("large.bin", 12_000_000);
const FILES = { "data/a.txt": "a\r\nb\n", "data/deep/café x.bin": "b" };

function writeAllOf(w, folder, files = FILES) {
  for (const [path, text] of Object.entries(files)) w.write(`${folder}/${path}`, text);
}

function holds(w, folder, files = FILES) {
  for (const [path, text] of Object.entries(files)) assert.equal(w.text(`${folder}/${path}`), text);
}

/** An object made by hand, since the machine that runs this may have no executable bit. */
async function storeObject(w, entries) {
  const contentOf = (text) => ReadableStream.from([Buffer.from(text)]);
  const tree = () =>
    entries.map(([path, text, executable = false]) => ({
      kind: "file",
      path,
      executable,
      size: text.length,
      content: contentOf(text),
    }));
  const isFile = entries[0][0] === "";
  const hash = await (isFile ? digestFile(tree()[0]) : digestTree(tree()));
  const payload = isFile ? Buffer.from(entries[0][1]) : await collect(writeTar(tree()));
  const sizes = { decodedSize: payload.length, payloadSize: payload.length };
  const envelope = formatEnvelope({
    kind: isFile ? "file" : "directory",
    executable: isFile,
    compression: "identity",
    ...sizes,
  });
  w.write(`store/o/${hash}`, Buffer.concat([envelope, payload]));
  return `object:${hash}`;
}

e2e("get and path deliver, and a hit needs no host", async (w) => {
  const { data } = w.store([small, large]);
  await w.gets(small);
  await w.gets(large);
  data.stop();
  w.write("out/deep/file", "old");
  await w.ok(`get ${large.sha256} -o out/deep/file`);
  assert.ok(w.read("out/deep/file").equals(large.bytes));
  assert.ok((await w.ok(`path ${large.sha256}`)).out.endsWith(`${large.sha1}\n`));
  w.write(`cache/${large.sha1}`, "damage");
  await w.fails("cache verify", 1, /removed/);
  await w.gets(large);
  await w.ok("cache prune --max-size 0");
  assert.deepEqual([w.cached(), w.temporaries()], [[], []]);
});

e2e("processes that race make one download, and a killed one holds nobody up", async (w) => {
  const { data } = w.store([large], { gzip: false });
  w.env.CONTA_TIMEOUT = "200";
  data.script = ({ nth }) => nth === 0 ? { stallAfter: 100_000 } : { delayMs: 1500 };
  const killed = w.start(`path ${large.sha256}`);
  await until(() => data.requests[0]?.sent > 0 && w.temporaries("cache").length > 0);
  killed.kill("SIGKILL");
  await killed.done;
  await Promise.all([1, 2, 3].map(() => w.gets(large)));
  assert.equal(data.requests.filter(({ headers }) => !headers.has("range")).length, 2);
  // Windows may have given the dead one's id to another, and then its file stays for an hour.
  assert.ok(w.temporaries("cache").length <= (ON_WINDOWS ? 1 : 0));
});

e2e("a receipt is trusted while its file is unchanged, and no longer", async (w) => {
  const { data } = w.store([small], { gzip: false });
  await w.gets(small);
  await settle();
  await w.gets(small);
  const receipts = w.contents("cache/conta.d/receipts");
  await w.gets(small);
  assert.deepEqual([receipts.size, w.contents("cache/conta.d/receipts")], [1, receipts]);
  w.write(`cache/${small.sha1}`, Buffer.alloc(small.bytes.length));
  await w.gets(small);
  assert.equal(data.requests.length, 2);
});

e2e(
  "ingest writes pins and descriptions with slashes, and sync brings the files back",
  async (w) => {
    writeAllOf(w, "index");
    const inIndex = async (args) => (await w.ok(args, IN_INDEX)).out;
    await inIndex("init main store/data/{sha1}");
    const printed = await inIndex([
      "ingest",
      "--zstd",
      "--pins",
      "conta.sha256",
      "main",
      "store",
      ON_WINDOWS ? ".\\data" : "data",
    ]);
    const lines = Object.entries(FILES).map(([path, text]) => `${sha256(text)}  ${path}\n`).join(
      "",
    );
    assert.deepEqual([w.text("index/conta.sha256"), printed.replaceAll("./", "")], [lines, lines]);
    assert.deepEqual(
      JSON.parse(w.text("index/store/metadata.json")).map(({ description }) => description),
      Object.keys(FILES),
    );
    for (
      const command of ["check --remote", "site --with-blobs ../site", "upload ../site ../host"]
    ) await inIndex(command);
    w.write("reader/conta.sha256", lines);
    await w.ok("sync reader/conta.sha256", { env: { CONTA_INDEX: "host" } });
    holds(w, "reader");

    const env = {
      CONTA_CACHE: "other",
      CONTA_SEARCH_PATHS: ["none", "index/store/data"].join(ON_WINDOWS ? ";" : ":"),
    };
    assert.equal((await w.ok(`get ${blob("b", "b").sha1}`, { env })).out, "b");
  },
);

e2e("no name in a pin list, an object or a vault leaves its folder", async (w) => {
  w.store([small]);
  const everywhere = [
    "..\\outside.txt",
    "a\\..\\..\\outside.txt",
    ".git\\config",
    "GIT~1/config",
    ".git::$INDEX_ALLOCATION/x",
  ];
  const onWindows = [
    "C:outside.txt",
    "a.txt:stream",
    "nul",
    "sub/COM1.txt",
    "a.txt.",
    "LONGNA~1.TXT",
    "a\\b",
  ];
  for (const name of [...everywhere, ...ON_WINDOWS ? onWindows : []]) {
    w.write("p/conta.sha256", `${formatPinLine(small.sha256, name)}\n`);
    await w.fails("sync p/conta.sha256", 1, /conta\.sha256:1: /);
  }
  assert.deepEqual([w.files("p"), w.exists("outside.txt")], [["conta.sha256"], false]);

  const object = await storeObject(w, [["..\\outside.txt", "x"]]);
  const { code } = await w.run(`get ${object} -o p/tree`, { env: { CONTA_OBJECTS: "store" } });
  await makeKey(w);
  w.write("data/x", "x");
  const head = (await w.ok("pack push --key-file key vault data")).out.trim();
  await new Forger(w).commit([head], { "a.txt:stream": "x" });
  const checkout = await w.run("pack checkout vault p/out");
  assert.deepEqual([code, checkout.code], ON_WINDOWS ? [1, 1] : [0, 0]);
  assert.ok(!w.files(".").some((path) => basename(path) === "outside.txt"));
}, Deno.build.os === "windows" ? [] : ["python3"]);

e2e("a project goes through a store, and an executable bit through any machine", async (w) => {
  const server = await Interceptor.start(w, plainPut(new Map()));
  const [one, two] = [new Clone(w, "one"), new Clone(w, "two")];
  const script = await storeObject(w, [["", "echo 1", true]]);
  writeAllOf(w, "one");
  one.write({ "conta.sha256": `${script}  data/run\n`, "data/large": large.bytes });
  for (
    const command of ["store add ../store", "sync", "add data", "push", `push --to ${server.url}/s`]
  ) await one.ok(command);
  assert.deepEqual([await one.status("--remote"), await one.pinned()], [{}, [
    ...Object.keys(FILES),
    "data/large",
    "data/run",
  ]]);
  const pull = async () => {
    two.write({ "conta.toml": one.text("conta.toml"), "conta.sha256": one.text("conta.sha256") });
    await two.ok("-C . sync");
    assert.deepEqual(await two.status(), {});
  };
  await pull();
  holds(w, "two");
  assert.ok(w.read("two/data/large").equals(large.bytes));

  one.write({ "data/run": "echo 2" });
  w.remove("one/data/deep");
  for (const command of ["-C data add", "push"]) await one.ok(command);
  assert.ok(
    one.text("conta.sha256").includes(
      `object:${hashOfFile({ sha256: sha256("echo 2"), size: 6 }, true)}  data/run\n`,
    ),
  );
  await pull();
  assert.deepEqual([two.text("data/run"), w.exists("two/data/deep")], ["echo 2", false]);
  assert.equal((await two.ok("-C data get a.txt")).out, FILES["data/a.txt"]);
});

e2e("a folder with an executable keeps its hash, and is updated in place", async (w) => {
  w.env.CONTA_OBJECTS = "store";
  const object = await storeObject(w, [["bin/run", "run", true], ["readme", "text"]]);
  await w.ok(`get ${object} -o tool`);
  assert.equal(`object:${(await w.ok("object hash tool")).out}`, `${object}\n`);
  writeAllOf(w, "source");
  const other = (await w.ok("object put store source")).out.trim();
  await w.ok(`get ${other} -o tool`);
  holds(w, "tool");
  w.remove("store");
  await w.ok(`path ${object}`);
  await w.ok("cache verify");
});

e2e("a vault is pushed, checked out, edited and compacted, and a URL is fetched", async (w) => {
  await makeKey(w);
  writeAllOf(w, "source");
  await w.ok("pack push --key-file key vault source");
  await w.ok("pack checkout vault out");
  holds(w, "out");
  w.write("source/data/a.txt", "new");
  for (
    const command of [
      "push --key-file key vault source",
      "compact --key-file key vault",
      "checkout vault out",
      "verify vault",
    ]
  ) {
    await w.ok(`pack ${command}`);
  }
  assert.equal(w.text("out/data/a.txt"), "new");

  const host = w.host();
  host.files.set("/x.nc", small.bytes);
  await w.ok(`fetch ${host.url}/x.nc -o fetched`, { env: { EARTHSCIDATADIR: "urls" } });
  assert.ok(w.read("fetched").equals(small.bytes));
});

e2e("the cache is where the system keeps caches", async (w) => {
  const { out } = await w.ok("cache dir", {
    env: { CONTA_CACHE: "", LOCALAPPDATA: "C:\\Users\\me\\AppData\\Local" },
  });
  assert.match(out, ON_WINDOWS ? /\\AppData\\Local\\conta\n$/ : /\.home\/\.cache\/conta\n$/);
});
