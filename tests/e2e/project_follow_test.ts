// Promise 11: after a git command, each pinned file is the commit's, the user's edit, or absent with a message.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone, withEachGit } from "../support/projects.ts";
import { e2e, killedAt, until } from "../support/world.ts";

const FILES = { "data/a": "0", "data/b": "b" };

/** `data/a` has a version for each of `texts`, each tagged with "v" and its text, and pushed. */
async function history(w, texts = ["1", "2", "3"]) {
  const one = await Clone.start(w, FILES);
  await one.sh("git tag v0");
  for (const text of texts) {
    await one.sh(`echo -n ${text} > data/a; conta add; git commit -qam ${text}; git tag v${text}`);
  }
  await one.sh("git push -q --tags origin main");
  return one;
}

withEachGit("files follow every command that changes the list", async (w) => {
  const one = await history(w);
  for (
    const [command, a] of [
      ["git reset -q --hard v1", "1"],
      ["git reset -q --keep v3", "3"],
      ["git revert -n HEAD", "2"],
      ["git revert --abort", "3"],
      ["echo -n 4 > data/a; conta add; git stash -q", "3"],
      ["git stash pop -q", "4"],
      ["git stash push -q conta.sha256", "3"],
      ["git stash pop -q; git add -A; git stash -q --staged", "3"],
      ["git restore -s v1 conta.sha256", "1"],
      ["git checkout -q v2 -- conta.sha256", "2"],
      ["git reset -q --hard v0; git cherry-pick -n v1", "1"],
      ["git commit -qm 1; git format-patch --stdout v1..v2 | git am -q", "2"],
      ["git diff v2 v3 | git apply --index", "3"],
      ["git reset -q --hard v1; echo -n B > data/b; conta add; git pull -q --autostash", "3"],
      [
        "git reset -q --hard v1; echo -n B > data/b; conta add; git pull -q --rebase --autostash",
        "3",
      ],
    ]
  ) {
    await one.sh(`${command}; conta sync --check`);
    assert.equal(one.text("data/a"), a, command);
  }
  assert.equal(one.text("data/b"), "B");
});

withEachGit("a rebase has the data at each stop, and fetches no version in between", async (w) => {
  const one = await history(w, ["1", "2", "3", "4"]);
  await one.commit("git switch -qc base v0; echo -n B > data/b; git push -q origin base");
  await one.sh("git push -q origin base");
  const two = await Clone.of(w, "two");
  const { err } = await two.sh("git rebase -q origin/base; conta sync --check");
  assert.match(err, /^conta: wrote 1 pinned file\n$/);
  await two.sh("mv ../store ../away");
  for (const unseen of "0123") await two.refused(`conta get ${sha256(unseen)}`, /store/);
  await two.sh("mv ../away ../store");

  await two.sh(
    "git reset -q --hard v4; git rebase -q -x 'cat data/a data/b >> ../seen' origin/base",
  );
  assert.equal(w.text("seen"), "1B2B3B4B");
  const plan = "GIT_SEQUENCE_EDITOR=\"sed -i '2s/pick/edit/; 3a break'\"";
  const stops = [`${plan} git rebase -qi v0`, "git rebase --continue", "git rebase --abort"];
  await two.sh("git reset -q --hard v4");
  for (const [at, command] of stops.entries()) {
    await two.sh(command);
    assert.equal(two.text("data/a"), `${at + 2}`, command);
  }
  await two.commit("git switch -qc clash v0; echo -n clash > data/a; echo -n n > data/n");
  await two.refused("git switch -q main; git rebase -q clash", /both sides changed/);
  assert.deepEqual(two.files(), { a: "clash", b: "b", n: "n" });
  await two.sh("git rebase --abort");
  assert.deepEqual(two.files(), { a: "4", b: "b" });
});

withEachGit("with the store away, a checkout fails and leaves no outdated file", async (w) => {
  await history(w);
  const two = await Clone.of(w, "two");
  await two.sh(
    "chmod 600 data/a; git checkout -q v2; test $(stat -c %a data/a) = 600; mv ../store ../away",
  );
  await two.refused("git checkout -q v1", /data\/a: [^]*run "conta sync"/);
  assert.deepEqual(two.files(), { b: "b" });
  // It was not the user who deleted it.
  await two.sh("conta add; git diff --quiet; git checkout -q v3");
  await two.refused("git bisect start v3 v0; git bisect run grep -q 0 data/a", /have not followed/);
  assert.doesNotMatch((await two.sh("git bisect log")).out, /first bad commit/);

  // Nor does one stay of which no other copy can be seen.
  await two.sh("git bisect reset; rm -r .git/conta $CONTA_CACHE");
  assert.match((await two.sh("git reset -q --hard v0")).err, /have not followed/);
  assert.deepEqual([two.files(), (await two.ok("get v3:data/a")).out], [{ b: "b" }, "3"]);
  await two.sh("mv ../away ../store; conta sync");
  assert.deepEqual(two.files(), { a: "0", b: "b" });
});

e2e("Ctrl-C during a checkout's download leaves no outdated file, and no edit", async (w) => {
  await history(w);
  const two = await Clone.of(w, "two");
  const host = w.host();
  host.script = () => ({ silent: true });
  const env = { ...two.options.env, CONTA_OBJECTS: host.url };
  const git = w.spawn(["setsid", "bash", "-c", "echo $$ > ../pid; exec git checkout -q v1"], {
    cwd: "two",
    env,
  });
  await until(() => host.requests.length > 0);
  await w.sh("kill -INT -- -$(cat pid)");
  await git.done;
  assert.deepEqual([two.files(), await two.status()], [{ b: "b" }, { missing: ["data/a"] }]);
  await two.sh("conta add; git diff --quiet; git checkout -q main; conta sync --check");
}, ["git", "setsid"]);

e2e("wherever a hook is killed, what it wrote or removed is not the user's work", async (w) => {
  const one = await Clone.start(w, { ...FILES, "data/gone": "g" });
  await one.commit("git switch -qc work; echo -n 1 | tee data/a data/new; rm data/gone");
  const bare = "git -c core.hooksPath=/none -c hook.conta-post-checkout.enabled=false switch -q";
  for (let nth = 1;; nth++) {
    await one.sh(`${bare} main`);
    const under = killedAt("rename", nth);
    const { code } = await w.run("hooks run post-checkout all -- work main 1", {
      ...one.options,
      under,
    });
    await one.sh(`${bare} work; conta add; git diff --quiet conta.sha256; conta sync`);
    assert.deepEqual(one.files(), { a: "1", b: "b", new: "1" }, `killed at ${nth}`);
    if (code === 0) return assert.ok(nth > 2);
  }
}, ["git", "strace"]);

e2e("with no state, git's history tells a stale copy from an edit", async (w) => {
  const one = await history(w);
  await one.sh("rm -r .git/conta; echo -n 1 > data/a; echo -n mine > data/b");
  assert.deepEqual(await one.status(), { modified: ["data/b"], outdated: ["data/a"] });
  await one.sh("conta add data; conta sync");
  assert.deepEqual(one.files(), { a: "3", b: "mine" });
}, ["git"]);

for (const side of ["ours", "theirs"]) {
  e2e(`an edit that a pull meets is a conflict, which --${side} settles`, async (w) => {
    const one = await Clone.start(w, FILES);
    const two = await Clone.of(w, "two");
    await one.commit("echo -n theirs | tee data/a data/new");
    await one.sh("git push -q");
    const { err } = await two.sh("echo -n ours | tee data/a data/new; git pull -q");
    assert.match(err, /conflict: .*\n {2}data\/a\n {2}data\/new\n/);
    assert.deepEqual((await two.status()).conflicted, ["data/a", "data/new"]);
    for (const command of ["add", "add data", "add data/a", "add data/new"]) {
      await two.fails(command, 1, /so have their pins[^]*conta restore --ours/);
    }
    await two.fails("rm data/a", 1, /would lose an edit/);
    await two.fails(`restore --${side} data/b`, 1, /nothing there is in conflict/);
    await two.sh(`conta restore --${side} data; conta sync --check`);
    assert.deepEqual(two.files(), { a: side, b: "b", new: side });
  }, ["git"]);
}

for (const [how, setUp] of [["the driver", ""], ["conta off the PATH", "PATH=/usr/bin:/bin"]]) {
  e2e(`a conflict in the list, merged with ${how}, is settled path by path`, async (w) => {
    const one = await Clone.start(w, { ...FILES, "data/c": "c", "data/d": "d" });
    await one.commit("git switch -qc work; echo -n theirs | tee data/{a,b,bb,c,d}");
    await one.commit("git switch -q main; echo -n ours | tee data/{a,aa,b,d}; rm data/c");
    await one.refused(`${setUp} git merge -q work`, /CONFLICT/);
    assert.deepEqual((await one.status()).conflicted, ["data/a", "data/b", "data/c", "data/d"]);
    await one.sh("conta sync; conta ls -l; conta diff; conta push; echo -n n > data/n; conta add");
    await one.fails("restore data/a", 1, /Give --ours or --theirs/);
    await one.sh("conta restore --ours data/a; conta restore --theirs data/b data/c");
    await one.refused("git commit -qm merged", /unmerged/);
    await one.refused("git add -A; git commit -qnm merged", /still has conflicts/);
    await one.refused("echo -n both > data/d; conta add", /so have their pins/);
    await one.sh("conta add data/d; git commit -qm merged; conta sync --check; git diff --quiet");
    assert.deepEqual(one.files(), {
      ...{ a: "ours", aa: "ours", b: "theirs", bb: "theirs", c: "theirs", d: "both", n: "n" },
    });
  }, ["git"]);
}

e2e("restore discards an edit, and nothing else", async (w) => {
  const one = await Clone.start(w, { ...FILES, "data/c": "c", "data/d": "d" });
  await one.sh(
    "echo -n edit | tee data/{a,c,new}; rm data/b data/d; mkdir data/d; echo -n w > data/d/w",
  );
  await one.sh("conta restore data/a data/b");
  await one.fails("restore data/new", 1, /is not pinned/);
  await one.fails("restore data/d", 1, /data\/d: /);
  assert.deepEqual(one.files(), { a: "0", b: "b", c: "edit", "d/w": "w", new: "edit" });
}, ["git"]);

e2e("on a disk that ignores case, a rename of the case keeps the file and its pin", async (w) => {
  const one = await Clone.start(w, { "data/Scan.bin": "scan", "data/Set/x": "x" });
  await w.sh(
    "truncate -s 20M disk; mkfs.exfat disk; mkdir two; mount -t exfat-fuse -o loop disk two",
  );
  w.cleanup.defer(() => new Deno.Command("umount", { args: ["-l", w.path("two")] }).outputSync());
  const two = await Clone.of(w, "two");
  await one.commit("mv data/Scan.bin data/scan.bin; mv data/Set data/set");
  await one.sh("git push -q");
  await two.sh(
    "git pull -q; git checkout -q HEAD~; git checkout -q main; conta add; git diff --quiet",
  );
  assert.deepEqual(two.files(), { "scan.bin": "scan", "set/x": "x" });

  await two.sh("mv data/scan.bin data/tmp; mv data/tmp data/SCAN.bin; conta add");
  await two.sh("git diff --quiet; conta status --check; conta add data/SCAN.bin");
  assert.deepEqual(await two.pinned(), ["data/SCAN.bin", "data/set/x"]);
}, ["git", "root", "mount.exfat-fuse"]);

withEachGit("a partial copy stays partial in a new worktree", async (w) => {
  await Clone.start(w, FILES);
  const two = await Clone.of(w, "two", "conta hooks install; conta sync --only data/a");
  await two.sh("git worktree add -q ../linked");
  assert.deepEqual(w.files("linked/data"), ["a"]);
});

withEachGit("the hooks write nothing outside a sparse checkout, and unpin nothing", async (w) => {
  const one = await Clone.start(w, {
    "art/a": "a",
    "data/a": "0",
    "deep/in/x": "x",
    "deep/out/y": "y",
  });
  await one.sh("touch art/README; git add -f art/README; git commit -qm readme; git push -q");
  const two = await Clone.of(w, "two", "git sparse-checkout set deep/in; conta hooks install");
  await one.commit("echo -n 1 > data/a");
  await one.sh("git push -q");
  await two.sh("git pull -q");
  const present = () => w.files("two").filter((name) => /^(art|data|deep)\/(?!README)/.test(name));
  assert.deepEqual(present(), ["deep/in/x"]);
  await two.sh("git sparse-checkout add art");
  assert.deepEqual(present(), ["art/a", "deep/in/x"]);
  await two.sh("git sparse-checkout set deep/in; conta add; git diff --quiet");
  assert.deepEqual(present(), ["deep/in/x"]);
  await two.sh("git sparse-checkout disable; conta sync --check");
});

withEachGit("a project's folder can be moved, for its author and for those who pull", async (w) => {
  await w.sh(
    "git init -qb main --bare origin.git; git clone -q origin.git one; mkdir -p one/p/data",
  );
  const one = new Clone(w, "one");
  const add = (folder, text) =>
    `echo -n ${text} > ${folder}/data/a; conta -C ${folder} add data; git add -A; git commit -qm ${text}`;
  await one.sh(`conta -C p store add ${w.path("store")}; ${add("p", 1)}; git push -q origin main`);
  const two = await Clone.of(w, "two", "conta -C p hooks install; conta -C p sync");
  await one.sh(
    `${add("p", 2)}; git mv p q; git commit -qm move; ${add("q", 3)}; git push -q origin main`,
  );
  assert.deepEqual(w.stored(), ["1", "2", "3"].map(sha256).sort());
  await two.sh("git pull -q; test ! -e p/data/a; conta -C q status --check");
  await two.sh(
    `git mv q r; git commit -qm move; git push -q --no-verify; ${add("r", 4)}; git push -q`,
  );
  assert.deepEqual(
    [w.stored().includes(sha256("4")), (await two.ok("-C r get HEAD~4:data/a")).out],
    [true, "2"],
  );
});

e2e("a commit that moves a project cannot take its content to another's store", async (w) => {
  await w.sh(
    "git init -qb main --bare origin.git; git clone -q origin.git one; mkdir one/{open,secret}",
  );
  const one = new Clone(w, "one");
  await one.sh(`for p in open secret; do
    (cd $p; touch conta.toml; conta store add ${w.dir}/$p.store; echo -n $p > f; conta add f); done
    git add -A; git commit -qm both; git push -q origin main
    git mv secret moved; cp open/conta.toml moved/; git commit -qam moved`);
  await one.refused("git push -q origin main", /store trust/);
  assert.deepEqual(w.stored("open.store"), [sha256("open")]);
}, ["git"]);

e2e("status says when a submodule's project is not synced", async (w) => {
  await Clone.start(w, FILES);
  const outer = new Clone(w, "outer");
  await w.sh("git init -q outer");
  await outer.sh(`git -c protocol.file.allow=always submodule -q add ${w.path("origin.git")} sub`);
  await outer.fails("status", 1, /not synced.*\n {2}sub\n/);
  await outer.sh("touch conta.toml");
  assert.deepEqual(await outer.status(), { submodules: ["sub"] });
  await outer.sh("conta -C sub sync; conta status --check");
}, ["git"]);

withEachGit("a checkout is followed where a rebase has stopped without planning to", async (w) => {
  const one = await history(w);
  await one.refused(
    `GIT_SEQUENCE_EDITOR="sed -i 1s/pick/reword/" GIT_EDITOR=false git rebase -qi v0`,
    /editor/i,
  );
  await one.sh("git checkout -q v2; conta sync --check");
});

e2e("what was added in a clone that was never synced comes back with its branch", async (w) => {
  await Clone.start(w, FILES);
  const two = await Clone.of(
    w,
    "two",
    "git switch -qc mine; mkdir data; echo -n n > data/n; conta add data",
  );
  await two.sh("git commit -qam n; git switch -q main; git switch -q mine");
  assert.deepEqual(two.files(), { n: "n" });
}, ["git"]);

e2e("files and a conflict follow a project that is moved by hand, and back", async (w) => {
  const one = await history(w);
  await one.sh(`mkdir p; git mv conta.toml conta.sha256 .gitignore p; mv data p; git commit -qm move
    git checkout -q HEAD~; conta sync --check; git checkout -q main
    echo -n edit > p/data/a; sed -i s/${sha256("3")}/${
    sha256("2")
  }/ p/conta.sha256; git commit -qam 2
    git mv p q; git commit -qm move`);
  await one.fails("-C q add data", 1, /so have their pins/);
}, ["git"]);

e2e("--ours pins an edit that was made during a merge, and --theirs discards it", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("git switch -qc work; echo -n theirs | tee data/{a,b}");
  await one.commit("git switch -q main; echo -n ours | tee data/{a,b}");
  await one.sh(`git merge -q work || echo -n edit | tee data/{a,b}
    conta restore --theirs data/b; conta restore --ours data/a; git commit -qm m
    git diff --quiet; conta sync --check`);
  assert.deepEqual(one.files(), { a: "edit", b: "theirs" });
}, ["git"]);

withEachGit("a submodule with hooks follows --recurse-submodules", async (w) => {
  await history(w);
  await w.sh("git init -q outer");
  await new Clone(w, "outer").sh(
    `git -c protocol.file.allow=always submodule -q add ${w.path("origin.git")} sub
    git commit -qm 3; cd sub; conta hooks install; git checkout -q v1; cd ..; git commit -qam 1
    git checkout -q --recurse-submodules HEAD~`,
  );
  assert.equal(w.text("outer/sub/data/a"), "3");
});

e2e(
  "where our side has unpinned a path, --ours leaves it so, and add pins a third version",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.commit("git switch -qc work; echo -n theirs > data/a");
    await one.sh(`git switch -q main; conta rm --keep data/a; git commit -qam rm
    git merge -q work || conta restore --ours data/a`);
    assert.deepEqual(await one.pinned(), ["data/b"]);
    await one.sh(`git merge --abort; git merge -q work || echo -n third > data/a
    conta add data/a; git commit -qm m`);
    assert.equal((await one.ok("get HEAD:data/a")).out, "third");
  },
  ["git"],
);

withEachGit("neither rerere nor git am gets a conflict past conta", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("git config rerere.enabled true; git switch -qc work; echo -n theirs > data/a");
  await one.commit("git switch -q main; echo -n ours > data/a");
  await one.sh(`git merge -q work || conta restore --theirs data/a; git commit -qm m
    git reset -q --hard HEAD~; git merge -q work || true`);
  assert.deepEqual((await one.status()).conflicted, ["data/a"]);
  await one.refused(
    `git merge --abort; git format-patch -1 --stdout work | git am -q3 || git add -A
    git am --continue`,
    /still has conflicts/,
  );
});

withEachGit("a move that no commit shows is followed, undone and pushed", async (w) => {
  await w.sh("git init -qb main --bare origin.git; git init -qb main one");
  const one = new Clone(w, "one");
  one.write({ "p/data/a": "a", "p/data/private": "x", "p/.contaignore": "private" });
  await one.sh(`conta -C p store add ${w.path("store")}; conta -C p add data; git add -A
    git commit -qm data; git mv p q; git reset -q --hard`);
  assert.deepEqual(one.files("p/data"), { a: "a" });
  assert.equal((await one.sh("git status --porcelain")).out, "");
  await one.sh(`touch p/data/b; conta -C p add; git checkout -q; git mv p s; git mv s p
    rm p/data/b; conta -C p add; git diff --quiet p/conta.sha256`);
  await one.sh("mv p r; git add -A; git commit -q --amend -m data; git push -q ../origin.git main");
  assert.deepEqual(w.stored(), [sha256("a")]);
});

e2e(
  "hooks serve each project that is synced in the clone, before or after they came",
  async (w) => {
    const one = await Clone.start(w, FILES);
    for (const name of ["p", "q"]) {
      one.write({ [`${name}/data/a`]: "old" });
      await one.sh(
        `cd ${name}; touch conta.toml; conta store add ${w.path("store")}; conta add data`,
      );
    }
    await one.commit(":");
    await one.commit("for p in p q; do echo -n new > $p/data/a; conta -C $p add; done");
    await one.sh("git push -q");
    const two = await Clone.of(w, "two", "conta -C p sync; conta hooks install");
    assert.match((await two.ok("-C q status")).err, /hooks are gone or old/);
    await two.sh("conta -C q sync; git checkout -q HEAD~");
    assert.deepEqual([two.text("p/data/a"), two.text("q/data/a")], ["old", "old"]);
    assert.equal((await two.ok("-C p get main:p/data/a")).out, "new");
  },
  ["git"],
);

e2e("a stale copy is known from history that came later, or from before a move", async (w) => {
  const one = await history(w);
  await one.sh(`mkdir p; git mv conta.toml conta.sha256 .gitignore p; git commit -qm move
    git push -q; git clone -q --depth 1 file://${w.path("origin.git")} ../two`);
  const two = new Clone(w, "two");
  two.write({ "p/data/a": "1" });
  await two.sh(
    "cd p; conta status; git fetch -q --unshallow; conta add; git diff --quiet conta.sha256",
  );
}, ["git"]);

e2e(
  "a hook that is killed does not forget that a pin has come for a file of one's own",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const two = await Clone.of(w, "two");
    await one.commit("echo -n theirs > data/new");
    await one.sh("git push -q");
    two.write({ "data/new": "mine" });
    // At its first look at the store.
    const paths = ["", "/conta-store/store.json", "/conta-store/catalogues"].map((name) =>
      `-P ${w.path("store")}${name}`
    );
    const killer = `strace -f -o /dev/null ${paths.join(" ")} -e inject=all:signal=KILL`;
    w.write("killer/conta", `#!/bin/sh\nexec ${killer} ${w.path(".bin/conta")} "$@"\n`, 0o755);
    assert.match(
      (await two.sh(`PATH=${w.path("killer")}:$PATH git pull -q`)).err,
      /did not run to its end/,
    );
    await two.fails("add", 1, /so have their pins/);
  },
  ["git", "strace"],
);

e2e("a checkout says so when every pinned file is gone", async (w) => {
  const one = await Clone.start(w, FILES);
  assert.match((await one.sh("rm -r data; git checkout -qf")).err, /none of the pinned files/);
}, ["git"]);

e2e(
  "hooks fetch nothing of a neighbour that was never synced, though it shares a file",
  async (w) => {
    await w.sh("git init -qb main --bare origin.git; git clone -q origin.git one");
    const one = new Clone(w, "one");
    for (const name of ["big", "p"]) {
      one.write({
        [`${name}/data/done`]: "",
        [`${name}/data/1`]: name,
        [`${name}/data/2`]: name + 2,
      });
      await one.sh(`cd ${name}; conta store add ${w.path("store")}; conta add data
      git add .; git commit -qm ${name}; git push -q origin HEAD:main`);
    }
    const two = await Clone.of(
      w,
      "two",
      "conta -C big restore data/done; conta -C p sync; conta -C p add",
    );
    await two.sh("git checkout -q HEAD~; git checkout -q main");
    assert.deepEqual(two.files("big/data"), { done: "" });
  },
  ["git"],
);

e2e("a partial copy's move that is amended away is still pushed", async (w) => {
  await w.sh("git init -qb main --bare origin.git; git clone -q origin.git one");
  const one = new Clone(w, "one");
  one.write(Object.fromEntries([..."12345"].map((name) => [`p/data/${name}`, name])));
  await one.sh(`cd p; conta store add ${w.path("store")}; conta add data
    git add .; git commit -qm p; git push -q origin HEAD:main`);
  const two = await Clone.of(
    w,
    "two",
    "cd p; conta sync --only data/1; echo -n new > data/new; conta add",
  );
  await two.sh("git mv p q; git commit -qa --amend -m q; git push -qf");
  assert.ok(w.stored().includes(sha256("new")));
}, ["git"]);

e2e("hooks install serves a neighbour that was only added to", async (w) => {
  await w.sh("git init -qb main --bare origin.git; git clone -q origin.git one");
  const one = new Clone(w, "one");
  one.write({ "p/data/a": "p", "q/data/a": "q" });
  await one.sh(`git config core.hooksPath ${w.path("shared-hooks")}
    for p in p q; do conta -C $p store add ${w.path("store")}; conta -C $p add data; done
    git add -A; git commit -qm both; conta -C p hooks install; git push -q origin HEAD:main`);
  assert.ok(w.stored().includes(sha256("q")));
}, ["git"]);
