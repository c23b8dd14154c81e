import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import * as fc from "fast-check";
import { ContaError, DataError } from "../../lib/base/errors.ts";
import { silentReporter } from "../../lib/base/reporter.ts";
import { createServices } from "../../lib/cache/services.ts";
import { configFromEnv } from "../../lib/config.ts";
import { canonicalJson } from "../../lib/formats/packs/format/canonical_json.ts";
import { Cipher, utf8 } from "../../lib/formats/packs/format/cipher.ts";
import { hasId, objectId, packPath, parsePackPath } from "../../lib/formats/packs/format/names.ts";
import { importPublicKey, isSignedBy } from "../../lib/formats/packs/format/signatures.ts";
import { TreeCodec } from "../../lib/formats/packs/format/trees.ts";
import { readDirectory, ZipWriter } from "../../lib/formats/packs/format/zip.ts";
import { createKeyFile, parseKeys } from "../../lib/formats/packs/keys.ts";
import { unsigned } from "../../lib/formats/packs/read/commits.ts";
import { history, pathsOfBlob } from "../../lib/formats/packs/read/queries.ts";
import { Revision } from "../../lib/formats/packs/read/revision.ts";
import { Vault } from "../../lib/formats/packs/read/vault.ts";
import { verifyVault } from "../../lib/formats/packs/read/verify.ts";
import { push } from "../../lib/formats/packs/write/push.ts";
import { isSafeName } from "../../lib/worktree/names.ts";
import { anyText, covers, hex, holds, rejectsOnlyWith, verdictOf } from "../support/properties.ts";
import { CONFORMANCE, test, World } from "../support/world.ts";

test("upstream's vectors pass", ["conformance"], async () => {
  const { key_derivation, envelope, object_id, tree, signature } = JSON.parse(
    readFileSync(`${CONFORMANCE}/sgit/vectors.json`, "utf8"),
  );
  for (const { vault_key, read_key_hex, ref_file_id, branch_index_file_id } of key_derivation) {
    const readKey = `${read_key_hex}:${vault_key.split(":").at(-1)}`;
    for (const text of [vault_key, `sgit_vk1_${vault_key}`, readKey, `sgit_rk1_${readKey}`]) {
      const { cipher } = await parseKeys(text, "");
      assert.deepEqual([await cipher.refPath(), await cipher.branchIndexPath()], [
        `bare/refs/${ref_file_id}`,
        `bare/indexes/${branch_index_file_id}`,
      ]);
    }
  }
  const cipherOf = (key) => Cipher.create(Uint8Array.fromHex(key), "test");
  assert.equal(
    (await (await cipherOf(envelope.key_hex)).seal(
      utf8(envelope.plaintext_utf8),
      Uint8Array.fromHex(envelope.iv_hex),
    )).toHex(),
    envelope.envelope_hex,
  );
  assert.equal(await objectId(utf8(object_id.bytes_ascii)), object_id.format_2);
  assert.ok(await hasId(utf8(object_id.bytes_ascii), object_id.format_1));

  const codec = new TreeCodec(await cipherOf(tree.read_key_hex));
  const { files, dirs } = await codec.open(Uint8Array.fromHex(tree.envelope_hex), tree.object_id);
  files.get(tree.name).content_type = null;
  assert.equal((await codec.seal({ files, dirs })).toHex(), tree.envelope_hex);

  const key = await importPublicKey(signature.public_key_pem);
  const text = canonicalJson(unsigned(signature.commit, "signature"), "utf-16");
  assert.deepEqual([key.fingerprint, text], [
    signature.key_fingerprint,
    signature.signing_bytes_utf8,
  ]);
  assert.deepEqual([
    await isSignedBy(key, text, signature.commit.signature),
    await isSignedBy(key, `${text} `, signature.commit.signature),
  ], [true, false]);
});

test(
  "canonical JSON keeps any value, and orders awkward keys as each format does",
  [],
  async () => {
    await holds(
      fc.json(),
      (text) => assert.deepEqual(JSON.parse(canonicalJson(JSON.parse(text))), JSON.parse(text)),
    );
    const value = JSON.parse('{"😀":1,"\uff5e":1,"__proto__":1,"9":1,"10":1}');
    assert.equal(canonicalJson(value), '{"10":1,"9":1,"__proto__":1,"\uff5e":1,"😀":1}');
    assert.equal(canonicalJson(value, "utf-16"), '{"10":1,"9":1,"__proto__":1,"😀":1,"\uff5e":1}');
  },
);

test("trees, blobs and pack names survive encoding", [], async () => {
  const cipher = await Cipher.create(new Uint8Array(32), "test");
  const id = fc.oneof(hex(12), hex(32)).map((digits) => `obj-cas-imm-${digits}`);
  const names = fc.uniqueArray(fc.oneof(anyText.filter(isSafeName), fc.constant("\ufeffbom")), {
    maxLength: 5,
  });
  await holds(
    fc.tuple(names, id, fc.uint8Array(), fc.integer({ min: 1, max: 99 })),
    async ([all, blob_id, bytes, times]) => {
      const file = { blob_id, size: times, content_hash: "0", content_type: "x/y", large: false };
      const tree = {
        files: new Map(all.slice(2).map((name) => [name, file])),
        dirs: new Map(all.slice(0, 2).map((name) => [name, blob_id])),
      };
      assert.deepEqual(
        await new TreeCodec(cipher).open(await new TreeCodec(cipher).seal(tree), ""),
        tree,
      );
      const content = new Uint8Array(Buffer.concat(Array(times).fill(bytes)));
      assert.deepEqual(
        await cipher.openBlob(await cipher.sealBlob(content), content.length, ""),
        content,
      );
      // An IV that happens to look like the marker of a deflated blob.
      assert.deepEqual(
        await cipher.openBlob(
          await cipher.seal(content, utf8("\0sgz1-------")),
          content.length,
          "",
        ),
        content,
      );
      const pack = {
        isIndex: times % 2 === 0,
        folder: "archive",
        epoch: times,
        commit: blob_id,
        size: times,
      };
      assert.deepEqual(parsePackPath(packPath(pack)), pack);
    },
    100,
  );
});

function zipOf(members) {
  const chunks = [];
  const zip = new ZipWriter((bytes) => chunks.push(bytes));
  const spans = new Map(members.map((data, at) => [`m/${at}`, zip.add(`m/${at}`, data)]));
  zip.finish();
  return { bytes: Buffer.concat(chunks), spans };
}
const directoryOf = (bytes) =>
  readDirectory(bytes.length, ({ start, end }) => Promise.resolve(bytes.subarray(start, end)));

test(
  "a zip's directory gives back each member, and a damaged one is no crash",
  [],
  () =>
    covers(
      ["read", "refused"],
      fc.tuple(fc.array(fc.uint8Array()), fc.noBias(fc.nat()), fc.nat(255)),
      async ([members, at, byte]) => {
        const { bytes, spans } = zipOf(members);
        assert.deepEqual(await directoryOf(bytes), spans);
        bytes[at % bytes.length] = byte;
        return await verdictOf(DataError, () => directoryOf(bytes));
      },
      500,
    ),
);

test(
  "Zip64 is used past 65,535 members and past 4 GiB, and unzip accepts it",
  ["unzip"],
  async () => {
    using w = new World([]);
    const many = zipOf(Array(66_000).fill(utf8("x")));
    w.write("many.zip", many.bytes);
    assert.deepEqual(await directoryOf(many.bytes), many.spans);

    // A sparse file stands in for the first 4 GiB of members.
    const fd = openSync(w.path("far.zip"), "w+");
    let size = 2 ** 32 + 5;
    const zip = new ZipWriter((bytes) => size += writeSync(fd, bytes, 0, bytes.length, size), size);
    const span = zip.add("far", utf8("content"));
    zip.finish();
    closeSync(fd);
    using file = Deno.openSync(w.path("far.zip"));
    const read = ({ start, end }) => {
      const buffer = Buffer.alloc(end - start);
      file.seekSync(start, Deno.SeekMode.Start);
      file.readSync(buffer);
      return Promise.resolve(buffer);
    };
    assert.deepEqual(await readDirectory(size, read), new Map([["far", span]]));
    await w.sh("unzip -tq many.zip && unzip -tq far.zip");
  },
);

test(
  "a flipped byte anywhere gives an error or the right answer, and verify finds it",
  [],
  async () => {
    using w = new World([]);
    const context = createServices(configFromEnv(w.env), silentReporter);
    await createKeyFile(w.path("key"));
    const keys = await parseKeys(w.text("key"), "");
    for (
      const files of [{ "a/one": "1", "a/two": "2".repeat(500), three: "3" }, {
        "a/one": "changed",
      }]
    ) {
      for (const [path, content] of Object.entries(files)) w.write(`data/${path}`, content);
      await push(context, { vault: w.path("vault"), folder: w.path("data"), keys, signers: [] });
    }
    async function withHead(use) {
      using vault = await Vault.open(context, w.path("vault"), keys.cipher, { signers: [] });
      return await use(new Revision(vault, await vault.select()));
    }
    const answers = () =>
      withHead(async (revision) => {
        const folders = await revision.subtree(await revision.requireFolder(""));
        const contents = new Map();
        await revision.source.contents.eachFile(
          folders.flatMap(({ files }) => [...files.values()]),
          ({ blob_id }, content) => void contents.set(blob_id, content),
        );
        const log = (await Array.fromAsync(history(revision, "a/one", true))).map(({ commit }) =>
          commit.id
        );
        return [
          contents,
          log,
          await revision.totalsOf(folders[0]),
          await pathsOfBlob(revision, folders[0].files.get("three").blob_id),
        ];
      });
    const right = await answers();
    const paths = w.files("vault").map((path) => `vault/${path}`);
    // Half of the flips go near a file's start, where the headers are.
    await covers(
      ["read", "refused"],
      fc.tuple(fc.constantFrom(...paths), fc.oneof(fc.nat(1500), fc.noBias(fc.nat())), fc.nat(7)),
      async ([path, at, bit]) => {
        const [good, bad] = [w.read(path), w.read(path)];
        bad[at % bad.length] ^= 1 << bit;
        w.write(path, bad);
        const found = await rejectsOnlyWith(ContaError, answers);
        assert.deepEqual(found ?? right, right);
        if (path.includes("bare/") && at % 4 === 0) {
          await assert.rejects(
            withHead(({ source, commit }) => verifyVault(source, commit, silentReporter)),
            ContaError,
          );
        }
        w.write(path, good);
        return found ? "read" : "refused";
      },
      400,
    );
  },
);
