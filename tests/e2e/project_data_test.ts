// Whatever a data folder holds, a project publishes nothing by accident and pins nothing wrong.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { e2e, settle, until } from "../support/world.ts";

const GIT = ["git"];
const FILES = { "data/a": "a", "data/sub/b": "b" };

/** Writes "1" through a mapping of each file. The result writes "2" through the same mappings. */
async function mapped(w, ...paths) {
  const script = `import mmap, os, sys, time
maps = [mmap.mmap(os.open(path, os.O_RDWR), 0) for path in sys.argv[1:]]
for each in maps: each[0:1] = b"1"
open("mapped", "w")
while not os.path.exists("again"): time.sleep(0.02)
for each in maps: each[0:1] = b"2"`;
  const { done } = w.spawn(["python3", "-c", script, ...paths]);
  await until(() => w.exists("mapped"));
  await settle();
  return () => (w.write("again", ""), done);
}

e2e("status sees a write through mmap", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(`mkdir ../tool; echo -n 1 > ../tool/x
    echo "$(conta object put ../store ../tool)  tool" >> conta.sha256; conta sync`);
  const writeAgain = await mapped(w, "one/data/a", "one/tool/x");
  await one.sh("conta add; conta push; conta status");
  await writeAgain();
  assert.deepEqual(await one.status(), { modified: ["data/a", "tool"] });
}, ["git", "python3", "linux"]);

e2e("an edit that moves no timestamp is not replaced or removed", async (w) => {
  // On tmpfs, nothing makes a second write through a mapping show.
  await w.mount("one", "size=8m");
  const one = await Clone.start(w, { ...FILES, "data/c": "c", "data/d": "d" });
  await one.sh(`git branch before; mkdir ../tool plain; echo -n 1 > ../tool/x
    echo "$(conta object put ../store ../tool)  tool" >> conta.sha256; conta sync
    for name in a c d new; do echo -n 1 > data/$name; done`);
  await one.commit(`echo '${sha256("1")}  p' > plain/conta.sha256; conta add; conta -C plain sync`);
  const paths = ["data/a", "data/c", "data/d", "data/new", "tool/x", "plain/p"];
  const writeAgain = await mapped(w, ...paths.map((path) => `one/${path}`));
  await one.sh("conta push; conta status; conta -C plain sync");
  await writeAgain();
  assert.deepEqual(await one.status(), {});

  await one.fails("rm data/c", 1, /would lose an edit/);
  assert.deepEqual(await one.status(), { modified: ["data/c"] });
  assert.equal((await one.ok("add --dry-run data/d")).out, "update  data/d\n");
  await one.sh(`echo '${sha256("a")}  p' > plain/conta.sha256`);
  await one.fails("-C plain sync", 1, /could not be had again/);
  await one.sh("if git checkout -qf before; then exit 1; fi");
  assert.deepEqual(paths.slice(0, 5).map(one.text), Array(5).fill("2"));
}, ["git", "python3", "root"]);

e2e(
  "a location that is no folder's is refused, and a store in the repository is not staged",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const refusal = /would be a new folder here/;
    for (
      const text of ["me@nas:/srv/x", "s3:/bucket", "remote:bucket", "host.example.org/x", "~/x"]
    ) {
      await one.fails(["store", "add", text], 2, refusal);
    }
    for (const command of ["push --to nas:x", "object put nas:x data/a", "upload ../store nas:x"]) {
      await one.fails(command, 2, refusal);
    }
    await w.fails("push", 2, refusal, { cwd: "one", env: { CONTA_OBJECTS: "nas:x" } });
    assert.doesNotMatch((await one.fails("store add me:hush@nas/x", 2, refusal)).err, /hush/);
    one.write({ "conta.toml": '[[store]]\nurl = "~/x"\n' });
    await one.fails("push", 2, refusal);

    one.write({ "conta.toml": "" });
    assert.match((await one.ok("store add ./nas:x")).err, /lies in this repository/);
    await one.sh("conta push; conta push --to stick; git add -A");
    assert.equal((await one.sh("git status --porcelain")).out, "M  conta.toml\n");
    assert.ok(w.stored("one/nas:x").includes(sha256("a")));
  },
  GIT,
);

const staged = async (clone) => (await clone.sh("git add -A; git diff --cached --name-only")).out;

e2e(
  "a .contaignore in a data folder reaches teammates, and no commit silently takes it away",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const two = await Clone.of(w, "two");
    one.write({ "data/sub/.contaignore": "*.private\n", "data/sub/x.private": "x" });
    assert.match((await one.ok("status")).err, /git does not have "data\/sub\/\.contaignore"/);
    await one.sh("conta add; git commit -qm rules; git push -q");
    two.write({ "data/sub/y.private": "y" });
    await two.sh("git pull -q; conta add");
    assert.deepEqual(await two.pinned(), Object.keys(FILES));

    await two.sh("git checkout -q HEAD~");
    await two.fails("add data", 1, /lost the line \*\.private: "data\/sub\/y\.private"/);
    await two.sh("git checkout -q main; echo > data/sub/.contaignore; touch data/sub/y.private");
    assert.match((await two.ok("add")).err, /pinned "data\/sub\/y\.private"/);
  },
  GIT,
);

e2e(
  "rm --keep never lets git see a folder, which may hold private files in any clone",
  async (w) => {
    const files = { ...FILES, "open/a": "a", "ruled/a": "a", "fresh/a": "a" };
    const one = await Clone.start(w, files);
    await one.sh(`mkdir ../tool; echo 1 > ../tool/x
    echo "$(conta object put ../store ../tool)  tool" >> conta.sha256; conta sync`);
    await one.commit("echo .env > data/.contaignore; echo .env > ruled/.contaignore");
    one.write({ "data/.env": "KEY=1", "fresh/notes": "mine", "tool/.env": "KEY=1" });
    const { err } = await one.ok("rm --keep data open ruled fresh tool");
    assert.equal(err.match(/git goes on ignoring/g).length, 5);
    assert.equal(await staged(one), "conta.sha256\nconta.toml\n");
  },
  GIT,
);

e2e("add stops at files that git's rules single out, and shows what it pins", async (w) => {
  const one = await Clone.start(w, FILES);
  w.write(".home/.config/git/ignore", ".DS_Store\n");
  one.write({
    ".gitignore":
      `\ufeff# ours\r\nkaggle.json\r\n*.env\r\n*.pt\r\ndata\r\ndata/**\r\n/models/*\r\n/data/\r\n`,
    ".git/info/exclude": "scratch/\n",
    "models/.gitignore": "*\n",
    "data/own/.gitignore": "*\n",
  });
  const singled = [
    "kaggle.json",
    "prod.env",
    "sub/.DS_Store",
    "scratch/x",
    "own/x",
    "m.pt",
    "n.pt",
  ];
  one.write(Object.fromEntries([...singled, "new"].map((name) => [`data/${name}`, name])));
  one.write({ "models/w": "w", "lone.pt": "lone" });
  const before = one.text("conta.sha256");
  for (const command of ["add", "add data", "add --dry-run", "add data/kaggle.json data/new"]) {
    await one.fails(command, 1, /\.gitignore:2: kaggle\.json +ignores "data\/kaggle\.json"/);
  }
  const { err } = await one.fails("add data", 1, /\*\.pt +ignores "data\/m\.pt" and 1 more/);
  assert.equal(err.match(/ ignores /g).length, 6);

  one.write({ ".contaignore": "kaggle.json\n*.env\n.DS_Store\nown/\n!*.pt\n" });
  await one.fails("add data", 1, /info\/exclude:1: scratch\//);
  const plan = "pin     data/m.pt\npin     data/n.pt\npin     data/new\npin     data/scratch/x\n";
  assert.equal((await one.ok("add --dry-run --allow-ignored")).out, plan);
  assert.equal(one.text("conta.sha256"), before);
  assert.equal(
    (await one.sh("rm -r data/scratch; conta add data models")).err,
    "conta: pinned 4 files:\n  data/m.pt\n  data/n.pt\n  data/new\n  models/w\n",
  );
  await one.sh("echo > .contaignore; conta add lone.pt; echo 2 > data/m.pt; conta add data/m.pt");
}, GIT);

for (const hooks of ["conta hooks install", ":"]) {
  e2e(
    `a pulled folder, pattern or pin publishes nothing that was here before (${hooks})`,
    async (w) => {
      const one = await Clone.start(w, FILES);
      const two = await Clone.of(w, "two", `${hooks}; conta sync`);
      two.write({ "config/mine": "mine", "src/my.key2": "key", "notes": "notes" });
      one.write({ "config/x": "x", "a.key2": "a", "notes": "theirs", "more/m": "m" });
      await one.commit("conta add config more notes '*.key2'");
      await one.sh("git push -q");
      await two.sh("git pull -q; conta sync || true; echo -n n > more/n");
      // A hook has seen the pin arrive on top of the file, which makes that a conflict.
      const first = hooks.includes("install") ? /so have their pins/ : /may have been here before/;
      assert.match((await two.fails("add", 1, first)).err, /\n {2}notes\n/);
      w.remove("two/notes");
      const { err } = await two.fails("add", 1, /may have been here before/);
      assert.match(err, /\n {2}config\/mine\n {2}src\/my\.key2\nNothing/);
      await two.sh(
        "rm src/my.key2; conta sync; conta add config; echo -n y > config/y; conta add",
      );
      assert.deepEqual((await two.status()).unpushed, ["config/mine", "config/y", "more/n"]);
    },
    GIT,
  );
}

e2e(
  "a bare add needs no names in a new clone, nor for a folder that the user has written in",
  async (w) => {
    await Clone.start(w, { ...FILES, "model": "1" });
    const job = await Clone.of(w, "job", "mkdir data; echo n > data/n; echo 2 > model; conta add");
    await job.sh(`sed -i 's/"data"/&, "own"/' conta.toml; mkdir own; echo o > own/o; conta add`);
    assert.deepEqual((await job.status()).unpushed, ["data/n", "model", "own/o"]);

    const used = new Clone(w, "used");
    used.write({ "data/mine": "mine" });
    await used.sh("git init -qb main; git pull -q ../origin.git main");
    await used.fails("add", 1, /may have been here before/);
  },
  GIT,
);

e2e(
  "another project or repository below a project keeps its files, and has no outer store",
  async (w) => {
    const one = await Clone.start(w, FILES);
    one.write({
      "data/repo/x": "x",
      "data/inner/conta.toml": "",
      "data/inner/y": "y",
      "data/z": "z",
    });
    await one.sh("git init -q data/repo; git init -q --bare data/bare.git");
    assert.deepEqual(await one.status(), { new: ["data/z"] });
    assert.equal((await one.ok("add")).err.match(/repository of its own/g).length, 3);
    assert.deepEqual(await one.pinned(), [...Object.keys(FILES), "data/z"]);
    for (
      const target of [
        "data/repo",
        "data/repo/x",
        "data/inner/y",
        "http://127.0.0.1:1/u -o data/repo/u",
      ]
    ) {
      await one.fails(`add ${target}`, 1, /project or git repository of its own/);
    }
    await one.fails("-C data/repo push", 1, /there is no conta\.toml/);
    await one.ok("-C data/repo add x");
    await one.fails("-C data/repo push", 1, /has no store/);
  },
  GIT,
);

e2e("unpinning all of a folder needs its name", async (w) => {
  const one = await Clone.start(w, { ...FILES, "data/raw/x": "x", "data/raw/y": "y", "lone": "l" });
  const refusal = (folder) =>
    new RegExp(`is gone, as when a disk is not mounted:\n  ${folder}\nNothing`);
  const before = one.text("conta.sha256");
  await one.sh("mv data ../disk; mkdir data; echo stray > data/stray");
  for (const command of ["add", "add .", "add data/**"]) {
    await one.fails(command, 1, refusal("data"));
  }
  await one.sh("rm -r data; mv ../disk data; mv data/raw ../disk; mkdir data/raw");
  await one.fails("add data", 1, refusal("data/raw"));
  await one.sh("git clean -qxdf");
  await one.fails("add", 1, refusal("data\n  lone"));
  assert.equal(one.text("conta.sha256"), before);

  await one.sh("conta sync; mv data/raw/* data/sub; conta add; rm -r data; conta add data");
  assert.deepEqual(await one.pinned(), ["lone"]);
}, GIT);

e2e(
  "a disk with one file on it, or one folder pin, is not unpinned while it is away",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await w.mount("one/data/disk", "size=1m");
    await one.sh("echo big > data/disk/big; conta add; umount data/disk");
    await one.fails("add", 1, /not mounted:\n {2}data\/disk\n/);
    await one.sh(`conta add data/disk; mkdir ../tool; echo 1 > ../tool/x
    echo "$(conta object put ../store ../tool)  tool" >> conta.sha256; conta sync; rm tool/x`);
    await one.fails("add", 1, /not mounted:\n {2}tool\n/);
  },
  ["git", "root"],
);

e2e("among source code, conta takes only what it was given or a pattern matches", async (w) => {
  const one = await Clone.start(w, FILES);
  one.write({
    "models/net.py": "net",
    ".gitignore": "/data/\n.venv/\n*.pt\n",
    "docs/README.md": "read",
  });
  await one.sh("git add -A; git commit -qm code");
  one.write({
    "models/a.pt": "large",
    "models/deep/b.pt": "b",
    ".venv/c.pt": "c",
    "docs/scan": "scan",
  });
  await one.fails(
    "add models",
    1,
    /git tracks "models\/net\.py"[^]*conta add 'models\/\*\*\/\*\.pt'/,
  );
  await one.fails("add *.onnx", 1, /matches no file/);
  await one.fails("add *", 1, /would hide conta\.toml/);
  assert.match(
    (await one.ok("add *.pt docs")).err,
    /only if it starts with that folder:\n {2}\.venv\//,
  );
  one.write({ "models/head.py": "head", "models/d.pt": "d", "top.pt": "top" });
  assert.deepEqual((await one.status()).new, ["models/d.pt", "top.pt"]);
  assert.match((await one.ok("add models")).err, /left to git:\n {2}models\/head\.py\n/);
  await one.ok("add");
  assert.equal(await staged(one), ".gitignore\nconta.sha256\nconta.toml\nmodels/head.py\n");
  assert.equal(one.text(".gitignore"), "/data/\n.venv/\n*.pt\n/docs/\n");

  // Two new patterns merge, and each holds for the other side.
  await one.sh("git commit -qm patterns; git push -q");
  const two = await Clone.of(w, "two");
  await two.commit("echo o > models/o.onnx; cd models; conta add '*.onnx'; cd ..");
  await one.commit("echo h > h.h5; conta add './*.h5'");
  await one.sh("git push -q");
  await two.sh(
    "git pull -q --no-rebase; echo i > i.h5; echo j > models/j.h5; conta add; conta rm '*.pt'",
  );
  assert.match(two.text("conta.toml"), /^patterns = \["models\/\*\*\/\*\.onnx", "\/\*\.h5"\]/);
  assert.deepEqual(await two.pinned(), [
    ...Object.keys(FILES),
    "docs/scan",
    "h.h5",
    "i.h5",
    "models/o.onnx",
  ]);
}, GIT);

e2e(
  "in one of the project's folders, a new file beside tracked code is not taken for data",
  async (w) => {
    const one = await Clone.start(w, FILES);
    one.write({
      "data/prepare.py": "code",
      "data/head.py": "head",
      "data/sub/c": "c",
      "data/d.csv": "d",
    });
    await one.sh("git add -f data/prepare.py");
    await one.fails(
      "add",
      1,
      /data or source code:\n {2}data\/d\.csv\n {2}data\/head\.py\nNothing/,
    );
    await one.sh("git add -f data/head.py; conta add 'data/*.csv'; conta add");
    one.write({ "data/images/1": "1" });
    await one.fails("add data", 1, /conta add data\/images\/1\n/);
    assert.equal((await one.ok("add --dry-run data/images")).out, "pin     data/images/1\n");
    assert.deepEqual(await one.pinned(), ["data/a", "data/d.csv", "data/sub/b", "data/sub/c"]);
  },
  GIT,
);

e2e("add pins no name that the list refuses, and get takes no path for another", async (w) => {
  const one = await Clone.start(w, FILES);
  for (const name of ["data/..\\y", "data/x\\.git\\y", "data/.CONTA/x"]) {
    one.write({ [name]: "y" });
    await one.fails("add", 1, /cannot be pinned/);
    w.remove(`one/${name}`);
  }
  one.write({ "odd\\name/x": "x", "tests/data/a": "another" });
  await one.fails(["add", "odd\\name"], 1, /has a backslash/);
  assert.deepEqual(await one.status(), {});
  for (const command of ["get", "path"]) {
    await one.fails(
      `-C tests ${command} data/a`,
      2,
      /here is "tests\/data\/a", which is not a pin/,
    );
  }
  assert.equal((await one.sh("cd tests; conta get ../data/a; conta get data/sub/b")).out, "ab");
}, GIT);

e2e("an ignore rule that git takes away or undoes still stops add, once", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit(
    "git branch older; echo '*.private' > data/.contaignore; echo kaggle.json >> .gitignore",
  );
  await one.sh("git push -q");
  const two = await Clone.of(w, "two");
  two.write({ ".git/info/exclude": "mine.csv\n" });
  await one.commit("echo '!*.csv' > .contaignore");
  await one.sh("git push -q; git switch -q older; echo '*.swp' > .contaignore");

  // The files are made after the last add, and another .contaignore has an edit of the user's.
  one.write({ "data/x.private": "x", "data/kaggle.json": "k" });
  assert.match(
    (await one.fails("add", 1, /\.gitignore has lost the line kaggle\.json/)).err,
    /x\.private/,
  );
  await one.sh(
    "mv data/kaggle.json ..; conta add --allow-ignored; echo y > data/y.private; conta add",
  );
  await one.sh("mv ../kaggle.json data");
  await one.fails("add data", 1, /lost the line kaggle\.json/);

  two.write({ "data/mine.csv": "mine" });
  await two.sh("git pull -q");
  await two.fails("add", 1, /\.contaignore has gained the line !\*\.csv: "data\/mine\.csv"/);
}, GIT);

e2e(
  "a pull that replaces a teammate's own .contaignore, or uncovers a folder, publishes nothing",
  async (w) => {
    const one = await Clone.start(w, { ...FILES, "more/m": "m" });
    const two = await Clone.of(w, "two");
    two.write({
      "data/.contaignore": "patients.csv\n",
      "data/patients.csv": "p",
      "more/.env": "KEY=1",
    });
    await one.commit("echo '*.tmp' > data/.contaignore; conta rm more; sed -i /more/d .gitignore");
    await one.sh("git push -q");
    two.write({ "more/.contaignore": "list\n", "more/list": "l", "more/new": "n" });
    assert.match(
      (await two.sh("git pull -q")).err,
      /git no longer ignores these[^]*\n {2}more\/new\n/,
    );
    assert.equal(await staged(two), "more/.contaignore\nmore/new\n");
    await two.fails("add data", 1, /git has brought data\/\.contaignore.*"data\/patients\.csv"/);
    const three = await Clone.of(w, "three", "echo n > data/n; conta add");
    assert.deepEqual((await three.status()).unpushed, ["data/n"]);
  },
  GIT,
);

e2e(
  "a .contaignore is staged under a pattern too, unless it is private, and hides no pin in silence",
  async (w) => {
    const one = await Clone.start(w, FILES);
    one.write({
      "deep/run-1/x": "x",
      "deep/run-1/.contaignore": "y\n",
      "run-notes": "not a folder",
    });
    one.write({ "data/.contaignore": "a\n", ".git/info/exclude": "/data/.contaignore\n" });
    assert.equal(
      (await one.ok("add --dry-run run-*/")).out,
      "pin     deep/run-1/x\nstage   deep/run-1/.contaignore\n",
    );
    assert.match((await one.ok("add . run-*/")).err, /they are pinned.*\n {2}data\/a\n/);
    assert.equal(
      await staged(one),
      ".gitignore\nconta.sha256\nconta.toml\ndeep/run-1/.contaignore\nrun-notes\n",
    );
    one.write({ "data/p": "version https://git-lfs.github.com/spec/v1\n" });
    await one.fails("add --dry-run", 1, /Git LFS pointer/);
  },
  GIT,
);

e2e(
  "neither a pattern, lost state nor a line that comes back makes a private file the project's",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.commit("echo t > t.csv; conta add '*.csv'; git branch plain");
    await one.sh("git push -q");
    const two = await Clone.of(w, "two");
    const three = await Clone.of(w, "three", "echo -n mine > notes");
    two.write({ ".git/info/exclude": "/private/\n", "private/p.csv": "p" });
    await one.commit(
      "mkdir private; echo x > private/x; echo theirs > notes; conta add private notes",
    );
    await one.sh("git push -q");
    await two.sh("conta add; git pull -q");
    await two.fails("add", 1, /here before.*\n {2}private\/p\.csv\n/);
    await three.sh("git pull -q; conta hooks install; git switch -qc work");
    await three.fails("add", 1, /here before.*\n {2}notes\n/);

    await one.sh(
      "git switch -q plain; mkdir -p private; echo later > private/later; git switch -q main",
    );
    await one.fails("add", 1, /here before.*\n {2}private\/later\n/);

    const used = new Clone(w, "used");
    used.write({ "data/mine": "mine" });
    await settle();
    await used.sh(
      "git init -qb other; git fetch -q ../origin.git main; git checkout -q FETCH_HEAD",
    );
    await used.fails("add", 1, /here before/);
  },
  GIT,
);

e2e(
  "a pull or a partial sync onto an absent disk does not make its files count as deleted",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const two = await Clone.of(w, "two");
    await one.commit("echo -n c > data/c");
    await one.sh("git push -q");
    assert.match(
      (await two.sh("mv data ../disk; mkdir data; git pull -q")).err,
      /data\/c: was not written/,
    );
    await two.fails("add", 1, /not mounted/);
    await two.sh("conta sync --only data/c; conta add");
    assert.deepEqual([two.files(), await two.pinned()], [{ c: "c" }, await one.pinned()]);
  },
  GIT,
);

e2e(
  "sync writes no pin into a repository below the project, and import pins none there",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.sh(
      `git init -q --bare data/x.git; echo '${sha256("a")}  data/x.git/hooks/update' >> conta.sha256
    echo 'data/x.git/y ${sha256("a")}' > ../registry`,
    );
    await one.fails("sync", 1, /lies in a project or git repository of its own/);
    assert.equal(w.exists("one/data/x.git/hooks/update"), false);
    await one.fails(
      "import pooch ../registry --base-url http://127.0.0.1:1",
      1,
      /repository of its own/,
    );
  },
  GIT,
);

e2e("a store that git already tracks is left to git", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh("conta object put site data/a; git add -A; conta push --to site");
  assert.match(await staged(one), /^site\/conta-store\/bundles\//m);
}, GIT);

e2e(
  "a switch that takes away a folder and its rules leaves its private files hidden",
  async (w) => {
    const one = await Clone.start(w, FILES);
    one.write({ "more/x": "x", "more/private": "p", "more/.contaignore": "private\n" });
    await one.commit("git branch older; conta add more");
    await one.sh("git switch -q older");
    assert.deepEqual([await staged(one), one.files("more")], ["", { private: "p" }]);
  },
  GIT,
);

e2e(
  "a pulled pattern, a mask or a line that returns cancels no rule and claims no private file",
  async (w) => {
    const one = await Clone.start(w, { ...FILES, "config/x": "x" });
    await one.commit("printf 'kaggle.json\\nsecret.yml\\n' >> .gitignore");
    await one.sh("git push -q");
    const two = await Clone.of(w, "two");
    const pulled = async (script) => {
      await one.sh(`${script}; git add -A; git commit -qm change; git push -q`);
      await two.sh("git pull -q");
    };
    await pulled(`sed -i '1i patterns = ["kaggle.json", "secret.ym[l]"]' conta.toml`);
    two.write({ "data/kaggle.json": "k", "data/secret.yml": "s" });
    assert.equal((await two.fails("add", 1, /told to ignore/)).err.match(/ ignores /g).length, 2);

    await two.sh("rm data/kaggle.json data/secret.yml; mkdir own; echo mine > own/mine");
    await pulled(`sed -i 's/"data"/&, "own"/' conta.toml; mkdir own; touch own/conta.toml`);
    await pulled("git rm -q own/conta.toml; conta rm config");
    two.write({ "config/later": "later" });
    await pulled(`sed -i 's/"data"/&, "config"/' conta.toml`);
    await two.fails(
      "add",
      1,
      /here before.*\n {2}own\/mine\n {2}config\/later\n|config\/later\n {2}own\/mine\n/,
    );
  },
  GIT,
);

e2e(
  "--allow-ignored for one folder lifts no rule for another, even if a hook is the first to look",
  async (w) => {
    const one = await Clone.start(w, { ...FILES, "models/m": "m" });
    await one.commit("git branch older; echo '*.priv' > .contaignore");
    one.write({ "data/x.priv": "x", "models/y.priv": "y" });
    await one.sh("rm .git/conta/rules.json; git switch -q older; conta add --allow-ignored data");
    await one.fails("add", 1, /lost the line \*\.priv: "models\/y\.priv"/);
  },
  GIT,
);

e2e(
  "private files stay hidden when a pattern goes, or add notices first, or else are named",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.commit(
      "printf 'secret.pt\\nscratch/\\n*.key2\\n' > .contaignore; echo '!*.key2' >> .gitignore",
    );
    const files = [
      "a.pt",
      "secret.pt",
      "more/m",
      "more/scratch/1",
      "more/scratch/2",
      "more/k.key2",
    ];
    one.write(Object.fromEntries(files.map((name) => [name, name])));
    await one.commit("conta add '*.pt' more");
    const { err } = await one.sh("git reset -q --hard HEAD~; conta add");
    assert.match(
      err,
      /stay private:\n {2}more\/scratch\/1\n {2}more\/scratch\/2\n {2}secret\.pt\n/,
    );
    assert.match(err, /would stage them:\n {2}more\/k\.key2\n/);
    assert.match(one.text(".git/info/exclude"), /\n\/more\/scratch\n\/secret\.pt\n$/);
  },
  GIT,
);

e2e("a partial sync elsewhere leaves an absent disk's files known as out of date", async (w) => {
  const one = await Clone.start(w, { ...FILES, "other/o": "o" });
  const two = await Clone.of(w, "two");
  await one.commit("echo -n A > data/a; rm data/sub/b");
  await one.sh("git push -q");
  await two.sh(
    "mv data ../disk; git pull -q; rm other/o; conta sync --only other; mv ../disk data",
  );
  assert.match((await two.ok("add")).err, /left out 2 files from an earlier version/);
}, GIT);

e2e("a hook removes nothing from a repository below the project", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two", "conta hooks install; conta sync; git init -q data/sub");
  await one.commit("echo -n B > data/sub/b");
  await one.sh("git push -q");
  await two.sh("git pull -q");
  assert.match((await two.ok("sync --dry-run")).out, /^skip {4}data\/sub\/b /);
  await one.sh("conta rm data/sub; git commit -qam rm; git push -q");
  await two.sh("git pull -q");
  assert.deepEqual([two.text("data/sub/b"), await two.status()], ["b", {}]);
}, GIT);

e2e("private files stay hidden when a folder's line goes in a later commit", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two", "conta hooks install; conta sync; echo KEY=1 > data/.env");
  for (const script of ["conta rm data", "sed -i /data/d .gitignore"]) {
    await one.sh(`${script}; git commit -qam change; git push -q`);
    await two.sh("git pull -q");
  }
  assert.equal(await staged(two), "");
}, GIT);
