// A commit is a stranger's text: it chooses neither what is written, nor where content and tokens go.
import assert from "node:assert/strict";
import { Clone } from "../support/projects.ts";
import { e2e } from "../support/world.ts";

const GIT = ["git"];
const FILES = { "data/a": "a", "data/sub/b": "b" };

e2e("conta's own files are refused as links, as folders and past their size", async (w) => {
  const one = await Clone.start(w, FILES);
  const hook = one.text(".git/hooks/post-commit");
  one.write({ "new.bin": "new", "data/c": "c", "notes.txt": "# mine\n" });
  const names = [".gitignore", "conta.sha256", "conta.toml", "data/.contaignore"];
  for (const name of names) {
    const targets = [w.path("one/.git/hooks/post-commit"), w.path("one/notes.txt"), "/dev/zero"];
    for (const target of targets) {
      await one.sh(`ln -sf ${target} ${name}`);
      await one.fails("add new.bin data", 1, /is a link, and conta's own files must be regular/);
    }
    await one.sh(`rm ${name}; mkfifo ${name}`);
    await one.fails("add new.bin data", 1, /is not a regular file/);
    await one.sh(`rm ${name}; truncate -s 257M ${name}`);
    await one.fails("add new.bin data", 1, /is over its limit of \d+\.0 MiB/);
    await one.sh(`rm ${name}; git checkout -q .`);
  }
  assert.deepEqual([one.text(".git/hooks/post-commit"), one.text("notes.txt")], [hook, "# mine\n"]);

  await w.sh("mkdir plain; ln -s /dev/zero plain/conta.sha256");
  await w.fails("-C plain sync", 1, /is not a regular file/);
}, GIT);

e2e("a commit cannot lead a hook or git out of the project's folder", async (w) => {
  const other = await Clone.start(w, FILES);
  const p = new Clone(w, "p");
  p.write({ "sub/data/x": "x" });
  await p.sh(`git init -qb main; cd sub; conta add data; conta hooks install; cd ..
    git add -A; git commit -qm first; git switch -qc link
    rm -r ../one/data ../one/.conta -f; git rm -qr sub; rm -rf sub; ln -s ../one sub; git add sub`);
  assert.match((await p.sh("git commit -qm link")).err, /reached through a link/);
  assert.deepEqual(other.files(), {});

  await p.sh(`git switch -q main; cd sub; mkdir objects refs; echo 'ref: refs/heads/x' > HEAD
    printf '[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = touch ../../ran\n' > config
    cp ../.git/index .; echo y > data/y`);
  await p.fails("-C sub add", 1, /bare repository/);
  assert.equal(w.exists("ran"), false);
}, GIT);

e2e("a folder pin may hold nothing that git or conta would obey", async (w) => {
  const one = await Clone.start(w, FILES);
  const list = one.text("conta.sha256");
  for (const name of [".git/config", "deep/.GIT", "git~1/x", ".CONTA/state.json"]) {
    w.remove("tool");
    w.write(`tool/${name}`, "[core]");
    const ref = (await w.ok("object put --allow-secrets store tool")).out.trim();
    one.write({ "conta.sha256": `${list}${ref}  tool\n` });
    w.write("plain/conta.sha256", `${ref}  tool\n`);
    const refusal = /the pinned folder holds .* part/;
    await one.fails("sync --force", 1, refusal);
    await one.fails("get tool -o tool", 1, refusal);
    await w.fails("-C plain sync", 1, refusal, { env: { CONTA_OBJECTS: w.path("store") } });
    assert.deepEqual([w.exists("one/tool"), w.exists("plain/tool")], [false, false]);
    // Asked for by its hash, it is the user's own choice.
    await w.sh(`conta get ${ref} -o copy; diff -r tool copy; rm -r copy`);
  }
}, GIT);
