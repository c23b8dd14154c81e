import assert from "node:assert/strict";
import { noise, sha256 } from "../support/blobs.ts";
import {
  canonical,
  checkedOut,
  Forger,
  makeKey,
  packsIn,
  push,
  WRITER,
} from "../support/vaults.ts";
import { CONFORMANCE, e2e, until } from "../support/world.ts";

const json = async (w, args) => JSON.parse((await w.ok([...args, "--json"])).out);
const lines = async (w, args) => (await w.ok(args)).out.split("\n").slice(0, -1);

for (const form of ["spec", "shipped"]) {
  e2e(`the ${form} form gives every answer in expected.json over HTTP`, async (w) => {
    const expected = JSON.parse(w.text(`${CONFORMANCE}/sgit/expected.json`));
    const host = w.host();
    host.root = `${CONFORMANCE}/sgit/${form}`;
    const pack = (verb, ...args) => ["pack", verb, host.url, ...args];
    await w.ok(pack("verify", "--signer", expected.key_fingerprint), {
      env: { CONTA_PACK_KEY: expected.vault_key },
    });
    w.env.CONTA_PACK_KEY = expected.read_key;
    const log = await json(w, pack("log"));
    for (const { commit_id, files, folders, changes, data_pack: _, ...facts } of expected.commits) {
      const { changes: logged, ...found } = log.find((each) => each.commit_id === commit_id);
      assert.deepEqual(found, { commit_id, ...facts });
      const essence = ({ path, op, old_blob, new_blob }) => [path, op, old_blob, new_blob];
      assert.deepEqual(logged.map(essence), changes.map(essence));
      await w.ok(pack("checkout", "dest", "--at", commit_id));
      assert.deepEqual([...checkedOut(w, "dest").keys()], Object.keys(files).sort());
      for (const [path, file] of Object.entries(files)) {
        assert.equal(sha256(w.read(`dest/${path}`)), file.sha256);
      }
      for (const [path, folder] of Object.entries(folders)) {
        const listing = await json(w, pack("ls", path || ".", "--at", commit_id));
        const names = (items) => items.map(({ name }) => name);
        assert.deepEqual({
          tree_id: listing.tree_id,
          files: names(listing.files),
          dirs: names(listing.folders),
          totals: listing.totals,
        }, folder);
        for (const file of listing.files) {
          for (const field of ["size", "blob_id", "content_type"]) {
            assert.equal(file[field], files[file.path][field]);
          }
        }
      }
    }
    for (const [path, file] of Object.entries(expected.commits.at(-1).files)) {
      assert.equal(sha256((await w.ok(pack("cat", path))).bytes), file.sha256);
    }
    for (const [path, ids] of Object.entries(expected.file_history)) {
      assert.deepEqual(await lines(w, pack("log", "--oneline", path)), ids);
    }
    for (const [id, paths] of Object.entries(expected.blob_paths)) {
      assert.deepEqual(await lines(w, pack("paths", id)), paths);
    }
    assert.deepEqual(
      await lines(w, pack("paths", expected.commits[0].files["old/gone.txt"].blob_id)),
      [],
    );
    await w.fails(pack("cat", "old/gone.txt"), 1, /there is no file/);
    await w.fails(pack("ls", "old"), 1, /there is no folder/);
  }, ["conformance"]);
}

const FIRST = [["a/b/one", "1"], ["a/two", "2"], ["big", noise(200_000, "big")]];
const SECOND = [["a/b/one", "changed"], ["a/two", "2"], ["big", noise(200_000, "big")], [
  "c/two",
  "3",
]];
const asText = (files) =>
  new Map(files.map(([path, content]) => [path, Buffer.from(content).toString("latin1")]));

async function twoCommits(w) {
  const { fingerprint } = await makeKey(w);
  const ids = [await push(w, FIRST), await push(w, SECOND)];
  const host = w.host();
  host.root = w.path("vault");
  return { ids, host, fingerprint, forger: new Forger(w) };
}

async function assertReads(w, vault, ids) {
  await w.sh("rm -rf dest");
  await w.ok(`pack checkout ${vault} dest`);
  assert.deepEqual(checkedOut(w, "dest"), asText(SECOND));
  const listing = await json(w, ["pack", "ls", vault, "a"]);
  assert.deepEqual([listing.totals, listing.folders[0].totals], [
    { files: 2, bytes: 8, folders: 1 },
    { files: 1, bytes: 7, folders: 0 },
  ]);
  assert.deepEqual(await lines(w, `pack paths ${vault} ${listing.files[0].blob_id}`), ["a/two"]);
  assert.deepEqual(await lines(w, `pack log --oneline ${vault} a/b/one`), ids.toReversed());
  assert.deepEqual(await lines(w, `pack log --oneline ${vault} c`), [ids[1]]);
}

e2e(
  "cat reads by ranges, a second one needs at most four requests, and the cache holds no plaintext",
  async (w) => {
    const { host } = await twoCommits(w);
    assert.equal((await w.ok(`pack cat ${host.url} a/b/one`)).out, "changed");
    assert.ok(
      host.requests.length <= 10 + 2 * 3 + 2 &&
        host.seen(".zip").every(({ sent }) => sent < 100_000),
    );
    host.requests = [];
    assert.equal((await w.ok(`pack cat ${host.url}/ ./a/b/one`)).out, "changed");
    assert.ok(host.requests.length <= 4, `${host.requests.length} requests`);
    assert.doesNotMatch([...w.contents("cache")].join(), /changed|a\/b|folder_v1/);

    await w.ok("cache verify");
    for (const name of w.files("cache/conta.d/packs")) {
      w.write(`cache/conta.d/packs/${name}`, w.read(`cache/conta.d/packs/${name}`).reverse());
    }
    await w.sh("cp -r cache copy");
    await w.fails("cache verify", 1, /damaged/, { env: { CONTA_CACHE: "copy" } });
    assert.equal((await w.ok(`pack cat ${host.url} a/b/one`)).out, "changed");
    await w.ok("cache prune --max-size 0");
    assert.deepEqual(w.files("cache").map((path) => path.split("/")[1]), ["trust"]);
  },
);

e2e("a host that ignores Range works, with each pack sent at most twice", async (w) => {
  const { host, ids } = await twoCommits(w);
  host.script = () => ({ ignoreRange: true });
  await w.ok(`pack checkout ${host.url} first`);
  assert.ok(host.seen(".zip").every(({ nth }) => nth < 2));
  await assertReads(w, host.url, ids);
});

e2e(
  "the api-path layout is read, and so is a pack that was archived after the manifest was written",
  async (w) => {
    const { host, ids } = await twoCommits(w);
    w.edit("vault/manifest.json", '"flat"', '"api-path"');
    const base = `api/vault/read/${w.env.CONTA_PACK_KEY.slice(-8)}`;
    await w.sh(
      `cd vault; mv bare/packs/snapshots bare/packs/archive; mkdir -p ${base}; mv bare ${base}`,
    );
    await assertReads(w, host.url, ids);
  },
);

const gaps = {
  "a missing commit index": (w) => w.remove("vault/bare/packs/indexes/commits"),
  "a missing snapshot index": (w) => w.remove("vault/bare/packs/indexes/snapshots"),
  "no index at all": (w) => w.remove("vault/bare/packs/indexes"),
  "a newer schema": (w, forger) =>
    forger.editIndex(packsIn(w, "indexes/commits")[0], (header) => header.schema = "pack_index_v2"),
  "an unknown member": (w, forger) =>
    forger.editIndex(packsIn(w, "indexes/commits")[0], (_header, put) => put("future:x", [1])),
};
for (const [name, arrange] of Object.entries(gaps)) {
  e2e(`with ${name}, the answers are the same`, async (w) => {
    const { host, ids, forger } = await twoCommits(w);
    arrange(w, forger);
    forger.relist();
    await assertReads(w, host.url, ids);
    await w.ok(`pack verify ${host.url}`);
    await push(w, FIRST);
    await w.ok(`pack compact ${WRITER} vault`);
    await w.ok("pack verify vault");
  });
}

e2e("a signed index that lies is caught by the trees and the commit", async (w) => {
  const { forger } = await twoCommits(w);
  const [index] = packsIn(w, "indexes/commits");
  const honest = w.read(index);
  await w.ok("pack checkout vault dest");
  const lies = [
    [(header) => header.timestamp_ms++, /disagrees with its commit/],
    [(header) => header.members.changes[3] = "0".repeat(64), /does not match its hash/],
    [
      (_header, put) => put("changes", { ...forger.member(index, "changes"), changes: [] }),
      /"changes" disagrees/,
    ],
    [
      (_header, put) =>
        put("folder:a", {
          ...forger.member(index, "folder:a"),
          totals: { files: 9, bytes: 8, folders: 1 },
        }),
      /"folder:a" disagrees/,
    ],
    [
      (_header, put) => put("folder:", { ...forger.member(index, "folder:"), files: {} }),
      /"folder:" disagrees/,
    ],
  ];
  for (const [lie, message] of lies) {
    w.write(index, honest);
    forger.editIndex(index, lie);
    await w.fails("pack verify vault", 1, message);
  }
  await w.fails("pack checkout vault dest", 1, /disagrees with its tree/);
  assert.deepEqual(checkedOut(w, "dest"), asText(SECOND));
});

e2e("a bad or missing signature is refused, on an index and on a commit", async (w) => {
  const { ids, forger } = await twoCommits(w);
  const [index] = packsIn(w, "indexes/commits");
  forger.editIndex(index, (header) => header.generation++, false);
  await w.fails("pack ls vault", 1, /the index .* has a bad signature/);
  forger.editIndex(index, (header) => header.signature = null);
  await w.fails("pack ls vault", 1, /the index .* is unsigned/);
  await forger.commit(
    [ids[1]],
    { x: "x" },
    (fields) => JSON.stringify({ ...fields, signature: null }),
  );
  await w.fails("pack cat vault x", 1, /the commit .* is unsigned/);
  await forger.commit(
    [ids[1]],
    { x: "x" },
    (fields) =>
      JSON.stringify({ ...fields, signature: forger.sign(canonical({ ...fields, parents: [] })) }),
  );
  await w.fails("pack cat vault x", 1, /the commit .* has a bad signature/);
}, ["python3"]);

e2e(
  "merge commits, old-style signatures and both id widths are read, and survive compaction",
  async (w) => {
    await makeKey(w);
    const base = await push(w, [["f", "base"]]);
    const forger = new Forger(w);
    const { branch_id } =
      JSON.parse(forger.open(w.read(`vault/bare/indexes/${w.files("vault/bare/indexes")[0]}`)))
        .branches[0];
    const left = await forger.commit([base], { f: "left" });
    const right = await forger.commit([base], { f: "right" }, (fields) => {
      const text = JSON.stringify(
        { ...fields, author_key_id: null, branch_id, signature: null },
        null,
        1,
      );
      return text.replace('"signature": null', `"signature": "${forger.sign(text)}"`);
    });
    await w.ok("pack ls vault");
    const merge = await forger.commit([left, right], { f: "both" });
    for (const _step of ["before", "after"]) {
      assert.deepEqual(await lines(w, "pack log --oneline vault f"), [
        merge,
        ...[left, right].sort(),
        base,
      ]);
      assert.equal(
        (await w.ok(`pack cat vault f --at ${right}`)).out + (await w.ok("pack cat vault f")).out,
        "rightboth",
      );
      await w.ok(`pack compact ${WRITER} vault`);
    }
    await w.ok("pack verify vault");
  },
  ["python3"],
);

e2e("no name can lead out of the destination", async (w) => {
  const { ids, forger } = await twoCommits(w);
  for (const name of ["..", "../escaped", `${w.dir}/escaped`, "a\\b", "", ".conta-checkout.json"]) {
    ids.push(await forger.commit([ids.at(-1)], { [name]: "x" }));
    await w.fails("pack checkout vault in/dest", 1, /unsafe|own record/);
  }
  assert.deepEqual([w.files("in"), w.exists("escaped")], [[], false]);
}, ["python3"]);

e2e(
  "a new signer is refused until --signer names it, and the author's index is preferred",
  async (w) => {
    const { host, fingerprint } = await twoCommits(w);
    await w.ok(`pack ls ${host.url}`);
    const other = (await w.ok("pack keygen other")).out.split("\n")[1];
    w.edit("other", /.*/, w.env.CONTA_PACK_KEY);
    await w.fails(`pack ls ${host.url} --signer ${other}`, 1, /--signer does not name/);

    // Only the index of this snapshot is the newcomer's.
    await w.sh(
      "cp -r vault theirs; conta pack compact --key-file other theirs; cp -r theirs/bare/keys vault/bare",
    );
    // Packs of one commit are told apart by the second in which they were written.
    const [theirs] = w.files("theirs/bare/packs/snapshots");
    await until(() => Date.now() / 1000 > parseInt(theirs) + 1);
    await w.sh(
      `conta pack compact ${WRITER} vault; for d in snapshots indexes/snapshots; do cp theirs/bare/packs/$d/* vault/bare/packs/$d; done`,
    );
    new Forger(w).relist();
    assert.equal(packsIn(w, "indexes/snapshots").length, 2);
    await w.ok(`pack ls ${host.url}`);

    await push(w, FIRST, "--key-file other");
    await w.ok("cache prune --max-size 0");
    await w.fails(`pack cat ${host.url} a/two`, 1, new RegExp(`${other}, a new signer`));
    await w.ok(`pack cat ${host.url} a/two --signer ${other} --signer ${fingerprint}`);
    await w.ok(`pack log ${host.url}`);
  },
);

e2e(
  "a head that does not descend from the last one seen is refused, unless --at asks for it",
  async (w) => {
    await makeKey(w);
    const first = await push(w, FIRST);
    await w.sh("cp -r vault old");
    await push(w, SECOND);
    await w.ok("pack ls vault");
    await w.sh("rm -r vault writer-cache; mv old vault");
    await w.fails("pack ls vault", 1, /does not descend from/);
    assert.equal((await w.ok(`pack cat vault a/b/one --at ${first.slice(12, 20)}`)).out, "1");
    await push(w, [["fork", "x"]]);
    await w.fails("pack ls vault", 1, /does not descend from/);
  },
);

e2e("a wrong key is reported as such, and a key is read as people save it", async (w) => {
  const { host } = await twoCommits(w);
  const key = w.env.CONTA_PACK_KEY;
  for (const wrong of [`${"0".repeat(64)}:${key.slice(-8)}`, `${key.slice(0, -8)}abcd`]) {
    await w.fails(`pack ls ${host.url}`, 1, /wrong key/, { env: { CONTA_PACK_KEY: wrong } });
  }
  assert.doesNotMatch(
    (await w.fails("pack ls vault", 2, /does not hold a vault key/, {
      env: { CONTA_PACK_KEY: "s3cret" },
    })).err,
    /s3cret/,
  );
  await w.fails("pack ls vault", 2, /CONTA_PACK_KEY/, { env: { CONTA_PACK_KEY: "" } });
  await w.fails(`pack ls ${host.url}/elsewhere`, 1, /no vault here/);
  w.write("saved", `\ufeff\r\n${w.text("key").replaceAll("\n", "\r\n")}\r\n`);
  await push(w, FIRST, "--key-file saved");
});

e2e("checkout updates by what changed, and never costs the user a file", async (w) => {
  const { host } = await twoCommits(w);
  const checkout = `pack checkout ${host.url} dest`;
  await w.ok(checkout);
  w.write("dest/a/two", "edited, and changed in the vault");
  w.write("dest/c/two", "edited, and deleted in the vault");
  w.write("dest/new", "mine, and added in the vault");
  w.write("dest/a/b/mine", "mine");
  await w.sh("mkdir outside; ln -s ../outside dest/linked");
  await push(w, [
    ["a/two", "v3"],
    ["new", "v3"],
    ["linked/file", "v3"],
    ["fresh/file", "v3"],
    SECOND[2],
  ]);
  host.requests = [];
  await w.fails(
    checkout,
    1,
    /kept "c\/two"[^]*3 files could not be written[^]*a\/two\n {2}linked\/file\n {2}new/,
  );
  assert.deepEqual([...checkedOut(w, "dest").keys()], [
    "a/b/mine",
    "a/two",
    "big",
    "c/two",
    "fresh/file",
    "new",
  ]);
  assert.deepEqual([w.text("dest/new"), w.files("outside")], ["mine, and added in the vault", []]);
  assert.ok(host.requests.reduce((sum, { sent }) => sum + sent, 0) < 150_000);
  await w.sh("rm dest/a/two dest/new dest/linked");
  await w.ok(checkout);
  w.remove("dest/fresh");
  await w.ok(checkout);
  assert.deepEqual(
    ["a/two", "new", "linked/file", "fresh/file"].map((path) => w.text(`dest/${path}`)),
    Array(4).fill("v3"),
  );
  await w.ok(`pack checkout ${host.url} part a`);
  assert.deepEqual(checkedOut(w, "part"), new Map([["two", "v3"]]));
});
