// conta's hooks among those of other tools.
import assert from "node:assert/strict";
import { join } from "node:path";
import { sha256 } from "../support/blobs.ts";
import { Clone, withEachGit } from "../support/projects.ts";
import { e2e, PROJECT } from "../support/world.ts";

const FILES = { "data/a": "a" };
const HUSKY = `node ${join(PROJECT, "node_modules/husky/bin.js")}`;

/** A new version follows a reset and a switch, and is uploaded by a push. */
async function assertHooked(w, clone, text) {
  await clone.sh(`echo -n ${text} > data/a; conta add; git add -A; git commit -qm ${text}`);
  await clone.sh("git push -q origin HEAD");
  assert.ok(w.stored().includes(sha256(text)), `${text} was not uploaded`);
  await clone.sh(`git checkout -q HEAD~ conta.sha256; conta sync --check; git reset -q --hard`);
  assert.equal(clone.text("data/a"), text);
}

withEachGit(
  "the first add installs the hooks, and add and status notice their loss",
  async (w, isNew) => {
    await Clone.start(w, FILES);
    const two = await Clone.of(w, "two", "conta sync; conta status");
    assert.match((await two.sh("echo -n b > data/b; conta add")).err, /installed git's hooks/);
    assert.doesNotMatch((await two.sh("conta add; conta status")).err, /hooks/);
    for (
      const loss of [
        isNew ? "git config --unset include.path" : "rm .git/hooks/pre-push",
        "echo >> .git/info/conta.sh",
      ]
    ) {
      assert.match((await two.sh(`${loss}; conta status`)).err, /hooks are gone or old/);
      assert.match((await two.ok("add")).err, /renewed git's hooks/);
    }
    await assertHooked(w, two, "1");

    const { err, out } = await two.sh(
      `conta hooks remove -q; echo -n c > data/c; conta add -q; conta status >/dev/null
    git config --list | grep -v url | grep conta || true; ls .git/hooks .git/info | grep 'conta\\|^p[a-z-]*$' || true`,
    );
    assert.deepEqual([err, out], ["", ""]);
  },
);

withEachGit(
  "hooks that nobody asked for stay in the repository, and fetch nothing new",
  async (w, isNew) => {
    await Clone.start(w, FILES);
    const two = await Clone.of(
      w,
      "two",
      `mkdir ../shared; git config core.hooksPath ${w.path("shared")}`,
    );
    const { err } = await two.sh("echo -n n > n; conta add n");
    assert.match(err, isNew ? /installed/ : /may upload nothing.*lies outside this repository/);
    assert.deepEqual(w.files("shared"), []);
    await two.sh(
      "git config --unset core.hooksPath; conta add; git add -A; git commit -qm n; git switch -qc other",
    );
    assert.deepEqual(two.files(), {});
  },
);

withEachGit("husky can write its hooks anew", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(`${HUSKY}; echo 'cat >> ../husky.log' > .husky/pre-push; conta add; ${HUSKY}`);
  assert.equal((await one.ok("status")).err, "");
  await assertHooked(w, one, "1");
  assert.match(w.text("husky.log"), /^HEAD \w{40} refs\/heads\/main/);
  await one.sh("git checkout -q HEAD~; conta sync --check; conta add; git checkout -q main");
  // The committed files must not trouble a teammate who does not use conta.
  await Clone.of(
    w,
    "two",
    `${HUSKY}; export PATH=/usr/bin:/bin; git switch -qc code
    git commit -q --allow-empty -m code; git push -q origin code`,
  );
}, ["node"]);

withEachGit("lefthook can write its hooks anew", async (w) => {
  const one = await Clone.start(w, FILES);
  const job = (hook) =>
    `${hook}:\n  commands:\n    log:\n      run: echo ${hook} >> ../lefthook.log\n`;
  one.write({ "lefthook.yml": job("pre-commit") });
  await one.sh("lefthook install; conta add");
  one.write({ "lefthook.yml": ["pre-commit", "pre-push", "post-checkout"].map(job).join("") });
  await one.sh(
    "echo -n 1 > data/a; conta add; git add -A; git commit -qm 1; git push -q; git branch x HEAD~",
  );
  await one.sh(
    "echo -n 2 > data/a; conta add; git commit -qam 2; lefthook install -f; git push -q",
  );
  assert.deepEqual(w.stored(), ["a", "1", "2"].map(sha256).sort());
  assert.match(w.text("lefthook.log"), /pre-push/);
  await assertHooked(w, one, "3");
  assert.doesNotMatch((await one.sh("git ls-files")).out, /lefthook-local/);
  await one.refused(
    "mv ../store ../away; rm -r $CONTA_CACHE; git switch -q x",
    /have not followed/,
  );
  await one.sh("conta hooks remove; test ! -e lefthook-local.yml");
}, ["lefthook"]);

withEachGit("git-lfs sends its content too, whichever came first", async (w, isNew) => {
  const one = await Clone.start(w, FILES);
  await one.sh(
    `git lfs install --local ${
      isNew ? "" : "--skip-repo"
    }; git lfs track '*.bin'; echo -n lfs > x.bin`,
  );
  await assertHooked(w, one, "1");
  assert.equal(w.files("origin.git/lfs/objects").length, 1);
  const two = await Clone.of(w, "two", "git lfs install --local; conta sync; echo -n more > y.bin");
  await assertHooked(w, two, "2");
  assert.equal(w.files("origin.git/lfs/objects").length, 2);
}, ["git-lfs"]);

withEachGit("a linked hook that goes by its own name keeps guarding", async (w) => {
  const one = await Clone.start(w, FILES);
  w.write("one/.git/hooks/all.sh", '#!/bin/sh\n. "$(dirname "$0")/$(basename "$0").d"\n', 0o755);
  w.write("one/.git/hooks/pre-push.d", "! grep -q forbidden || { echo guarded; exit 1; }\n");
  await one.sh("ln -sf all.sh .git/hooks/pre-push; conta hooks install");
  await one.refused("git push -q origin main:forbidden", /guarded/);
  await assertHooked(w, one, "1");
  await one.sh("conta hooks remove; test -L .git/hooks/pre-push; ! ls -d .git/hooks.*");
});

withEachGit("another post-checkout hook still runs when conta's fails", async (w) => {
  const one = await Clone.start(w, FILES);
  w.write("one/.git/hooks/post-checkout", "#!/bin/sh\nexec echo ran >> ../log\n", 0o755);
  await assertHooked(w, one, "1");
  await one.refused(
    "rm -r ../log ../store $CONTA_CACHE; git checkout -q HEAD~",
    /have not followed/,
  );
  assert.equal(w.text("log"), "ran\n");
});

withEachGit("a push as Magit makes it uploads every version", async (w) => {
  const one = await Clone.start(w, FILES);
  for (const text of "12") await one.commit(`echo -n ${text} > data/a`);
  await one.sh("git --no-pager --literal-pathspecs -c core.preloadindex=true push -q");
  assert.deepEqual(w.stored(), ["a", "1", "2"].map(sha256).sort());
});

withEachGit("the hooks of a642cc7 work until they are renewed, and then run once", async (w) => {
  await Clone.start(w, FILES);
  const two = await Clone.of(w, "two", "conta sync; git config merge.conta.driver old");
  const block = (line) => `# conta ./ begin\n${line}\n# conta ./ end\n`;
  w.write("two/.git/info/attributes", block("/conta.sha256 merge=conta"));
  const hook = block('conta hooks run post-checkout ./ -- "$@" </dev/null || true');
  w.write("two/.git/hooks/post-checkout", `#!/bin/sh\n${hook}echo mine\n`, 0o755);
  await two.sh("echo > conta.sha256; git checkout -q conta.sha256; conta sync --check");
  assert.match((await two.ok("status")).err, /gone or old/);
  await assertHooked(w, two, "1");
  assert.match(two.text(".git/hooks/post-checkout"), /^(?![^]*conta \.\/)[^]*echo mine\n$/);
  assert.match((await two.sh("git config merge.conta.driver")).out, /^conta hooks run/);
});

e2e("under a .gitignore of * and a list, the documented commit has the pins", async (w) => {
  await w.sh("git init -qb main --bare origin.git; git clone -q origin.git one");
  const one = new Clone(w, "one");
  one.write({ ...FILES, ".gitignore": "*\n!*/\n!*.c\n", "main.c": "", "junk": "" });
  await one.sh(
    "conta store add ../store; conta add data; git add -A; git commit -qm x; git push -q origin main",
  );
  assert.equal(
    (await one.sh("git ls-files")).out,
    ".gitignore\nconta.sha256\nconta.toml\nmain.c\n",
  );
  assert.deepEqual((await Clone.of(w, "two")).files(), { a: "a" });
}, ["git"]);

withEachGit("files follow a checkout of a commit whose committed hooks lack conta", async (w) => {
  const one = await Clone.start(w, FILES);
  w.write("one/hooks/post-checkout", "#!/bin/sh\n", 0o755);
  await one.sh("git config core.hooksPath hooks; git add -A; git commit -qm hooks");
  await assertHooked(w, one, "1");
  await one.sh(
    "git checkout -q HEAD~; conta sync --check; git checkout -q main; conta hooks remove",
  );
  assert.doesNotMatch(one.text(".git/info/exclude"), /conta/);
  assert.ok(w.stat("one/conta.toml").mtimeMs <= Date.now());
});

withEachGit("pre-commit sets the list aside and keeps its hooks, and the data stays", async (w) => {
  const one = await Clone.start(w, FILES);
  const hook = { id: "log", name: "log", language: "system", entry: "sh -c 'echo ran >> ../log'" };
  one.write({
    ".pre-commit-config.yaml": JSON.stringify({ repos: [{ repo: "local", hooks: [hook] }] }),
  });
  const install = "pre-commit install -t pre-commit -t pre-push";
  await one.sh(`git add -A; git commit -qm config; ${install}; conta hooks install; ${install}
    echo -n new > data/a; conta add; touch code; git add code; pre-commit run; conta sync --check`);
  await assertHooked(w, one, "1");
  assert.match(w.text("log"), /ran\nran/);
}, ["pre-commit"]);

withEachGit("a dry run of a push uploads nothing", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("echo -n private > data/a");
  await one.sh(`git -C ../origin.git config receive.advertisePushOptions true
    git push -q --dry-run; git push -n origin main; git push -fnq`);
  // With a push option, git's dry run sometimes dies of SIGPIPE after the hook, also without conta.
  await one.sh("git push -qo x -n || [ $? = 141 ]");
  assert.deepEqual(w.stored(), [sha256("a")]);
  await one.sh("git push -qo -n -onone");
  assert.ok(w.stored().includes(sha256("private")));
});

withEachGit("a push from a bare repository uploads what its worktree has added", async (w) => {
  await Clone.start(w, FILES);
  await w.sh(
    "git clone -q --bare origin.git bare.git; git -C bare.git worktree add -q ../two main",
  );
  const two = new Clone(w, "two");
  await two.commit("conta sync; echo -n new > data/a");
  await two.sh("cd ../bare.git; git push -q origin main");
  assert.ok(w.stored().includes(sha256("new")));
  await two.commit("echo -n far > data/a");
  await two.sh("cd ..; git --git-dir=two/.git push -q origin main");
  assert.ok(w.stored().includes(sha256("far")));
  await two.commit("echo -n newer > data/a");
  await two.refused(
    "cd ../bare.git; git worktree remove ../two; git push -q origin main",
    /needs a working tree/,
  );
});
