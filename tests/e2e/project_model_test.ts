// Random work in two clones, after which nothing that a user made may be lost.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { e2e } from "../support/world.ts";

const PATHS = ["data/a", "data/b", "data/d/x", "data/d/y", "data/e"];
const SEEDS = (Deno.env.get("MODEL_SEEDS") ?? "1,2").split(",");

for (const seed of SEEDS) {
  e2e(`no content is lost in random work, seed ${seed}`, async (w) => {
    let draws = 0;
    const pick = (items) =>
      items[parseInt(sha256(`${seed} ${draws++}`).slice(0, 8), 16) % items.length];
    const clones = [await Clone.start(w, { "data/a": "first" }), await Clone.of(w, "two")];
    const log = [];
    /** What was made and not thrown away by its maker. Once added, that is for good. */
    const [made, added] = [new Set(["first"]), new Set(["first"])];
    const discard = (clone, path) => {
      const old = clone.files()[path.slice("data/".length)];
      if (!added.has(old)) made.delete(old);
    };

    for (let step = 0; step < 70; step++) {
      const [clone, path] = [pick(clones), pick(PATHS)];
      const branch = pick(["main", "side", "other"]);
      const action = pick([
        "edit",
        "edit",
        "edit",
        "delete",
        "conta add",
        "conta add && git add -A && git commit -qm x",
        "conta add && git add -A && git commit -qm y",
        `git switch -q ${branch} || git switch -qc ${branch}`,
        `git merge -q ${branch} || git merge --abort`,
        "git pull -q --rebase origin main || git rebase --abort",
        "git push -q origin HEAD",
        "conta push",
        "conta sync",
        `conta sync --only ${path}`,
        `conta rm ${path}`,
        "conta cache prune --max-size 0",
        "conta cache verify",
        "rm -rf .conta",
        "git stash -q",
        "git reset -q --hard",
      ]);
      log.push(`${clone.name}: ${action} (${path})`);
      if (action === "edit" || action === "delete") discard(clone, path);
      if (action === "delete") w.remove(`${clone.name}/${path}`);
      else if (action === "edit") {
        clone.write({ [path]: `content ${step}` });
        made.add(`content ${step}`);
      } else await clone.sh(`{ ${action}; } || true`);

      const stored = new Set(
        ["store/o", "one.cache/conta.d/objects", "two.cache/conta.d/objects"].flatMap((folder) =>
          w.files(folder)
        ),
      );
      const onDisk = new Set(clones.flatMap((each) => Object.values(each.files())));
      for (const content of made) {
        if (stored.has(sha256(content))) added.add(content);
        else {assert.ok(
            !added.has(content) && onDisk.has(content),
            `"${content}" was lost:\n${log.join("\n")}`,
          );}
      }
    }
    assert.ok(added.size > 3, "the run added too little to show anything");

    // Whatever reached the origin can be had by a newcomer.
    const newcomer = await Clone.of(w, "three", ":");
    await newcomer.sh(
      "for commit in $(git rev-list --all); do git checkout -q $commit; conta sync; conta sync --check; done",
    );
  }, ["git"]);
}
