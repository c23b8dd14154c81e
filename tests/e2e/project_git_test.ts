// A project with real git: hooks, merges and imports.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { noise, sha256 } from "../support/blobs.ts";
import { blocks, copyTestdata } from "../support/docs.ts";
import { Clone, GIT_ENV } from "../support/projects.ts";
import { bucket, READER } from "../support/servers.ts";
import { e2e } from "../support/world.ts";

const GIT = ["git"];
const FILES = { "data/a": "a", "data/sub/b": "b" };

e2e("the README's example keeps files in a bucket, for a teammate who may only read", async (w) => {
  const { location } = await bucket(w);
  const [mine, theirs] = blocks("README.md", "sh", "Keep")[0].replace(
    "s3://team-data/conta",
    location,
  ).split("\n\n");
  await w.sh("git init -qb main --bare origin.git; git clone -q origin.git one");
  const one = new Clone(w, "one");
  copyTestdata(w, "one/data");
  w.write("one/models/large", noise(9_000_000, "model"));
  await one.sh(mine);
  const env = { ...GIT_ENV, ...READER, CONTA_CACHE: w.path("two.cache"), REPOSITORY: "origin.git" };
  await w.sh(theirs, { env });
  await w.sh("diff -r one/data project/data; diff -r one/models project/models");
}, ["git", "weed", "curl"]);

e2e("a store's own endpoint needs no variable", async (w) => {
  const { location, endpoint } = await bucket(w);
  w.env.AWS_ENDPOINT_URL = "http://127.0.0.1:1";
  const one = await Clone.start(w, FILES, `${location} --endpoint ${endpoint}`);
  assert.deepEqual((await Clone.of(w, "two")).files(), one.files());
}, ["git", "weed", "curl"]);

e2e("a switch applies the pins that changed, and other edits and deletions stay", async (w) => {
  const one = await Clone.start(w, { ...FILES, "data/c": "c" });
  await one.commit(
    "git switch -qc work; echo -n A > data/a; mkdir data/new; echo -n n > data/new/n",
  );
  await one.sh("echo -n edit > data/c; rm data/sub/b; git switch -q main");
  assert.deepEqual([one.files(), w.exists("one/data/new")], [{ a: "a", c: "edit" }, false]);
  await one.sh("rm .git/conta/state.json; git switch -q work");
  assert.deepEqual([one.files().a, one.files().c, one.files()["new/n"]], ["A", "edit", "n"]);

  const { err } = await one.sh("echo -n mine > data/a; git switch -q main");
  assert.match(err, /conflict: .*\n {2}data\/a\n/);
  // A branch from before the project has no pins.
  await one.sh(
    "conta sync --force; git switch -q --orphan bare; git commit -q --allow-empty -m none",
  );
  assert.equal((await one.sh("git status --porcelain")).out, "");
  await one.sh("git switch -q main");
  assert.deepEqual(one.files(), { a: "a", c: "c", "sub/b": "b" });
}, GIT);

for (const pull of ["--no-rebase", "--rebase"]) {
  e2e(
    `unrelated additions merge with git pull ${pull}, and two changes to one path conflict`,
    async (w) => {
      const one = await Clone.start(w, FILES);
      const two = await Clone.of(w, "two");
      await one.commit("echo -n x > data/x; mkdir p; echo -n p > p/p; conta add p; rm data/a");
      await two.commit(
        "echo -n y > data/y; mkdir q; echo -n q > q/q; conta add q; echo -n B > data/sub/b",
      );
      await one.sh("git push -q");
      await two.sh(`git pull -q ${pull}; git push -q; conta sync --check`);
      await one.sh("git pull -q");
      for (const clone of [one, two]) {
        assert.deepEqual([clone.files(), clone.text("p/p"), clone.text("q/q")], [
          { "sub/b": "B", x: "x", y: "y" },
          "p",
          "q",
        ]);
        assert.deepEqual([await clone.status(), (await clone.sh("git status --porcelain")).out], [
          {},
          "",
        ]);
      }

      await one.commit("echo -n one > data/x; echo -n w > data/w");
      await two.commit("echo -n two > data/x");
      await one.sh("git push -q");
      assert.match(
        (await two.sh(`if git pull -q ${pull}; then exit 1; fi`)).err,
        /both sides changed the pin of:\n {2}data\/x\n/,
      );
      assert.deepEqual((await two.status()).conflicted, ["data/x"]);
      await two.sh(`sed -i '/^[<=>]/d; /${sha256("two")}/d' conta.sha256; git add -A
      git ${pull === "--rebase" ? "rebase" : "merge"} --continue`);
      assert.deepEqual([two.files().x, two.files().w], ["one", "w"]);
    },
    GIT,
  );
}

e2e("a push uploads every version that its commits pin, from any branch, or stops", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("git switch -qc work; echo -n 1 > data/v");
  await one.commit("echo -n 2 > data/v");
  await one.sh(
    "git switch -q main; echo -n uncommitted > data/u; conta add; mv ../store ../away; touch ../store",
  );
  await one.sh(
    'if git push -q origin work; then exit 1; fi; [ -z "$(git ls-remote origin work)" ]',
  );
  await one.sh(
    "rm ../store; mv ../away ../store; git push -q origin work; git push -q origin :work",
  );
  assert.deepEqual(w.stored(), ["a", "b", "1", "2"].map(sha256).sort());
}, GIT);

e2e(
  "existing hooks keep running, under core.hooksPath too, and remove restores them",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.ok("hooks remove");
    assert.deepEqual(w.files("one/.git/hooks").filter((name) => !name.endsWith(".sample")), []);
    w.write(
      "hooks/pre-push",
      `#!/usr/bin/env bash\nset -e\necho "$1" > ../shell.log; cat >> ../shell.log\nexit 0\n`,
      0o755,
    );
    w.write(
      "hooks/post-checkout",
      `#!/usr/bin/env python3\nimport sys\nopen("../python.log", "w").write(sys.argv[3])\n`,
      0o755,
    );
    const before = w.contents("hooks");
    await one.sh(
      `git config core.hooksPath ${w.path("hooks")}; conta hooks install; conta hooks install`,
    );
    await one.commit("git switch -qc work; echo -n new > data/new");
    await one.sh("git push -q origin work; git switch -q main");
    assert.match(
      w.text("shell.log"),
      /^origin\nrefs\/heads\/work \w{40} refs\/heads\/work 0{40}\n$/,
    );
    assert.deepEqual(
      [w.text("python.log"), w.stored().includes(sha256("new")), one.files().new],
      ["1", true, undefined],
    );
    await one.ok("hooks remove");
    assert.deepEqual(w.contents("hooks"), before);
  },
  ["git", "python3"],
);

e2e("a linked worktree, of a project in a subfolder, gets its own files and pushes", async (w) => {
  await w.sh(
    "git init -qb main --bare origin.git; git clone -q origin.git one; mkdir -p 'one/my sub/data'",
  );
  const one = new Clone(w, "one");
  await one.sh(
    `cd 'my sub'; echo -n a > data/a; conta store add ${w.path("store")}; conta hooks install
    conta add data; git add -A; git commit -qm first; git worktree add -qb work ../../linked
    echo -n b > data/b; conta add; git commit -qam b
    cd '../../linked/my sub'; echo -n c > data/c; conta add; git commit -qam c; git merge -q main; git push -q origin work`,
  );
  assert.deepEqual([w.files("linked/my sub/data"), w.files("one/my sub/data")], [["a", "b", "c"], [
    "a",
    "b",
  ]]);
  assert.equal(w.stored().length, 3);
  // With its memory lost, the copy has to ask git what the last commit pinned.
  await one.sh(
    "cd '../linked/my sub'; rm -r $(git rev-parse --git-dir)/conta; git checkout -q --detach main",
  );
  assert.deepEqual(w.files("linked/my sub/data"), ["a", "b"]);
}, GIT);

e2e(
  "import lfs pins from the working tree or LFS's objects, and rewrites no history",
  async (w) => {
    await w.sh("git init -qb main one");
    const one = new Clone(w, "one");
    one.write({
      "models/a.bin": "a",
      "models/deep/b.bin": "b",
      "src/c d.bin": "c",
      "src/main.c": "code",
      "src/run.bin": "run",
      "empty.bin": "",
    });
    await one.sh(
      `git lfs install --local; git lfs track '*.bin'; echo '*.c text' >> .gitattributes; chmod +x src/run.bin
    git add -A; git commit -qm lfs; git show HEAD:models/a.bin > models/a.bin; echo -n edit > src/run.bin
    rm .git/lfs/objects/*/*/${
        sha256("b")
      }; mv models/deep/b.bin ../b; conta store add ../store; conta hooks install`,
    );
    await one.fails("import lfs", 1, /not here:\n {2}models\/deep\/b\.bin\n/);
    const { out: head } = await one.sh("mv ../b models/deep/b.bin; git rev-parse HEAD");
    await one.ok("import lfs");
    assert.deepEqual([one.text("models/a.bin"), one.text(".gitattributes")], ["a", "*.c text\n"]);
    assert.equal(one.text(".gitignore"), "/models/\n/src/c d.bin\n/src/run.bin\n");
    assert.deepEqual((await one.status()).modified, ["src/run.bin"]);
    assert.equal(
      (await one.sh("git add -A; git commit -qm conta; conta push; git rev-parse HEAD~")).out,
      head,
    );
    assert.equal(
      (await one.sh("git ls-files")).out,
      ".gitattributes\n.gitignore\nconta.sha256\nconta.toml\nempty.bin\nsrc/main.c\n",
    );

    await w.sh("git clone -q one two");
    const two = new Clone(w, "two");
    await two.sh("conta sync; test -x src/run.bin");
    assert.deepEqual([two.files("models"), two.text("src/run.bin")], [{
      "a.bin": "a",
      "deep/b.bin": "b",
    }, "run"]);
    // Where git has the files again, they are not conta's to remove.
    await one.sh("conta sync --force; git lfs clean < models/deep/b.bin; git checkout -q HEAD~");
    assert.equal(one.text("models/a.bin"), "a");
  },
  ["git", "git-lfs"],
);

e2e("import pooch pins a registry by URL, and checks the other hashes by download", async (w) => {
  const host = w.host();
  host.files.set("/v1/data/a b.csv", "a").set("/v1/data/old.csv", "old").set("/elsewhere", "c");
  const p = new Clone(w, "p");
  const registry = (md5) =>
    `\ufeff# files\r\n"data/a b.csv" ${
      sha256("a").toUpperCase()
    }\r\n\r\ndata/old.csv md5:${md5}\r\n` +
    `data/c sha256:${sha256("c")} ${host.url}/elsewhere\r\n`;
  const command = `import pooch registry.txt --base-url ${host.url}/v1/`;
  p.write({ "registry.txt": registry("0".repeat(32)) });
  await p.fails("import pooch registry.txt", 2, /registry\.txt:2: .*--base-url/);
  await p.fails(command, 1, /has the md5 .* not the registry's/);
  p.write({ "registry.txt": registry(createHash("md5").update("old").digest("hex")) });
  await p.ok(command);
  assert.deepEqual([...new Set(host.requests.map(({ path }) => path))], ["/v1/data/old.csv"]);
  await p.ok("sync");
  assert.deepEqual([p.files(), p.text(".gitignore")], [
    { "a b.csv": "a", c: "c", "old.csv": "old" },
    "/data/\n",
  ]);
});

e2e("import lfs takes more pointers than git's pipes hold", async (w) => {
  const count = 4000;
  for (let at = 0; at < count; at++) w.write(`many/data/${at}`, "the same in each");
  const many = new Clone(w, "many");
  await many.sh(
    "git init -q; git lfs install --local; git lfs track 'data/**'; git add -A; conta import lfs",
  );
  assert.equal((await many.pinned()).length, count);
  assert.equal((await many.sh("git ls-files data")).out, "");
}, ["git-lfs"]);
