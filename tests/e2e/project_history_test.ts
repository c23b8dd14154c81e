// diff, log, REV:PATH, ls -l and status for scripts.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { e2e } from "../support/world.ts";

const GIT = ["git"];
const FILES = { "data/a": "a", "data/b": "bb", "data/c": "ccc" };
const json = async (clone, command) => JSON.parse((await clone.ok(`${command} --json`)).out);

e2e("diff shows what was added, removed, changed and renamed, with no store", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit(
    "git switch -qc work; echo -n four > data/a; mv data/b data/B2; rm data/c; echo -n n > data/n",
  );
  await one.sh("git push -q origin work");
  const two = await Clone.of(w, "two", "mv ../store ../away");
  const expected = "renamed         2 B  data/b -> data/B2\nchanged  1 B -> 4 B  data/a\n" +
    "removed         3 B  data/c\nadded           1 B  data/n\n";
  for (const revisions of ["main", "main work", "main..", "main...work"]) {
    assert.equal((await one.ok(`diff ${revisions}`)).out, expected, revisions);
  }
  assert.deepEqual((await json(two, "diff main origin/work"))[1], {
    change: "changed",
    path: "data/a",
    before: { ref: sha256("a"), size: null },
    after: { ref: sha256("four"), size: null },
    pinned: true,
  });
  assert.equal((await one.ok("diff")).out, "");
  assert.equal(
    (await one.sh("echo -n edit > data/n; conta diff")).out,
    "changed  1 B -> 4 B  data/n (not added)\n",
  );
  await one.fails("diff nonesuch", 1, /knows no commit "nonesuch"/);
  await one.fails("diff -- --output=x", 1, /knows no commit/);
}, GIT);

e2e("log gives each version of a file, through renames and merges", async (w) => {
  const one = await Clone.start(w, FILES);
  const commit = (subject, script) => one.sh(`${script}; conta add; git commit -qam $'${subject}'`);
  await commit("dropped", "git switch -qc lost; echo -n lost > data/a");
  await commit("second \\e[31m", "git switch -qc kept main; echo -n 22 > data/a");
  await commit("other", "git switch -q main; echo -n B > data/b");
  await one.sh(
    "git merge -q kept; git merge -q lost || conta restore --ours data/a; git commit -qm merge",
  );
  await commit("moved", "mv data/a data/z; rm data/c");

  const versions = await json(one, "-C data log z");
  assert.deepEqual(versions.map(({ subject, change, after }) => [subject, change, after.size]), [
    ["moved", "renamed", 2],
    ["second \x1b[31m", "changed", 2],
    ["first", "added", 1],
  ]);
  assert.equal((await one.ok(`get ${versions[2].commit}:data/a`)).out, "a");
  const { out } = await one.ok("log data/z");
  assert.match(
    out,
    /^\w{10} {2}\d{4}-\d\d-\d\d {2}test {2}renamed {2}2 B {2}moved \(data\/a -> data\/z\)\n/,
  );
  assert.ok(!out.includes("\x1b"));
  assert.deepEqual((await json(one, "log data/c")).map(({ change }) => change), [
    "removed",
    "added",
  ]);
  await one.fails("log data/never", 1, /no commit of this branch pins/);
}, GIT);

e2e("get and path take REV:PATH, also for a pin with a URL", async (w) => {
  const host = w.host();
  host.files.set("/u", "from a URL");
  const one = await Clone.start(w, { ...FILES, "data/x:y": "colon" });
  await one.sh(`conta hooks remove; conta add ${host.url}/u -o data/u; git commit -qam url
    conta rm data/u data/a; git commit -qam gone; git push -q`);
  const two = await Clone.of(w, "two", ":");
  const { out } = await two.sh(`conta get HEAD~:data/u; mkdir data; cd data; conta get data/x:y
    conta get HEAD:x:y; cat "$(conta path HEAD~2:a)"; conta get 'HEAD~2:data/a' -o ../../old`);
  assert.deepEqual([out, w.text("old")], ["from a URLcoloncolona", "a"]);
  await two.fails("get HEAD:data/a", 2, /is not pinned at "HEAD"/);
}, GIT);

e2e("ls -l has sizes and states, and status takes paths and --check", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh("conta status --check; echo -n edit > data/a; rm data/b");
  const row = (text, rest) => `${sha256(text).slice(0, 10)}  ${rest}\n`;
  assert.equal(
    (await one.ok("ls -l")).out,
    row("a", "1 B  modified  data/a") + row("bb", "2 B  missing   data/b") +
      row("ccc", "3 B  here      data/c"),
  );
  assert.deepEqual(await json(one, "ls -l data/c"), [{
    path: "data/c",
    ref: sha256("ccc"),
    size: 3,
    state: "here",
  }]);
  assert.deepEqual(await one.status("data/b"), { missing: ["data/b"] });
  assert.equal((await one.ok("status --check data/c")).out, "Up to date: 1 pinned file.\n");
  await one.refused("conta status --check data", /Modified[^]*2 paths are not as pinned/);
  await one.fails("status data/typo", 1, /is not pinned/);
}, GIT);
