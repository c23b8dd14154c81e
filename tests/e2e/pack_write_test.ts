import assert from "node:assert/strict";
import { createPublicKey, verify } from "node:crypto";
import { utimesSync } from "node:fs";
import * as fc from "fast-check";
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
import { e2e, killedAt, settle } from "../support/world.ts";

const FILES = [["z-secret-name", "secret-content ".repeat(50)], ["b/y", noise(300, "y")], [
  "b/c/x.json",
  "{}",
], ["a/w", ""]];

e2e("keygen writes a private key file, never over another", async (w) => {
  const { readKey, fingerprint } = await makeKey(w);
  assert.match(readKey, /^sgit_private_read_[0-9a-f]{64}:[a-z0-9]{8}$/);
  const key = w.text("key");
  assert.equal(
    fingerprint,
    `sha256:${
      sha256(createPublicKey(key.replace(/.*\n/, "")).export({ type: "spki", format: "der" }))
        .slice(0, 16)
    }`,
  );
  assert.equal(w.stat("key").mode & 0o777, 0o600);
  await w.fails("pack keygen key", 1, /exists/);
  assert.deepEqual([w.text("key"), w.temporaries()], [key, []]);
});

e2e(
  "a push reads only what changed, even if that kept its size and mtime",
  async (w) => {
    await makeKey(w);
    for (const name of ["kept", "edited"]) w.write(`data/secret-${name}`, `as ${name}`);
    await settle();
    const command = `pack push ${WRITER} vault data`;
    await w.ok(command);
    const { mtime } = w.stat("data/secret-edited");
    utimesSync(w.write("data/secret-edited", "AS EDITED"), mtime, mtime);
    const under = ["strace", "-f", "-o", "calls", "-e", "trace=/^open"];
    assert.match((await w.ok(command, { under })).err, /committed 1 change/);
    assert.deepEqual([...new Set(w.text("calls").match(/secret-\w+/g))], ["secret-edited"]);
    assert.equal((await w.ok(`pack cat ${WRITER} vault secret-edited`)).out, "AS EDITED");

    const stamps = `cache/${w.files("cache").find((path) => path.endsWith(".stamps"))}`;
    assert.ok(!w.read(stamps).includes("secret"));
    w.write(stamps, "damaged");
    assert.match((await w.ok(command)).err, /nothing has changed/);
  },
  ["strace"],
);

e2e(
  "push writes packs in the spec's form, which unzip accepts and the host cannot read",
  async (w) => {
    await makeKey(w);
    const forger = new Forger(w);
    const first = await push(w, FILES, `${WRITER} -m secret-message`);
    assert.match(first, /^obj-cas-imm-[0-9a-f]{32}$/);
    const before = w.contents("vault");
    assert.deepEqual([await push(w, FILES), w.contents("vault")], [first, before]);
    const second = await push(w, [...FILES.slice(0, 3), ["b/new", "new"]]);

    const [[snapshot], [snapshotIndex], [delta], [deltaIndex]] = [
      "snapshots",
      "indexes/snapshots",
      "commits",
      "indexes/commits",
    ].map((folder) => packsIn(w, folder));
    for (const pack of [snapshot, snapshotIndex, delta, deltaIndex]) {
      await w.sh(`unzip -tq ${pack}`);
      assert.ok(pack.endsWith(`__${w.stat(pack).size}.zip`));
    }
    const { signature, ...header } = forger.header(snapshotIndex);
    const { pem } = JSON.parse(forger.open(w.read(`vault/bare/keys/${header.author_key_id}`)));
    assert.ok(
      verify(
        "sha256",
        Buffer.from(canonical(header)),
        { key: pem, dsaEncoding: "ieee-p1363" },
        Buffer.from(signature, "base64"),
      ),
    );
    const kinds = Map.groupBy(Object.keys(header.members), (name) => name.split(":")[0]);
    assert.deepEqual([...kinds].map(([kind, names]) => `${kind} ${names.length}`).sort(), [
      "blob-paths 256",
      "commit-gen 1",
      "commits 1",
      "file-commits 256",
      "flat 1",
      "folder 4",
    ]);
    assert.equal(header.members.flat[1], w.read(snapshotIndex).readUInt32LE(18) + 84);

    const { flat, dirs } = forger.member(snapshotIndex, "flat");
    const order = [
      first,
      ...["", "a", "b", "b/c"].map((path) => dirs[path]),
      ...["z-secret-name", "a/w", "b/y", "b/c/x.json"].map((path) => flat[path].blob_id),
    ];
    assert.deepEqual(
      (await w.sh(`unzip -Z1 ${snapshot}`)).out.trim().split("\n"),
      order.map((id) => `bare/data/${id}`),
    );
    assert.equal(flat["b/c/x.json"].content_type, "application/json");

    const folder = forger.member(deltaIndex, "folder:b");
    const [position, offset, length] = folder.files.y.at;
    assert.deepEqual(
      forger.open(
        w.read(`vault/bare/packs/${forger.header(deltaIndex).data_packs[position]}`).subarray(
          offset,
          offset + length,
        ),
      ),
      FILES[1][1],
    );
    assert.deepEqual(folder.totals, { files: 3, bytes: 305, folders: 1 });
    assert.deepEqual(Object.keys(forger.header(deltaIndex).members), [
      "changes",
      "folder:",
      "folder:b",
    ]);
    assert.deepEqual(
      forger.member(deltaIndex, "changes").changes.map((change) => Object.keys(change).join()),
      [
        "old_blob,op,path",
        "at,content_hash,content_type,large,new_blob,op,path,size",
      ],
    );
    assert.equal((await w.sh(`unzip -Z1 ${delta} | wc -l`)).out.trim(), "4");

    const manifest = JSON.parse(w.text("vault/manifest.json"));
    assert.deepEqual([manifest.head, manifest.commits], [second, [second, first]]);
    assert.deepEqual(
      manifest.objects,
      w.files("vault/bare").map((path) => ({
        file_id: `bare/${path}`,
        size: w.stat(`vault/bare/${path}`).size,
        sha256: sha256(w.read(`vault/bare/${path}`)),
      })),
    );
    assert.doesNotMatch([...w.contents("vault")].join(), /secret-|x\.json|PRIVATE|PUBLIC/);
    assert.match(
      (await w.ok("pack log vault")).out,
      new RegExp(`^${second} .*\\n  D a/w\\n  A b/new\\n${first} .* secret-message\\n`),
    );
  },
  ["unzip"],
);

e2e("what a vault cannot hold is refused by name, and what it drops is said", async (w) => {
  await makeKey(w);
  await w.sh(
    "mkdir -p data/empty; ln -s x data/link; mkfifo data/pipe; dd of=data/huge bs=1 seek=268435457 count=0; echo > data/tool; chmod +x data/tool",
  );
  await w.fails(
    `pack push ${WRITER} vault data`,
    1,
    /"data\/huge" is over 256 MiB[^]*"data\/link" is a symlink[^]*"data\/pipe"/,
  );
  await w.sh("rm data/huge data/link data/pipe; cp key data/copy");
  await w.fails(`pack push ${WRITER} vault data`, 1, /"data\/copy" is the key file/);
  await w.fails("pack push vault data", 1, /can only read/);
  await w.fails(`pack push ${WRITER} data/vault data`, 1, /lies inside/);
  assert.deepEqual(w.files("vault"), []);
  w.remove("data/copy");
  assert.match(
    (await w.ok(`pack push ${WRITER} vault data`)).err,
    /empty folders are not kept.*"empty"[^]*modes are not kept.*"tool"/,
  );
  await w.ok("pack keygen other");
  await w.fails("pack push --key-file other vault data", 1, /wrong key/);
});

e2e("pushes at once lose no commit", async (w) => {
  await makeKey(w);
  const ids = await Promise.all([1, 2, 3, 4].map(async (n) => {
    w.write(`data${n}/file`, `${n}`);
    return (await w.ok(`pack push ${WRITER} vault data${n}`)).out;
  }));
  assert.deepEqual((await w.ok("pack log --oneline vault")).out.match(/.*\n/g).sort(), ids.sort());
});

e2e(
  "a push or a compaction killed at any step leaves the old head whole",
  async (w) => {
    await makeKey(w);
    await push(w, [["f", "zero"]]);
    await push(w, [["f", "old"]]);
    w.write("data/f", "new");
    await w.sh("cp -r vault start");
    for (
      const [command, renames, after] of [[`pack push ${WRITER} vault data`, 2, "new"], [
        `pack compact ${WRITER} vault`,
        6,
        "old",
      ]]
    ) {
      for (
        const moment of [
          ["link", 1],
          ["link", 2],
          ...Array.from({ length: renames }, (_, at) => ["rename", at + 1]),
        ]
      ) {
        await w.sh("rm -rf vault cache; cp -r start vault");
        assert.equal(
          (await w.run(command, { under: killedAt(...moment) })).signal,
          "SIGKILL",
          `${moment}`,
        );
        assert.equal((await w.ok("pack cat vault f")).out, "old");
        await w.ok(command);
        await w.ok("pack verify vault");
        assert.deepEqual([(await w.ok("pack cat vault f")).out, w.temporaries()], [after, []]);
      }
    }
  },
  ["strace"],
  true,
);

e2e(
  "compact archives older packs with their indexes, and the snapshot alone holds all history",
  async (w) => {
    await makeKey(w);
    const first = await push(w, FILES);
    await push(w, [["only", "this"]]);
    for (const _time of [1, 2]) await w.ok(`pack compact ${WRITER} vault`);
    const counts = ["commits", "snapshots", "archive"].flatMap((
      folder,
    ) => [packsIn(w, folder).length, packsIn(w, `indexes/${folder}`).length]);
    assert.deepEqual(counts, [0, 0, 1, 1, 2, 2]);
    await w.sh("rm -r vault/bare/packs/archive vault/bare/packs/indexes/archive");
    new Forger(w).relist();
    await w.ok("pack verify vault");
    assert.equal((await w.ok(`pack cat vault b/c/x.json --at ${first}`)).out, "{}");
  },
);

e2e("random histories survive push, compact and checkout at every commit", async (w) => {
  await makeKey(w);
  const name = fc.constantFrom(
    "10",
    "9",
    "__proto__",
    "constructor",
    "é",
    "日本",
    "😀",
    "\uff5e",
    "a b",
    "-x",
    "a.txt",
  );
  const file = fc.tuple(
    fc.array(name, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/")),
    fc.constantFrom("", "same", "x".repeat(999), "other"),
  );
  const step = fc.record({
    added: fc.array(file, { maxLength: 6 }),
    dropEvery: fc.integer({ min: 1, max: 5 }),
    compact: fc.boolean(),
  });
  const host = w.host();
  host.root = w.path("vault");
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 5 }), async (steps) => {
      await w.sh("rm -rf vault cache dest");
      const history = new Map();
      let files = new Map();
      for (const { added, dropEvery, compact } of steps) {
        files = new Map([...files].filter((_, at) => (at + 1) % dropEvery));
        for (const [path, content] of added) {
          files = new Map(
            [...files].filter(([other]) =>
              !other.startsWith(`${path}/`) && !path.startsWith(`${other}/`)
            ),
          ).set(path, content);
        }
        history.set(await push(w, files), files);
        if (compact) {
          await w.ok(`pack compact ${WRITER} vault`);
        }
      }
      for (const [id, expected] of [...history, ...[...history].slice(0, 1)]) {
        await w.ok(`pack checkout ${host.url} dest --at ${id}`);
        assert.deepEqual(checkedOut(w, "dest"), expected);
      }
      await w.ok(`pack verify ${host.url}`);
    }),
    { seed: 9, numRuns: 4, endOnFailure: true },
  );
});
