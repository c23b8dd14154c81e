// Several people on one vault.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { checkedOut, makeKey, push, WRITER } from "../support/vaults.ts";
import { asUser, e2e } from "../support/world.ts";

/** Two texts whose SHA-256s start with the same 48 bits, which is all that a tree records. */
const TWINS = ["821e12ad30fe", "df6dd7b53250"];

const FILES = [["a/one", "1"], ["a/two", "2"], ["b/three", "3"]];
const pushOf = (folder) => `pack push ${WRITER} vault ${folder}`;

async function head(w) {
  w.remove("head");
  await w.ok("pack checkout vault head");
  return Object.fromEntries(checkedOut(w, "head"));
}

async function shared(w, files = FILES) {
  await makeKey(w);
  await push(w, files);
  await w.sh("conta pack checkout vault first; conta pack checkout vault second");
}

e2e("a push from a checkout applies only what changed in it, at its own subfolder", async (w) => {
  await shared(w);
  await w.sh(
    "conta pack checkout vault part a; echo -n x > first/x; echo -n y > second/y; rm second/b/three; echo -n 1b > part/one",
  );
  for (const folder of ["first", "second", "part", "first", "second"]) await w.ok(pushOf(folder));
  assert.deepEqual(await head(w), { "a/one": "1b", "a/two": "2", x: "x", y: "y" });
  assert.equal((await w.ok("pack log --oneline vault")).out.trim().split("\n").length, 4);
  await w.sh(
    `echo -n x2 > first/x; echo two > first/.contaignore; conta ${
      pushOf("first")
    }; conta pack checkout vault first`,
  );
  assert.deepEqual(Object.fromEntries(checkedOut(w, "first")), await head(w));
  assert.deepEqual([w.text("head/x"), w.text("head/a/two")], ["x2", "2"]);
  await w.ok("pack verify vault");
});

e2e("a push is refused where both sides changed a path, unless in the same way", async (w) => {
  await shared(w);
  await w.sh(
    `echo -n A > first/a/one; echo -n same > first/a/two; echo -n A > first/new; rm first/b/three; conta ${
      pushOf("first")
    }`,
  );
  await w.sh(
    "echo -n B > second/a/one; echo -n same > second/a/two; mkdir second/new; echo > second/new/in; echo B > second/b/three",
  );
  const before = w.contents("vault");
  await w.fails(
    pushOf("second"),
    1,
    /3 paths were changed both here and in the vault:\n {2}a\/one\n {2}b\/three\n {2}new\n/,
  );
  // A checkout that could not bring those files in does not make them mine to overwrite.
  await w.fails("pack checkout vault second", 1, /could not be written/);
  await w.fails(pushOf("second"), 1, /a\/one/);
  assert.deepEqual(w.contents("vault"), before);
  await w.sh(
    `rm -r second/a/one second/new; conta pack checkout vault second; echo -n B >> second/a/one; conta ${
      pushOf("second")
    }`,
  );
  assert.deepEqual(await head(w), { "a/one": "AB", "a/two": "same", "b/three": "B\n", new: "A" });
});

e2e(
  "the first writer's own folder does not undo what others pushed, without --force",
  async (w) => {
    await shared(w);
    await w.sh(`echo -n x > first/x; conta ${pushOf("first")}; echo -n y > data/y`);
    const asWriter = { env: { CONTA_CACHE: "writer-cache" } };
    await w.fails(pushOf("data"), 1, /would undo them.*--force/, asWriter);
    assert.doesNotMatch([...w.contents("writer-cache")].join(), new RegExp(`a/one|${sha256("1")}`));
    await w.sh(`conta pack checkout vault data; conta ${pushOf("data")}`, asWriter);
    assert.deepEqual(Object.keys(await head(w)), ["a/one", "a/two", "b/three", "x", "y"]);
    await w.sh(`rm data/.conta-checkout.json data/x; conta ${pushOf("data")} --force`, asWriter);
    assert.ok(!("x" in await head(w)));
  },
);

/** Rewrites a checkout's record as the first release wrote it. */
function toFormat1(w, dest) {
  const { vault, files, trees } = JSON.parse(w.text(`${dest}/.conta-checkout.json`));
  const stamped = files.map((
    [path, blobs],
  ) => [path, blobs.map(([, size, hash]) => `${size}:${hash}`)]);
  w.write(
    `${dest}/.conta-checkout.json`,
    JSON.stringify({ format: 1, vault, files: stamped, trees }),
  );
}

for (const format of [1, 2]) {
  e2e(
    `with a record of format ${format}, an update keeps modes, and an edit with the same short hash`,
    async (w) => {
      assert.equal(...TWINS.map((text) => sha256(text).slice(0, 12)));
      const files = (text) => [["private", text], ["tool", text], ["frozen", text]];
      await shared(w, [...files("old"), ["twin", TWINS[0]], ["gone", "x"]]);
      if (format === 1) { for (const dest of ["first", "second"]) toFormat1(w, dest); }
      await w.sh("cd first; chmod 600 private; chmod 755 tool; chmod 444 frozen");
      w.write("first/twin", TWINS[1]);
      await push(w, [...files("new"), ["twin", "other"]]);
      await w.fails("pack checkout vault first", 1, /1 file could not be written[^]*twin/);
      assert.deepEqual(checkedOut(w, "first"), new Map([...files("new"), ["twin", TWINS[1]]]));
      assert.deepEqual(files().map(([name]) => w.stat(`first/${name}`).mode & 0o777), [
        0o600,
        0o755,
        0o444,
      ]);
      await w.sh(`echo -n added > second/added; conta ${pushOf("second")}`);
      assert.deepEqual(
        await head(w),
        Object.fromEntries([...files("new"), ["twin", "other"], ["added", "added"]]),
      );
    },
  );
}

e2e("a change that keeps the short hash is pushed, and reaches a checkout", async (w) => {
  await shared(w, [["twin", TWINS[0]]]);
  w.remove("writer-cache");
  await push(w, [["twin", TWINS[1]]]);
  await w.ok("pack checkout vault first");
  assert.equal(w.text("first/twin"), TWINS[1]);
});

e2e("an old record of a subfolder's checkout is brought up to date before a push", async (w) => {
  await shared(w);
  await w.ok("pack checkout vault part a");
  toFormat1(w, "part");
  w.write("part/one", "edited");
  await w.fails(pushOf("part"), 1, /Run "conta pack checkout" for it again/);
  await w.sh(`conta pack checkout vault part a; conta ${pushOf("part")}`);
  assert.deepEqual(await head(w), { ...Object.fromEntries(FILES), "a/one": "edited" });
});

e2e("an unreadable folder in a vault stops a push before it writes", async (w) => {
  await shared(w);
  await w.sh(
    "mkdir -m 700 vault/bare/locked; echo new > data/new; chown -R 1234 vault key cache; chown 0 vault/bare/locked",
  );
  const before = w.contents("vault");
  // The capability that lets the user read the project would let it read this folder too.
  const denied = [
    "strace",
    "-f",
    "-o",
    "/dev/null",
    "-P",
    "vault/bare/locked",
    "-e",
    "trace=openat",
    "-e",
    "inject=openat:error=EACCES",
  ];
  await w.fails(pushOf("data"), 1, /cannot read "vault\/bare\/locked": permission denied/i, {
    under: [...denied, ...asUser(1234)],
  });
  assert.deepEqual(w.contents("vault"), before);
}, ["root", "setpriv", "strace"]);

e2e("a writer makes a wrong, broken or missing manifest again from the files", async (w) => {
  await shared(w);
  const last = await push(w, [["f", "last"]]);
  const good = w.text("vault/manifest.json");
  for (
    const [manifest, command] of [
      [JSON.stringify({ ...JSON.parse(good), objects: [] }), pushOf("data")],
      ["{", pushOf("data")],
      [undefined, `pack compact ${WRITER} vault`],
    ]
  ) {
    if (manifest) w.write("vault/manifest.json", manifest);
    else w.remove("vault/manifest.json");
    await w.fails("pack ls vault", 1, /manifest.json/);
    await w.ok(command);
    await w.ok("pack verify vault");
    const { head, commits } = JSON.parse(w.text("vault/manifest.json"));
    assert.deepEqual([head, commits], [last, JSON.parse(good).commits]);
  }
});

e2e("pack cat keeps binary data from a terminal, and writes -o", async (w) => {
  await shared(w, [["binary", "a\0b"]]);
  const { out } = await w.sh(
    "script -qec 'conta pack cat vault binary' /dev/null || echo status $?",
  );
  assert.match(out, /binary data would garble[^]*status 2/);
  await w.ok("pack cat vault binary -o out/file");
  assert.deepEqual([w.text("out/file"), (await w.ok("pack cat vault binary -o -")).out], [
    "a\0b",
    "a\0b",
  ]);
}, ["script"]);
