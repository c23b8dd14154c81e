// What earlier releases stored opens whole. The scripts in tests/fixtures made the archives.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { FIXTURE_HOST, serveFixture } from "../support/fixture.ts";
import { Clone } from "../support/projects.ts";
import { asUser, e2e, killedAt, PROJECT } from "../support/world.ts";

async function unpack(w) {
  await w.sh(`tar -xzpf '${PROJECT}/tests/fixtures/release_1.tar.gz'`);
  serveFixture(w);
  return w.text("files/numbers");
}

e2e("a cache of the first release serves its blobs, objects and URLs offline", async (w) => {
  const numbers = await unpack(w);
  w.env.CONTA_OFFLINE = "1";
  await w.sh(
    `conta cache verify; rm -r synced/files; conta -C synced sync; diff -r files synced/files
    conta get $(cat object.txt) -o tree; diff -r files tree; test -x tree/sub/run`,
  );
  assert.equal((await w.ok(`fetch ${FIXTURE_HOST}/files/numbers -o -`)).out, numbers);
  assert.match((await w.ok("search numbers")).out, /cached/);
});

e2e("a store of the first release is read, checked and extended", async (w) => {
  const numbers = await unpack(w);
  const before = w.contents("index");
  await w.sh(
    "rm -r cache; conta -C index check --remote; conta -C index scan main ../store; conta path $(cat object.txt)",
  );
  assert.deepEqual(w.contents("index"), before);
  assert.equal((await w.ok(`get ${sha256(numbers)}`, { env: { CONTA_OBJECTS: "" } })).out, numbers);
  await w.sh(
    "cd index; echo new > new; conta ingest --pins conta.sha256 main ../store new; conta site ../site; conta sync --check",
  );
});

e2e(
  "a vault and checkout of the first release go on, and its signers are remembered",
  async (w) => {
    await unpack(w);
    const pack = (verb) => `conta pack ${verb} --key-file vault.key`;
    await w.sh(
      `${
        pack("verify")
      } ${FIXTURE_HOST}/vault; echo mine > checkout/sub/run; echo more >> files/numbers
    ${pack("push")} vault files; ${pack("checkout")} ${FIXTURE_HOST}/vault checkout; ${
        pack("push")
      } vault checkout`,
    );
    assert.equal(w.text("checkout/numbers"), w.text("files/numbers"));
    assert.equal((await w.ok("pack cat --key-file vault.key vault sub/run")).out, "mine\n");

    w.remove("cache");
    await unpack(w);
    await w.sh(`rm -r vault; conta pack keygen other.key > /dev/null
    { head -n 1 vault.key; tail -n +2 other.key; } > mixed.key
    CONTA_CACHE=elsewhere conta pack push --key-file mixed.key vault files`);

    await w.fails(
      `pack ls --key-file vault.key ${FIXTURE_HOST}/vault`,
      1,
      /a new signer at this address/,
    );
  },
);

async function unpackProjects(w) {
  await w.sh(`rm -rf ./*; tar -xzpf '${PROJECT}/tests/fixtures/project_1.tar.gz'
    echo $PWD/linked/.git > one/.git/worktrees/linked/gitdir`);
  return ["one", "two", "plain"].map((name) => new Clone(w, name));
}

e2e("clones that kept their state in .conta go on, with their unpushed versions", async (w) => {
  const [one, two, plain] = await unpackProjects(w);
  await one.sh("git push -q origin main side; test ! -e .conta; test ! -e ../linked/.conta");
  assert.deepEqual(await one.status(), { modified: ["data/a"], unpushed: ["data/u"] });
  await one.commit("echo -n n > data/sub/n");
  await one.sh("git push -q");

  // It stays partial.
  await two.sh("git pull -q; test ! -e .conta");
  assert.deepEqual(two.files(), { "sub/b": "b", "sub/n": "n" });
  await two.sh("git checkout -q HEAD~2; conta sync");
  assert.deepEqual(two.files(), { a: "a", "sub/b": "b", v: "1" });

  // With no git, and with the only copy in the working tree.
  w.remove("plain.cache");
  assert.match((await plain.ok("push")).err, /pushed 1 file/);
}, ["git"]);

e2e(
  "an upgraded clone's unpushed versions no longer need the cache, and join the old objects",
  async (w) => {
    const [one] = await unpackProjects(w);
    const objects = w.contents("store/o");
    // The first command is given another cache, as under sudo.
    await one.sh(
      "CONTA_CACHE=../other conta status; conta cache prune --max-size 0; conta status; rm -r ../one.cache; git push -q origin main",
    );
    assert.deepEqual(w.contents("store/o"), objects);
    const three = await Clone.of(w, "three", "git checkout -q HEAD~; conta sync");
    assert.deepEqual(three.files(), { a: "a", "sub/b": "b", v: "1" });
  },
  ["git"],
);

e2e("the move out of .conta loses nothing, wherever it is killed", async (w) => {
  for (let nth = 1;; nth++) {
    const [one] = await unpackProjects(w);
    const { code } = await w.run("status", { ...one.options, under: killedAt("rename", nth) });
    assert.deepEqual(await one.status(), { modified: ["data/a"], unpushed: ["data/u", "data/v"] });
    assert.match((await one.ok("push")).err, /pushed 3 files/);
    assert.equal(w.exists("one/.conta"), false);
    if (code === 0) return assert.ok(nth > 3, "it was not killed");
  }
}, ["git", "strace"]);

e2e(
  "the move out of .conta waits for git, and trusts no folder that a pull had brought",
  async (w) => {
    const [one, two] = await unpackProjects(w);
    w.write("broken/git", "#!/bin/sh\nexit 128\n", 0o755);
    await one.sh(`PATH=${w.path("broken")}:$PATH conta sync --only data/v; test -e .conta`);
    assert.match((await one.ok("push")).err, /pushed 3 files/);
    two.write({ "data/mine": "mine" });
    await two.fails("add", 1, /may have been here before/);
  },
  ["git"],
);

e2e("an earlier release's clone that cannot be written still shows what is unpushed", async (w) => {
  await unpackProjects(w);
  const { out } = await w.ok("status --json", {
    ...new Clone(w, "plain").options,
    under: asUser(1234),
  });
  assert.deepEqual(JSON.parse(out).unpushed, ["p"]);
}, ["root", "setpriv"]);
