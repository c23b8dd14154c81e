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
  await one.sh(`echo '${sha256("a")}  p' > plain/conta.sha256`);
  await one.fails("-C plain sync", 1, /could not be had again/);
  await one.sh("git checkout -qf before");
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
    assert.ok(w.exists(`one/nas:x/o/${sha256("a")}`));
  },
  GIT,
);
