import assert from "node:assert/strict";
import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { pathToFileURL } from "node:url";
import * as fc from "fast-check";
import { DataError } from "../../lib/base/errors.ts";
import { silentReporter } from "../../lib/base/reporter.ts";
import { StagedTree } from "../../lib/disk/staging.ts";
import { formatEnvelope, readEnvelope } from "../../lib/formats/objects/envelope.ts";
import { Checks } from "../../lib/store/checks.ts";
import { putObject } from "../../lib/store/objects.ts";
import { ObjectSource } from "../../lib/formats/objects/source.ts";
import { readTar, writeTar } from "../../lib/formats/objects/tar.ts";
import { formatHeader, parseHeader } from "../../lib/formats/objects/tar_header.ts";
import { digestTree } from "../../lib/formats/objects/tree.ts";
import { TreeWriter } from "../../lib/formats/objects/tree_writer.ts";
import { ContaError, resolve } from "../../lib/mod.ts";
import { FolderBackend } from "../../lib/backends/folder.ts";
import { ByteReader } from "../../lib/streams/byte_reader.ts";
import { collect } from "../../lib/streams/bytes.ts";
import { ZSTD } from "../../lib/streams/codecs.ts";
import { SecretGuard } from "../../lib/worktree/secrets.ts";
import { noise } from "../support/blobs.ts";
import { chunked, holds, rejectsOnlyWith } from "../support/properties.ts";
import { test, World } from "../support/world.ts";

const name = fc.constantFrom(
  "a",
  "10",
  "__proto__",
  "é",
  "😀",
  "\uff5e",
  "a\\b",
  "x y\n",
  "n".repeat(100),
  "m".repeat(155),
  "l".repeat(255),
);
const { folder } = fc.letrec((tie) => ({
  folder: fc.array(fc.tuple(name, tie("node")), { maxLength: 4 }).map((children) =>
    new Map(children)
  ),
  node: fc.oneof(
    { maxDepth: 3 },
    fc.record({
      size: fc.constantFrom(0, 1, 511, 512, 513, 70_000),
      executable: fc.boolean(),
      random: fc.boolean(),
    }),
    fc.constantFrom("a", "../..", "/abs//x/", "t".repeat(100), "t".repeat(101)),
    tie("folder"),
  ),
}));

function create(path, node) {
  if (typeof node === "string") return symlinkSync(node, path);
  if (!(node instanceof Map)) {
    return writeFileSync(path, node.random ? noise(node.size, path) : "z".repeat(node.size), {
      mode: node.executable ? 0o700 : 0o600,
    });
  }
  mkdirSync(path);
  for (const [child, value] of node) create(`${path}/${child}`, value);
}

function describe(path) {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return readlinkSync(path);
  if (stats.isFile()) return [readFileSync(path), (stats.mode & 0o100) > 0];
  return new Map(readdirSync(path).map((child) => [child, describe(`${path}/${child}`)]));
}

const optionsIn = (w) => ({
  cache: w.cache,
  entryPoints: [w.env.CONTA_INDEX],
  objectRepositories: [w.path("repo")],
});

test("random trees survive put and path", [], () =>
  holds(folder, async (tree) => {
    using w = new World([]);
    create(w.path("source"), tree);
    const hash = await put(w);
    assert.deepEqual(
      describe(await resolve(`object:${hash}`, optionsIn(w))),
      describe(w.path("source")),
    );
  }, 60));

for (const compression of ["zstd", "identity"]) {
  test(`a mutated ${compression} object is rejected or yields the same tree`, [], async () => {
    using w = new World([]);
    const file = { size: 700, executable: true, random: true };
    create(
      w.path("source"),
      new Map([["l".repeat(120), new Map([["f", file]])], ["link", "t".repeat(101)], ["text", {
        size: compression === "zstd" ? 600_000 : 5,
      }]]),
    );
    const hash = await put(w);
    let object = w.read(`repo/o/${hash}`);
    if (compression === "identity") {
      const reader = new ByteReader(chunked(object, 1000), "");
      const envelope = await readEnvelope(reader);
      const tar = await collect(reader.stream(envelope.payloadSize).pipeThrough(ZSTD.decoder()));
      object = Buffer.concat([
        formatEnvelope({ ...envelope, compression, payloadSize: tar.length }),
        tar,
      ]);
    }
    let rejected = 0;
    await holds(
      fc.tuple(fc.nat(object.length - 1), fc.nat(2), fc.uint8Array({ maxLength: 2 })),
      async ([at, removed, added]) => {
        w.remove("cache");
        w.write(
          `repo/o/${hash}`,
          Buffer.concat([
            object.subarray(0, at),
            added,
            object.subarray(at + (removed === 2 ? 1 : added.length)),
          ]),
        );
        const path = await rejectsOnlyWith(
          ContaError,
          () => resolve(`object:${hash}`, optionsIn(w)),
        );
        if (path) {
          assert.deepEqual(describe(path), describe(w.path("source")));
        } else assert.deepEqual(w.files("cache"), [], `rejection ${++rejected} left files`);
      },
      500,
    );
    assert.ok(rejected > 200);
  });
}

test("an envelope and a tar header survive any size", [], () => {
  const size = fc.oneof(
    fc.constantFrom(0, 23, 24, 255, 256, 65535, 65536, 2 ** 32 - 1, 2 ** 32, 8 ** 11 - 1, 8 ** 11),
    fc.nat(),
  );
  return holds(
    fc.tuple(size, size, fc.constantFrom(["file", true], ["file", false], ["directory", false])),
    async ([decodedSize, payloadSize, [kind, executable]]) => {
      const envelope = { kind, executable, compression: "zstd", decodedSize, payloadSize };
      assert.deepEqual(
        await readEnvelope(new ByteReader(chunked(formatEnvelope(envelope), 3), "")),
        envelope,
      );
      const header = {
        type: "0",
        path: `${"p".repeat(155)}/${"n".repeat(100)}`,
        target: "",
        mode: 0o755,
        size: decodedSize,
      };
      assert.deepEqual(parseHeader(formatHeader(header)), header);
    },
  );
});

const header = (type, path, extra = {}) =>
  formatHeader({ type, path, target: "", mode: 0o644, size: 0, ...extra });
const long = (type, value) =>
  Buffer.concat([
    header(type, "././@LongLink", { size: value.length }),
    Buffer.from(value.padEnd(Math.ceil(value.length / 512) * 512, "\0")),
  ]);
/** Changes a field, and mends the checksum. */
function patched(block, at, text) {
  block.write(text, at, "latin1");
  block.fill(" ", 148, 156).write(
    `${block.reduce((sum, byte) => sum + byte).toString(8).padStart(6, "0")}\0`,
    148,
  );
  return block;
}
const LONG = `${"x".repeat(101)}\0`;
const BAD_TARS = {
  "is absolute": [header("0", "/a")],
  "names the root": [header("5", "./")],
  '"a" is repeated': [header("0", "a"), header("0", "./a")],
  '"d" is repeated': [header("0", "d/x"), header("0", "d")],
  "where the file": [header("0", "a"), header("5", "a")],
  "over 255 bytes": [long("L", `${"x".repeat(256)}\0`), header("0", "x")],
  "more than 1024 deep": [long("L", `${"x/".repeat(1025)}\0`), header("0", "x")],
  "LongLink is over 4095": [long("K", `${"x".repeat(4096)}\0`), header("2", "l")],
  "fits the header": [long("L", `${"x".repeat(100)}/y\0`), header("0", "x")],
  "its only NUL": [long("L", `${LONG}\0`), header("0", "x")],
  "no entry after it": [long("L", LONG)],
  "one LongName and then one LongLink": [long("K", LONG), long("L", LONG), header("2", "l")],
  '"x" must have a link target if': [long("K", LONG), header("0", "x")],
  '"l" must have a link target if': [header("2", "l")],
  "with a size": [header("5", "d", { size: 512 }), Buffer.alloc(512)],
  "a FIFO": [header("6", "p")],
  "goes on after a NUL": [patched(header("0", "a"), 5, "b")],
  "uid field": [patched(header("0", "a"), 108, "\0\0\0\0\0\0\0")],
  "base 256": [patched(header("0", "a"), 124, `\x80${"\0".repeat(11)}`)],
  "exactly two zero blocks": [Buffer.alloc(512)],
};
for (const [message, blocks] of Object.entries(BAD_TARS)) {
  test(
    `a tar is rejected with: ${message}`,
    [],
    () =>
      assert.rejects(
        digestTree(readTar(chunked(Buffer.concat([...blocks, Buffer.alloc(1024)]), 700))),
        (error) => error instanceof DataError && error.message.includes(message),
      ),
  );
}

test(
  "a tree's hash does not depend on entry order, repeated or implied directories",
  [],
  async () => {
    const link = (path) => ({ kind: "symlink", path, target: "t" });
    const hash = (entries) => digestTree(readTar(writeTar(entries)));
    assert.equal(
      await hash([link("d/e/x"), link("a")]),
      await hash([link("./a"), { kind: "directory", path: "d/" }, link("d//e/x"), {
        kind: "directory",
        path: "d",
      }]),
    );
  },
);

test("a name that the disk takes for an earlier one is refused, and not followed", [], async () => {
  using w = new World([]);
  using staged = await StagedTree.create({ folder: w.dir, label: "" });
  const writer = new TreeWriter(staged);
  writer.directory("");
  mkdirSync(w.path("outside"));
  // What a case-insensitive disk shows for "link" once "LINK" has been written.
  symlinkSync(w.path("outside"), `${staged.path}/link`);
  const file = (path) => ({
    kind: "file",
    path,
    size: 0,
    executable: false,
    content: chunked(new Uint8Array(), 1),
  });
  for (const path of ["link", "link/x"]) {
    await assert.rejects(digestTree([file(path)], writer), /"link" collides/);
  }
  assert.deepEqual(w.files("outside"), []);
});

function put(w) {
  const store = new FolderBackend(pathToFileURL(w.path("repo")), silentReporter);
  const source = new ObjectSource(w.path("source"), new SecretGuard(false));
  return putObject(
    new Checks(store),
    source,
    () => ({ folder: w.dir, label: "a scratch file" }),
    silentReporter,
  );
}
