// Promise 11 under random git commands, edits, kills and outages, in two clones.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone, withEachGit } from "../support/projects.ts";
import { killedAt } from "../support/world.ts";

const PATHS = ["data/a", "data/b", "data/c", "data/d/e"];
const SEEDS = (Deno.env.get("MODEL_SEEDS") ?? "1,2,4").split(",");
const STEPS = Number(Deno.env.get("MODEL_STEPS") ?? 120);
const SAID = /have not followed|cannot get|\bstore\b/;
const ADD = "conta add && git add -A && git commit -qm x";

function gitCommands(revision, branch) {
  const planned = (edit) => `GIT_SEQUENCE_EDITOR="sed -i '${edit}'" git rebase -qi ${revision}`;
  return [
    ...[`git switch -q ${branch}`, `git switch -q ${branch}`, `git checkout -q ${revision}`],
    ...[
      `git reset -q --hard ${revision}`,
      "git reset -q --hard",
      `git reset -q --keep ${revision}`,
    ],
    ...["git stash -q", "git stash pop -q", "git stash push -q conta.sha256"],
    ...[`git merge -q ${revision}`, `git merge -q --autostash ${revision}`],
    ...[
      "git pull -q --no-rebase --autostash origin main",
      "git pull -q --rebase --autostash origin main",
    ],
    ...[`git revert -n ${revision}`, `git cherry-pick ${revision}`, `git rebase -q ${revision}`],
    ...[planned("1s/pick/edit/"), planned("1a break"), `git rebase -q -x true ${revision}`],
    `git restore -s ${revision} conta.sha256`,
    `git format-patch -1 --stdout ${revision} | git am -q3`,
    `git bisect start HEAD ${revision} && git bisect run sh -c 'test -e data/c'; git bisect reset`,
    // A linked worktree cannot be removed with an edit in it.
    `git worktree add -q --detach ../linked ${revision} && test -e ../linked/conta.toml &&
      test -e ../linked/data/a && echo edit > ../linked/data/a &&
      git worktree remove ../linked && echo REMOVED >&2; rm -rf ../linked; git worktree prune`,
    // It tracks data/a itself.
    "git sparse-checkout disable && { git checkout -q before; git checkout -q -; }",
    ...[
      "git sparse-checkout set src",
      "git sparse-checkout set data",
      "git sparse-checkout disable",
    ],
    ...[
      "git push -q origin HEAD:main",
      "git push -qf origin HEAD:main",
      "git fetch -q",
      "git status",
    ],
  ];
}

/** The ways out of whatever git has stopped in, if it has. */
function waysOn(w, clone) {
  const stops = { "rebase-apply": "am", "rebase-merge": "rebase", MERGE_HEAD: "merge" };
  const name = Object.entries({ ...stops, CHERRY_PICK_HEAD: "cherry-pick", REVERT_HEAD: "revert" })
    .find(([file]) => w.exists(`${clone.name}/.git/${file}`))?.[1];
  if (!name) return [];
  return [
    `git ${name} --abort`,
    `git ${name} --continue`,
    `git ${name} --continue || git ${name} --skip`,
  ];
}

/** By path. In a conflict, those of our side. */
function pinsOf(w, clone) {
  const text = ["toml", "sha256"].every((kind) => w.exists(`${clone.name}/conta.${kind}`))
    ? clone.text("conta.sha256")
    : "";
  const lines = text.replace(/^=======[^]*?^>>>>>>>/gm, "").matchAll(/^(\w{64}) {2}(.*)$/gm);
  return {
    pins: new Map(Array.from(lines, ([, hash, path]) => [path, hash])),
    isMerging: text.includes("<<<"),
  };
}

for (const seed of SEEDS) {
  withEachGit(`files follow random git commands, and no edit is lost, seed ${seed}`, async (w) => {
    let draws = 0;
    const pick = (items) =>
      items[parseInt(sha256(`${seed} ${draws++}`).slice(0, 8), 16) % items.length];
    const one = await Clone.start(w, Object.fromEntries(PATHS.map((path) => [path, path])));
    await one.sh(
      `mkdir src; touch src/s data/README; git add -f src data/README; git commit -qm code
      git switch -q --orphan before; mkdir -p data; echo -n tracked > data/a; git add -f data/a
      git commit -qm before; git switch -q main; git push -q origin main before`,
    );
    const clones = [one, await Clone.of(w, "two")];
    for (const clone of clones) await clone.sh("git branch side");
    w.write("killer/conta", `#!/bin/sh\nexec $UNDER ${w.path(".bin/conta")} "$@"\n`, 0o755);
    /** For each clone: its unadded edits, and the paths that may be absent or, after a kill, stale. */
    const models = new Map(
      clones.map((each) => [each, { edits: new Map(), absent: new Set(), stale: new Map() }]),
    );
    const [log, seen] = [[], new Set()];
    /** Edits that a killed command had pinned and not yet recorded, so that they remain edits. */
    const halfAdded = new Set();

    for (let step = 0; step < STEPS; step++) {
      const [clone, path] = [pick(clones), pick(PATHS)];
      const { edits, absent, stale } = models.get(clone);
      const hashAt = (name) =>
        w.exists(`${clone.name}/${name}`) ? sha256(clone.text(name)) : undefined;
      const kind = pick(["edit", "edit", "add", "add", "conta", "git", "git", "git", "git", "git"]);
      if (kind === "edit" && w.exists(`${clone.name}/conta.toml`)) {
        log.push(`${clone.name}: edit ${path}`);
        clone.write({ [path]: `content ${step}` });
        edits.set(path, hashAt(path));
        continue;
      }
      const before = pinsOf(w, clone);
      const ways = waysOn(w, clone);
      const restore = `conta restore ${pick(["", "--ours", "--theirs", "--theirs"])} ${
        pick([path, "data"])
      }`;
      let command = pick(
        gitCommands(
          pick(["HEAD~", "HEAD~2", "side", "main", "origin/main"]),
          pick(["main", "side"]),
        ),
      );
      if (ways.length > 0 && pick([0, 1, 1])) command = pick(ways);
      if (kind === "add") command = pick([ADD, ADD, "conta add"]);
      if (kind === "conta") {
        command = pick([restore, restore, "conta sync", `conta rm ${path}`, "rm -rf $CONTA_CACHE"]);
      }
      if (before.isMerging && pick([0, 1])) command = restore;
      const drawn = pick(["", "", "", "", "", "outage", "kill"]);
      // Half an `rm` is a deletion of the user's, which `add` is right to complete.
      const trouble = drawn === "kill" && command.startsWith("conta rm") ? "" : drawn;
      const nth = pick([1, 2, 3, 4]);
      const script = {
        "": command,
        outage:
          `rm -rf $CONTA_CACHE; mv ../store ../away; trap 'mv ../away ../store' EXIT; ${command}`,
        kill: `set -f; export UNDER='${killedAt("rename", nth).join(" ")}' PATH=${
          w.path("killer")
        }:$PATH; ${command}`,
      }[trouble];
      const { code, err } = await w.spawn(["bash", "-c", script], clone.options).done;
      log.push(
        `${clone.name}: ${command} (${trouble} ${code})${
          err.replace(/^(?=conta)|^.*\n/gm, (all) => all === "" ? "\n    " : "")
        }`,
      );
      const story = `${log.join("\n")}\n${err}`;

      assert.ok(!err.includes("REMOVED"), `a worktree's edit was lost:\n${story}`);
      const { pins, isMerging } = pinsOf(w, clone);
      const kept = new Set([...w.stored(clone.outbox), ...w.stored()]);
      for (const [name, hash] of edits) {
        const isDiscarded = /restore (?!--ours|-s)/.test(command) &&
          name.startsWith(command.split(" ").at(-1));
        if (hashAt(name) === hash && !(pins.get(name) === hash && kept.has(hash))) continue;
        assert.ok(kept.has(hash) || isDiscarded, `the edit of ${name} was lost:\n${story}`);
        edits.delete(name);
        if (trouble === "kill" && code !== 0) halfAdded.add(`${clone.name} ${hash}`);
      }
      const isSaid = SAID.test(err) || (trouble === "kill" && code !== 0);
      // Also while the commit has no project, since `add` can make one of a list that is left.
      for (const name of isSaid ? PATHS : []) absent.add(name);
      for (const [name, hash] of pins) {
        const found = hashAt(name);
        const isExcused = found === undefined &&
          (await clone.sh("git sparse-checkout list || true")).out === "src\n";
        if (isExcused) absent.add(name);
        if (found !== undefined) absent.delete(name);
        // A kill can come before conta has done anything, and a failed `sync` keeps the old file.
        if (isSaid && (trouble === "kill" || command.startsWith("conta"))) {
          stale.set(name, `${found} ${hash}`);
        }
        const isRight = found === undefined
          ? absent.has(name)
          : found === hash || found === edits.get(name) || halfAdded.has(`${clone.name} ${found}`);
        assert.ok(isRight || stale.get(name) === `${found} ${hash}`, `${name} is wrong:\n${story}`);
      }
      for (
        const [name, hash] of kind === "add" && command.startsWith("conta add") ? before.pins : []
      ) {
        const isOwn = pins.get(name) === hash || before.isMerging ||
          log.some((line) => line === `${clone.name}: edit ${name}`) &&
            !w.stored().includes(pins.get(name) ?? hash);
        assert.ok(isOwn, `add changed the pin of ${name}:\n${story}`);
      }
      if (command === restore && err.includes("is staged")) {
        await clone.sh("git diff --quiet conta.sha256");
      }
      if (isMerging) seen.add("merge");
      for (const sign of ["conflict:", "have not followed", "would destroy"]) {
        if (err.includes(sign)) seen.add(sign);
      }
    }
    assert.ok(seen.size >= 2, `the run met only ${[...seen]}`);
    for (const clone of clones) {
      assert.equal(
        (await clone.sh("git log --all --reflog --format=%h -G'conta status:'")).out,
        "",
      );
    }
  }, ["strace"]);
}
