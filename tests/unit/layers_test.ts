import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PROJECT, test } from "../support/world.ts";

/** Top first. An import may point only down this list, or within one entry of it. */
const LAYERS =
  "cli mod.ts config.ts project client maintain store formats worktree cache backends net disk streams platform base"
    .split(" ");

const imports = new Map(
  readdirSync(join(PROJECT, "lib"), { recursive: true }).filter((path) => path.endsWith(".ts")).map(
    (path) => {
      const text = readFileSync(join(PROJECT, "lib", path), "utf8");
      return [
        path,
        Array.from(
          text.matchAll(/(?:from |import\()"(\.[^"]+)"/g),
          ([, target]) => join(dirname(path), target),
        ),
      ];
    },
  ),
);

test("imports point down the layers, and no format imports another", [], () => {
  assert.ok(imports.get("cli/run.ts").includes("config.ts"));
  for (const [path, targets] of imports) {
    for (const target of targets) {
      const [from, to] = [path, target].map((each) => each.split("/"));
      assert.ok(
        LAYERS.includes(from[0]) && LAYERS.indexOf(from[0]) <= LAYERS.indexOf(to[0]),
        `${path} imports ${target}`,
      );
      if (from[0] === "formats" && to[0] === "formats") {
        assert.equal(from[1], to[1], `${path} imports ${target}`);
      }
    }
  }
});

test("no files import each other in a circle, types included", [], () => {
  const done = new Set();
  function visit(path, trail) {
    assert.ok(!trail.includes(path), [...trail.slice(trail.indexOf(path)), path].join(" > "));
    if (done.has(path)) return;
    for (const target of imports.get(path)) visit(target, [...trail, path]);
    done.add(path);
  }
  for (const path of imports.keys()) visit(path, []);
});
