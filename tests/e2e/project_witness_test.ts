// git sees an edit to a pinned file, refuses to destroy it, and never commits word of it.
import assert from "node:assert/strict";
import { Clone, withEachGit } from "../support/projects.ts";

const FILES = { "data/a": "a", "data/b": "b" };
const DESTROY = /would destroy these[^]*\n {2}data\/a\n/;
const changed = async (clone) => (await clone.sh("git status --porcelain")).out;

withEachGit("git status and git diff show an edit, and no command stores that", async (w) => {
  const one = await Clone.start(w, FILES);
  assert.equal(await changed(one), "");
  await one.sh("git diff-index --quiet HEAD; echo -n edit > data/a");
  assert.equal(await changed(one), " M conta.toml\n");
  assert.match((await one.sh("git -C data -c a.b=c diff")).out, /^\+# conta status: .* data\/a$/m);

  const { err } = await one.sh(`echo 1 > code; git add -A; git commit -qm status
    echo 2 > code; git commit -qam diff; echo 3 > code; git commit -qm 3 conta.toml code
    echo 4 > code; git stash -q; git stash pop -q; git -c alias.status2=commit status2 -qam 4
    git pull -q --rebase; git rebase -qf HEAD~2; git switch -qc other`);
  assert.match(err, /edited and not added[^]*\n {2}data\/a\n/);
  assert.match((await one.sh("git push -q origin main")).err, /edited and not added/);
  // As Magit stages a hunk, and as a tool puts back what it has set aside.
  await one.refused("git diff | git apply --cached; git commit -qnm hunk", /only "git diff" shows/);
  await one.sh("git add conta.toml; git diff | git apply; git commit -qam again --allow-empty");
  assert.equal((await one.sh("git log --all --reflog --format=%s -- conta.toml")).out, "first\n");

  await one.sh("git checkout conta.toml; conta restore data/a");
  assert.equal(await changed(one), "");
  await one.sh("echo -n edit > data/a; PATH=/usr/bin:/bin git diff --quiet");
  await one.sh("git config conta.witness false; touch conta.toml; conta status");
  assert.ok(w.stat("one/conta.toml").mtimeMs < Date.now() + 1000);
});

withEachGit("git refuses to bring a file of its own over an edit", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(`git switch -qc tracked; conta rm --keep data/a; git add -f data/a
    git commit -qam tracked; git push -q origin tracked:theirs; git switch -q main; conta sync
    echo -n edit > data/a`);
  for (
    const command of [
      "checkout tracked",
      "checkout -",
      "switch theirs",
      "switch -c new tracked",
      "checkout -bfix tracked",
      "checkout tracked -b new",
      "rebase -f main tracked",
      "cherry-pick --stdin <<< tracked",
      "checkout tracked...tracked",
      "merge tracked",
      "pull origin theirs",
      "rebase tracked",
      "cherry-pick tracked",
    ]
  ) {
    await one.refused(`git ${command}`, DESTROY);
    assert.equal(one.text("data/a"), "edit", command);
  }
  await one.sh("git checkout -q tracked conta.toml; git switch -qc other; conta restore data/a");
  await one.sh("echo -n edit > data/b; git switch -q tracked; git switch -q main");
  assert.deepEqual(one.files(), { a: "a", b: "edit" });
});

withEachGit(
  "git still sees an edit after it has written conta.toml, and is not upset",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.sh(`git tag start; git switch -qc three
    for n in 1 2 3; do echo "# $n" >> conta.toml; git commit -qam $n; done
    git switch -q main; touch code; git add code; git commit -qm code; git tag base`);
    for (
      const command of [
        "git merge -q three",
        "git cherry-pick start..three",
        "git cherry-pick -n three~2",
        "git format-patch --stdout start..three | git am -q",
        "git reset -q --hard three; git rebase -q base",
        "git reset -q --hard three; git rebase -q --apply base",
        "git reset -q --hard three; git rebase -q -x true base",
        "echo '# 4' >> conta.toml; git stash -q; git stash pop -q",
      ]
    ) {
      await one.sh(`git reset -q --hard base; ${command}
      test -z "$(git diff-files --name-only conta.toml)" || grep -q '# 4' conta.toml
      echo -n edit > data/a; git diff | grep -q 'not added'; conta restore data/a`);
    }
  },
);

withEachGit("an edit outlasts a checkout from before import lfs", async (w) => {
  await w.sh("git init -qb main one");
  const one = new Clone(w, "one");
  one.write(FILES);
  await one.sh(`git lfs install --local; git lfs track 'data/*'; git add -A; git commit -qm lfs
    conta import lfs; git add -A; git commit -qm conta; git checkout -q HEAD~; git checkout -q main
    echo -n edit > data/a`);
  await one.refused("git checkout HEAD~", DESTROY);
  const { err } = await one.sh("git checkout -qf HEAD~");
  assert.doesNotMatch(err, /kept/);
}, ["git-lfs"]);

withEachGit("sparse-checkout and worktree remove refuse to delete work", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(`mkdir src; touch src/s data/README; git add -f src data/README; git commit -qm more
    git worktree add -q ../linked; echo -n edit > data/a`);
  await one.refused("git status; git sparse-checkout set src", DESTROY);
  assert.deepEqual([one.files(), await changed(one)], [
    { README: "", a: "edit", b: "b" },
    " M conta.toml\n",
  ]);
  await one.sh("git sparse-checkout set data; test ! -e src; grep -q edit data/a");

  for (const name of ["a", "new"]) {
    await one.refused(
      `echo -n work > ../linked/data/${name}; git worktree remove ../linked`,
      /modified or untracked/,
    );
    await one.sh(`rm ../linked/data/${name}`);
  }
  await one.sh("git worktree remove ../linked");
});

withEachGit(
  "git refuses for a commit in between, and with conta's own files unsettled",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.sh(
      `git switch -qc work; conta rm --keep data/a; git add -f data/a; git commit -qam tracked
    git tag tracked; git rm -q --cached data/a; conta add data/a; git commit -qam pinned
    git rebase -qf main; conta sync --check; echo -n edit > data/a`,
    );
    for (const command of ["rebase -f main", "revert HEAD", "cherry-pick main..work"]) {
      await one.refused(`git ${command}`, DESTROY);
    }
    await one.refused(
      `conta restore data/a; GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi main
    echo -n edit > data/a; git rebase --continue`,
      DESTROY,
    );
    await one.sh("conta restore data/a; git rebase --abort; echo -n edit > data/a");
    await one.refused("echo '# mine' >> conta.toml; conta status; git checkout tracked", DESTROY);
    await one.refused(
      "echo nonsense >> conta.sha256; git commit -qam x; git checkout tracked",
      DESTROY,
    );
  },
);

withEachGit("where git skips the filter, a sparse checkout leaves a copy of an edit", async (w) => {
  const one = await Clone.start(w, FILES);
  const { err } = await one.sh(
    `mkdir src more; touch src/s data/README more/m; git add -f src data/README
    git commit -qm more; conta add more; echo -n edit > data/a; git sparse-checkout set src`,
  );
  assert.equal(w.text(`${/"(.*)" has copies/.exec(err)[1]}/data/a`), "edit");
});

withEachGit("a line of the filter's that someone has committed traps nobody", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two", ":");
  await two.sh("echo '# conta status: x' >> conta.toml; git commit -qam x; git push -q");
  await one.sh(
    "git pull -q; git diff --quiet; git commit -q --allow-empty -m y; git checkout -q HEAD~2",
  );
});

withEachGit("git diff names a file that is out of date, where no hook has run", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("echo -n new > data/a");
  assert.match((await one.sh("git show | git apply -R; git diff")).out, /out of date: data\/a/);
});

withEachGit(
  "git refuses for a merge commit, a stranger's history and the rest of a sequence",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.sh(
      `git switch -qc tracked; conta rm --keep data/a; git add -f data/a; git commit -qam t
    git switch -qc changed; echo 2 > data/a; git commit -qam 2
    git switch -qc merged main; git merge -q --no-ff tracked
    git switch -qc two main; echo 1 > code; git add code; git commit -qm 1; git cherry-pick tracked
    git switch -q --orphan other; mkdir -p data; touch data/a; git add -f data/a; git commit -qm other
    git switch -q main; conta sync; echo 2 > code; git add code; git commit -qm 2
    echo -n edit > data/a`,
    );
    for (
      const script of [
        "git cherry-pick -m 1 merged",
        "git cherry-pick changed",
        "git merge --allow-unrelated-histories other",
        "conta store add ../second; git checkout tracked",
        `git commit -qam second; conta restore data/a; git cherry-pick main..two || git add code
        echo -n edit > data/a; git cherry-pick --continue`,
      ]
    ) {
      await one.refused(script, DESTROY);
      assert.equal(one.text("data/a"), "edit", script);
    }
  },
);

withEachGit(
  "a sparse checkout that widens brings its pins, and one refused changes nothing",
  async (w) => {
    const one = await Clone.start(w, { ...FILES, "data/sub/c": "c" });
    await one.sh(
      `mkdir src; touch src/s data/README data/sub/README; git add -f src data/{,sub/}README
    git commit -qm more; git sparse-checkout set src; git sparse-checkout set data/sub
    conta sync --check; git sparse-checkout set src`,
    );
    const { err } = await one.sh("git sparse-checkout set --stdin <<< data");
    assert.match(err, /"git checkout" brings/);
    await one.sh(`git checkout -q; conta sync --check
    git sparse-checkout add src; rm data/b; conta add; git commit -qam b
    git sparse-checkout disable; echo -n edit > data/a`);
    assert.deepEqual(await one.pinned(), ["data/a", "data/sub/c"]);
    await one.refused("git sparse-checkout set src", DESTROY);
    await one.refused("git sparse-checkout list", /not sparse/);
  },
);

withEachGit(
  "what a sparse checkout deleted with no hook is not unpinned, and comes back",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const narrow = "PATH=/usr/bin:/bin git sparse-checkout set src; test ! -e data";
    await one.sh(
      `mkdir src; touch src/s data/README; git add -f src data/README; git commit -qm more
    ${narrow}; git sparse-checkout disable; conta sync --check
    ${narrow}; mkdir data; echo -n edit > data/a; conta add`,
    );
    assert.deepEqual(await one.pinned(), ["data/a", "data/b"]);
  },
);
