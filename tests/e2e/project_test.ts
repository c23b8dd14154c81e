// A project's own commands. project_git_test.ts has what git does with them.
import assert from "node:assert/strict";
import { blob, sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { Interceptor, plainPut } from "../support/servers.ts";
import { e2e, killedAt } from "../support/world.ts";

const GIT = ["git"];
const FILES = { "data/a": "a", "data/sub/b": "b" };

e2e("a week's changes reach a teammate, with renames, deletions and executable bits", async (w) => {
  const one = await Clone.start(w, { ...FILES, "data/gone/c": "c", "lone.bin": "lone" });
  const two = await Clone.of(w, "two", "conta sync");
  await one.sh(
    "echo -n A > data/a; mv data/sub data/new; rm -r data/gone; printf '#!/bin/sh\\necho ran' > data/run; chmod +x data/run",
  );
  assert.deepEqual(await one.status(), {
    modified: ["data/a"],
    new: ["data/new/b", "data/run"],
    missing: ["data/gone/c", "data/sub/b"],
  });
  await one.ok("add");
  assert.deepEqual(await one.status(), { unpushed: ["data/a", "data/run"] });
  assert.equal(one.text(".gitignore"), "/data/\n/lone.bin\n");
  assert.match(one.text("conta.sha256"), /^object:\w{64} {2}data\/run$/m);
  await one.sh("sha256sum -c conta.sha256; git add -A; git commit -qm week; git push -q");
  assert.deepEqual(await one.status("--remote"), {});
  assert.equal((await one.sh("git ls-files")).out, ".gitignore\nconta.sha256\nconta.toml\n");

  await two.sh("git pull -q");
  await two.fails("sync --check", 1, /data\/sub\/b: is no longer pinned/);
  // Adding before the sync must not bring the old files back.
  assert.match((await two.ok("add")).err, /left out 3 files from an earlier version/);
  assert.equal((await two.sh("git status --porcelain conta.sha256 data")).out, "");
  assert.equal(
    (await two.ok("sync --dry-run")).out,
    "write   data/a\nremove  data/gone/c\nwrite   data/new/b\nwrite   data/run\nremove  data/sub/b\n",
  );
  assert.equal(two.text("data/a"), "a");
  assert.equal(
    (await two.sh(
      "cd data; conta sync; conta sync --check; ./run; conta get new/b; cat $(conta path a)",
    )).out,
    "ran\nbA",
  );
  assert.deepEqual([two.files(), w.exists("two/data/gone")], [one.files(), false]);
}, GIT);

e2e("sync keeps edits and other people's files, and says how to go on", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two", "conta sync");
  await one.commit("echo -n A > data/a; rm data/sub/b; echo -n c > data/c");
  await one.sh("git push -q");
  two.write({ "data/a": "my a", "data/sub/b": "my b", "data/mine": "mine" });
  await two.sh("git pull -q");
  await two.fails(
    "sync",
    1,
    /data\/a: was edited, and its pin has changed too: "conta restore --ours PATH"/,
  );
  assert.deepEqual(two.files(), { a: "my a", c: "c", mine: "mine", "sub/b": "my b" });
  w.remove("two/.git/conta");
  await two.fails("sync", 1, /data\/a: differs from its pin.*"conta add" keeps it/);
  await two.ok("sync --force");
  assert.deepEqual(two.files(), { a: "A", c: "c", mine: "mine", "sub/b": "my b" });
}, GIT);

e2e("a file becomes a folder and a file again, in a project and outside one", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two");
  w.write("plain/conta.sha256", one.text("conta.sha256"));
  const plain = { cwd: "plain", env: { CONTA_OBJECTS: w.path("store") } };
  await w.ok("sync", plain);
  await one.commit("rm -r data/*; mkdir data/a; echo -n x > data/a/x; echo -n y > data/sub");
  await one.sh("git push -q");
  await two.sh("git pull -q");
  w.write("plain/conta.sha256", one.text("conta.sha256"));
  await w.ok("sync", plain);
  assert.deepEqual(
    [two.files(), Object.fromEntries(w.contents("plain/data"))],
    Array(2).fill({ "a/x": "x", sub: "y" }),
  );
}, GIT);

e2e("a partial sync unpins nothing, and stays partial", async (w) => {
  const one = await Clone.start(w, { ...FILES, "data/sub/c.csv": "c", "data/[d].csv": "d" });
  const two = await Clone.of(
    w,
    "two",
    "conta hooks install; mkdir data; cd data; conta sync --only sub/b --only '[d].csv'",
  );
  assert.deepEqual(two.files(), { "[d].csv": "d", "sub/b": "b" });
  await two.sh(
    "conta sync --only '*.csv'; conta sync --check --only data/sub; rm data/sub/b; conta add",
  );
  assert.deepEqual(await two.pinned(), ["data/[d].csv", "data/a", "data/sub/c.csv"]);
  await two.fails("sync --only nothing", 1, /matches no pin/);

  await one.commit("echo -n e > data/e.csv; echo -n f > data/f.bin; echo -n A > data/a");
  await one.sh("git push -q");
  await two.sh("git commit -qam drop; git pull -q --no-rebase");
  assert.deepEqual(two.files(), { "[d].csv": "d", "e.csv": "e", "sub/c.csv": "c" });
}, GIT);

e2e("what was added and never pushed survives prune, verify, rm and a switch", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("git switch -qc work; echo -n only > data/new");
  await one.sh("git switch -q main");
  assert.equal(one.files().new, undefined);
  await one.sh("conta cache prune --max-size 0; conta cache verify; rm -r ../one.cache");
  await one.sh("git switch -q work");
  assert.equal(one.text("data/new"), "only");

  // With the outbox damaged or gone, the file itself is put there again before it goes.
  const bundles = `${one.outbox}/conta-store/bundles`;
  for (const harm of [`sed -i s/only/rot!/ ../${bundles}/*`, `rm -r ../${one.outbox}`]) {
    await one.sh(`${harm}; git switch -q main; test ! -e data/new; git switch -q work`);
    assert.equal(one.text("data/new"), "only");
  }
  await one.sh(`rm -r ../${one.outbox}; conta add; rm data/new; conta sync`);
  assert.deepEqual(await one.status(), { unpushed: ["data/new"] });
  await one.sh("conta push; conta rm data/new; conta rm --keep data/a");
  assert.deepEqual([one.files(), await one.pinned()], [{ a: "a", "sub/b": "b" }, ["data/sub/b"]]);
  await one.ok("sync");
  assert.equal(one.text("data/a"), "a");
}, GIT);

e2e("a pin that is in no store names its path and its author's push", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("echo -n 1 > data/x");
  await one.commit("echo -n 2 > data/x");
  await one.sh("git push -q --no-verify");
  const two = await Clone.of(w, "two", ":");
  assert.deepEqual((await two.status("--remote")).unpushed, ["data/x"]);
  await two.fails("sync", 3, /^conta: data\/x: cannot get[^]*may not have pushed/);
  assert.equal(two.text("data/a"), "a");
  // The version that only an earlier commit pins goes too.
  assert.match((await one.ok("push")).err, /pushed 2 files/);
  await two.sh("git checkout -q HEAD~; conta sync");
  assert.equal(two.text("data/x"), "1");
}, GIT);

e2e(
  "a URL pin is fetched from its source, mirrored by push, and serves an offline machine",
  async (w) => {
    const host = w.host();
    host.files.set("/w.bin", "weights");
    const one = await Clone.start(w, FILES);
    await one.fails(["add", `${host.url}/w.bin?key=secret`, "-o", "w"], 2, /--keep-query/);
    await one.fails(
      ["add", `http://me:secret@${host.authority}/w.bin`, "-o", "w"],
      2,
      /has a login/,
    );
    one.write({ mine: "mine" });
    await one.fails(["add", `${host.url}/w.bin`, "-o", "mine"], 1, /holds other content/);
    await one.sh(
      `rm mine; conta add ${host.url}/w.bin -o vendor/w.bin; git add -A; git commit -qm url; git push -q --no-verify`,
    );
    assert.ok(
      one.text("conta.sha256").endsWith(
        `#url ${host.url}/w.bin\n${sha256("weights")}  vendor/w.bin\n`,
      ),
    );

    const two = await Clone.of(w, "two", "conta push --to ../stick");
    assert.equal(w.stored("stick").length, 3);
    host.stop();
    await w.sh("mv store away");
    const three = await Clone.of(w, "three", "CONTA_OBJECTS=../stick conta sync --offline");
    assert.deepEqual([three.text("vendor/w.bin"), three.files(), two.files()], [
      "weights",
      one.files(),
      {},
    ]);
  },
  GIT,
);

e2e("add stops at secrets, and leaves git's files, links and ignored files alone", async (w) => {
  const one = await Clone.start(w, FILES);
  one.write({
    "data/.env": "KEY=1",
    "data/README": "tracked",
    "data/x.tmp": "x",
    "data/new": "new",
  });
  await one.sh("git add -f data/README; ln -s a data/link");
  const before = one.text("conta.sha256");
  await one.fails("add", 1, /"data\/\.env" is a usual place for credentials/);
  one.write({ ".contaignore": ".env\n*.tmp\n" });
  await one.sh("ln -s /etc/hostname data/out");
  await one.fails("add", 1, /link that leaves the project/);
  await one.fails("add data/README", 1, /git tracks/);
  await one.fails("add ../origin.git", 1, /outside the project/);
  await one.fails("add conta.toml", 1, /own files/);
  await one.fails("add nothing", 1, /no file or folder/);
  assert.equal(one.text("conta.sha256"), before);
  await one.sh("rm data/out; conta add");
  assert.deepEqual(await one.pinned(), ["data/a", "data/new", "data/sub/b"]);
}, GIT);

e2e(
  "a list from a stranger reaches nothing outside the project, in either direction",
  async (w) => {
    const one = await Clone.start(w, FILES);
    w.write("outside/private", "private");
    const list = one.text("conta.sha256");
    await one.sh("ln -s ../outside way");
    one.write({ "conta.sha256": `${list}${sha256("a")}  way/private\n${sha256("a")}  way/new\n` });
    await one.fails("sync", 1, /way\/\w+: .*in its way/);
    await one.fails("add", 1, /link that leaves the project/);
    for (const name of ["../outside/x", ".git/hooks/x", "sub/.conta/state.json", "conta.toml"]) {
      one.write({ "conta.sha256": `${list}${sha256("a")}  ${name}\n` });
      await one.fails("sync --force", 1, /conta\.sha256:3: /);
    }
    assert.deepEqual([...w.contents("outside")], [["private", "private"]]);
  },
  GIT,
);

e2e("edits keep the comments of both files, and mistakes are reported by line", async (w) => {
  const p = new Clone(w, "p");
  const toml =
    '\ufeff# ours\r\nfolders = [\r\n  "data" # big\r\n]\r\n\r\n# main\r\n[[store]]\r\nurl = "../store" # shared\r\n';
  p.write({ "conta.toml": toml, "data/b": "b", "data/a": "a", "models/m #1": "m" });
  p.write({
    "conta.sha256": `# top\r\n\r\n# about b\r\n${sha256("b").toUpperCase()} *./data/b\r\n# end\r\n`,
  });
  await p.sh(
    "cd data; conta add . ../models; conta store add ../../mirror; conta store add s3://b/p --region auto; conta store remove ../../mirror",
  );
  assert.equal(
    p.text("conta.sha256"),
    `# top\r\n\r\n${sha256("a")}  data/a\r\n# about b\r\n${sha256("b")}  data/b\r\n${
      sha256("m")
    }  ./models/m #1\r\n# end\r\n`,
  );
  assert.ok(p.text("conta.toml").startsWith(toml.replace("[\r\n", '[\r\n  "models",\r\n')));
  assert.equal((await p.ok("store list")).out, "../store\ns3://b/p --region auto\n");
  const { out: digest } = await p.ok("ls --digest");
  p.write({ "conta.sha256": (await p.ok("ls")).out });
  assert.deepEqual([(await p.ok("ls --digest")).out, digest.length], [digest, 65]);
  await p.fails("store add https://me:pw@host.test/x", 2, /no login/);

  for (
    const [text, message] of [
      ['folders = ["data"\nindex = []', /conta\.toml:2: not valid TOML/],
      ['\nfolder = ["data"]', /conta\.toml:2: "folder" is not a setting/],
      ['folders = ["../x"]', /conta\.toml:1: .* leaves/],
      [
        '[[store]]\nurl = "a"\n[[store]]\nurl = "b"\nsecret_key = "hush"',
        /conta\.toml:5: .*credentials stay out/,
      ],
      ['[store]\nurl = "a"', /conta\.toml:1: write \[\[store\]\]/],
      ["folders = [“data”]", /conta\.toml:1: .*straight/],
      [Buffer.from("\ufefffolders = []", "utf16le"), /not UTF-8/],
    ]
  ) {
    p.write({ "conta.toml": text });
    assert.doesNotMatch((await p.fails("status", 1, message)).err, /hush/);
  }
  // A hit by hash reads neither file.
  assert.equal((await p.ok(`get ${sha256("a")}`)).out, "a");
});

e2e("status opens no connection, and a project asks only the index that it names", async (w) => {
  const listed = blob("listed");
  w.store([listed]);
  const server = await Interceptor.start(w, plainPut(new Map()));
  const one = await Clone.start(w, FILES, `${server.url}/s`);
  server.requests.length = 0;
  assert.equal((await one.ok("status")).out, "Up to date: 2 pinned files.\n");
  assert.equal(server.requests.length, 0);
  assert.doesNotMatch(
    (await one.fails(`get ${listed.sha256}`, 3, /HTTP 404/)).err,
    /rl\.tools|index/,
  );
  one.write({ "conta.toml": `index = ["${w.env.CONTA_INDEX}"]\n${one.text("conta.toml")}` });
  await w.gets(listed, one.options);
}, GIT);

e2e("a folder that is pinned as one object is synced, updated and removed whole", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(`mkdir -p ../tool/empty; echo -n 1 > ../tool/x
    echo "$(conta object put ../store ../tool)  tool" >> conta.sha256; conta sync`);
  await one.commit("echo -n 2 > tool/x; conta add tool/x");
  await one.sh("git push -q");
  const two = await Clone.of(w, "two");
  assert.deepEqual([two.files("tool"), w.exists("two/tool/empty"), await two.status()], [
    { x: "2" },
    true,
    {},
  ]);
  await two.sh("git checkout -q HEAD~");
  assert.equal(w.exists("two/tool"), false);
}, GIT);

e2e("commands that run at once in one project lose no pin", async (w) => {
  const one = await Clone.start(w, FILES);
  const names = ["p", "q", "r", "s"];
  for (const name of names) one.write({ [`${name}/f`]: name });
  await Promise.all([...names.map((name) => `add ${name}`), "sync", "push", "status"].map(one.ok));
  assert.deepEqual(await one.pinned(), [
    ...Object.keys(FILES),
    ...names.map((name) => `${name}/f`),
  ]);
  assert.equal(
    (await one.sh("git status --porcelain")).out,
    " M .gitignore\n M conta.sha256\n M conta.toml\n",
  );
}, GIT);

e2e(
  "killed at each step, add, push and sync lose nothing and finish on the next run",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const two = await Clone.of(w, "two", "conta sync");
    await one.sh("echo -n A > data/a; rm data/sub/b; mkdir more; echo -n c > more/c");
    async function atEachStep(clone, command, call, check) {
      await w.sh(`mkdir saved; cp -a ${clone.name} ${clone.name}.cache store saved`);
      for (let nth = 1;; nth++) {
        await w.sh(`rm -rf ${clone.name} ${clone.name}.cache store; cp -a saved/* .`);
        const { code } = await w.run(command, { ...clone.options, under: killedAt(call, nth) });
        await clone.ok(command);
        await check();
        if (code !== 0) continue;
        assert.ok(nth > 2, `${command} was not killed`);
        return w.remove("saved");
      }
    }
    await atEachStep(one, "add data more", "rename", async () => {
      assert.deepEqual(await one.status(), { unpushed: ["data/a", "more/c"] });
      assert.doesNotMatch((await one.sh("git status --porcelain")).out, /\?\?/);
    });
    await atEachStep(
      one,
      "push",
      "link",
      async () => assert.deepEqual(await one.status("--remote"), {}),
    );
    await one.sh("git commit -qam change; git push -q");
    await two.sh("git pull -q");
    await atEachStep(two, "sync", "rename", async () => {
      assert.deepEqual([two.files(), two.files("more"), await two.status()], [{ a: "A" }, {
        c: "c",
      }, {}]);
    });
  },
  ["git", "strace"],
);
