// Random work in two clones. No step may lose what a user made, or fail for a reason that it has not.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { e2e } from "../support/world.ts";

const PATHS = ["data/a", "data/b", "data/d/x", "data/d/y", "data/e"];
const SEEDS = (Deno.env.get("MODEL_SEEDS") ?? "1,2").split(",");

/** conta's refusals to destroy a file that only its rule for replacing stands in the way of. */
const ONLY_COPY = /no store has|differs from its pin|the only copy/;
const ADD = /all that is pinned here is gone|may have been here before/;
const SYNC = new RegExp(`was edited|may not have pushed|${ONLY_COPY.source}`);
const PUSH = /was not added in this clone|may not have pushed/;
const DIRTY = /local changes|unstaged changes|uncommitted changes/;
const COMMIT = "git add -A && git commit -q --allow-empty -m x";

/** Each command, with the failures that it may have. */
function commandsFor(path, branch) {
  return [
    ["conta add", ADD],
    [`conta add data && ${COMMIT}`, ADD],
    [`conta add && ${COMMIT}`, ADD],
    [`git switch -q ${branch}`, DIRTY],
    [`git merge -q ${branch} || { test -e .git/MERGE_HEAD && git merge --abort; }`, DIRTY],
    [
      "git pull -q --rebase origin main || { test -e .git/rebase-merge && git rebase --abort; }",
      DIRTY,
    ],
    ["git push -q origin HEAD", new RegExp(`rejected|${PUSH.source}`)],
    ["conta push", PUSH],
    ["conta sync", SYNC],
    [`conta sync --only ${path}`, new RegExp(`matches no pin|${SYNC.source}`)],
    [`conta rm ${path}`, /is not pinned|would lose an edit/],
    ["conta cache prune --max-size 0"],
    ["conta cache verify"],
    ["git stash -q"],
    ["git reset -q --hard"],
    ["rm -f .git/conta/state.json; conta sync", SYNC],
    [`rm -rf $CONTA_CACHE; git reset -q --hard; conta sync`, SYNC],
    [`rm -rf $CONTA_CACHE; conta rm ${path}`, /is not pinned|would lose an edit/],
  ];
}

for (const seed of SEEDS) {
  e2e(`no content is lost in random work, seed ${seed}`, async (w) => {
    let draws = 0;
    const pick = (items) =>
      items[parseInt(sha256(`${seed} ${draws++}`).slice(0, 8), 16) % items.length];
    const clones = [await Clone.start(w, { "data/a": "first" }), await Clone.of(w, "two")];
    for (const clone of clones) await clone.sh("git branch side; git branch other");
    const log = [];
    // A cache may be deleted at any moment, so it counts for nothing.
    const keptIn = (clone) => new Set([...w.stored(clone.outbox), ...w.stored()]);
    let refusals = 0;

    for (let step = 0; step < 100; step++) {
      const [clone, path] = [pick(clones), pick(PATHS)];
      const kind = pick(["edit", "edit", "edit", "delete", ...Array(6).fill("command")]);
      if (kind !== "command") {
        log.push(`${clone.name}: ${kind} ${path}`);
        if (kind === "edit") clone.write({ [path]: `content ${step}` });
        else w.remove(`${clone.name}/${path}`);
        continue;
      }
      const [command, mayFail] = pick(commandsFor(path, pick(["main", "side", "other"])));
      log.push(`${clone.name}: ${command}`);
      const before = [...keptIn(clone), ...Object.values(clone.files()).map(sha256)];
      const { code, err } = await w.spawn(["bash", "-c", command], clone.options).done;
      const story = `${log.join("\n")}\n${err}`;
      assert.ok(code === 0 || mayFail?.test(err), `it failed for another reason:\n${story}`);
      if (ONLY_COPY.test(err)) refusals++;

      const after = keptIn(clone).union(new Set(Object.values(clone.files()).map(sha256)));
      assert.deepEqual(
        before.filter((hash) => !after.has(hash)),
        [],
        `content was lost:\n${story}`,
      );
    }
    assert.ok(
      refusals > 0 && w.stored().length > 1,
      "the run did too little to show anything",
    );

    // Whatever reached the origin can be had by a newcomer.
    const newcomer = await Clone.of(w, "three", ":");
    await newcomer.sh(
      "for commit in $(git rev-list --all); do git checkout -q $commit; conta sync; conta sync --check; done",
    );
  }, ["git"]);
}
