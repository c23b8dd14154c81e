// A project's decisions, by table.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { otherMeaningOf } from "../../lib/net/destination.ts";
import { absentAmong } from "../../lib/project/files/absent.ts";
import { amongSources, isNote, verdictOn } from "../../lib/project/adding/verdict.ts";
import { formatRecord, parseRecord } from "../../lib/project/clone/record.ts";
import { formatSeen, nextSeen, parseSeen } from "../../lib/project/clone/seen_rules.ts";
import { storeKey, trustIn } from "../../lib/project/clone/trust.ts";
import { GitRules } from "../../lib/project/git/rules.ts";
import { baseOf, patternFrom, patternProblem, sampleOf } from "../../lib/project/pins/patterns.ts";
import { matcherFor } from "../../lib/project/pins/selection.ts";
import { parseSettings } from "../../lib/project/pins/settings.ts";
import { withList } from "../../lib/project/pins/settings_edit.ts";
import { anyText, hex, holds, mutated } from "../support/properties.ts";
import { test, World } from "../support/world.ts";

test(
  "add takes a file only if it was named, edited or claimed by what the user asked for",
  [],
  () => {
    for (
      const [facts, verdict] of [
        [{ isNamed: true }, "pin"],
        [{ isNamed: true, state: "outdated" }, "pin"],
        [{ isNamed: true, isTracked: true }, "tracked"],
        [{ isTracked: true, claim: "asked" }, "git's"],
        [{ state: "edited", claim: "unasked" }, "pin"],
        [{ isNamed: true, state: "conflicted" }, "conflict"],
        [{ isUnmerged: true, state: "edited" }, "conflict"],
        [{ isUnmerged: true, isNamed: true, state: "conflicted" }, "pin"],
        [{ state: "outdated", claim: "asked" }, "stale"],
        [{ state: "leftover", claim: "asked" }, "stale"],
        [{ state: "different", claim: "unasked" }, "unasked"],
        [{ state: "released", claim: "asked" }, "pin"],
        [{ claim: "unasked", isHidden: true }, "unasked"],
        [{ isHidden: true }, "ambiguous"],
        [{}, "git's"],
      ]
    ) assert.equal(verdictOn(facts), verdict, JSON.stringify(facts));
  },
);

test("the nearest folder with files of its own says whether a new one is among sources", [], () => {
  const isAmong = amongSources(["top.py", "d/code/x.py", "m/net.py"], ["d/raw/a", "m/a", "m/w/a"]);
  const names = [
    "d/new",
    "d/raw/new",
    "d/code/new",
    "d/code/deep/new",
    "m/new",
    "m/w/new",
    "m/u/new",
  ];
  assert.deepEqual(names.filter((name) => isAmong(name, name[0])), [
    "d/code/new",
    "d/code/deep/new",
    "m/new",
    "m/u/new",
  ]);
  const files = [
    "d/README",
    "d/readme.md",
    "d/LICENSE-CC",
    "d/.gitkeep",
    "d/license.py",
    "d/x.md",
  ];
  assert.deepEqual(files.filter(isNote), files.slice(0, 4));
});

test("a folder that would lose all its pins is doubted unless it was named", [], () => {
  // What is gone, what is there, what was named, the folders that stand, and the answer.
  for (
    const row of [
      ["data/a", "lone", "", "", "data"],
      ["data/a data/s/b", "lone", "data", "", ""],
      ["data/a data/s/b", "lone", "data/s", "", "data"],
      ["data/s/a data/s/b", "data/c", "", "", ""],
      ["data/s/a data/s/b", "data/c", "data", "data/s", "data/s"],
      ["data/s/a data/s/b", "data/c", "data/s/a data/s/b", "data/s", ""],
      ["data/s/a", "data/c", "", "data/s", ""],
      ["disk/a", "disk/b", "", "disk", "disk"],
      ["disk/a", "disk/b", "disk", "disk", ""],
      ["lone", "", "", "", ""],
      ["lone other/x", "", "", "", "lone other"],
    ]
  ) {
    const [gone, present, named, standing, expected] = row.map((text) =>
      text.split(" ").filter(Boolean)
    );
    const stands = (folder) => folder === "" || standing.includes(folder);
    const losses = {
      gone,
      present,
      named: new Set(named),
      stands,
      unmounted: new Set(["disk"]),
      isDataFolder: (name) => name === "data",
    };
    assert.deepEqual(absentAmong(losses), expected, row.join(" | "));
  }
});

test("a location that only looks like a folder is told from one that is", [], () => {
  const slips =
    "me@nas:/srv/x nas:x s3:/b s3:b S3//b https:/h.org/x remote: ~ ~/x ~me/x $HOME/x %HOME%/x " +
    "host.example.org/x example.org/x files.example.org localhost:9000/b 10.0.0.1/x D:\\x \\\\nas\\x 'x'";
  for (const text of slips.split(" ")) assert.ok(otherMeaningOf(text, false), text);
  const folders =
    "store ../store /srv/a:b ./nas:x ./~ a/b:c my.store v1.2/x .store/x s3 s3://b/p https://h.org";
  for (const text of folders.split(" ")) assert.equal(otherMeaningOf(text, false), undefined, text);
  for (const text of ["D:\\x", "d:/x", "\\\\nas\\x"]) {
    assert.equal(otherMeaningOf(text, true), undefined);
  }
});

test("a store is another as soon as anything changes that says where it is", [], () => {
  const storeOf = (lines, root = "/top") => parseSettings(`[[store]]\n${lines}`, root).stores[0];
  const keys = ['url = "s3://b/p"', 'url = "../s"'].map((lines) =>
    storeKey(storeOf(lines), "/top")
  );
  const consent = { firstUsed: new Set(keys), trusted: new Set(keys.slice(1)) };
  for (
    const [lines, trust] of [
      ['url = "s3://b/p/"', "first use"],
      ['url = "s3://b/p/o"', "none"],
      ['url = "s3://b/p"\nendpoint = "https://h.test"', "none"],
      ['url = "s3://b/p"\nregion = "cn-north-1"', "none"],
      ['url = "s3://b/p"\nprofile = "prod"', "none"],
      ['url = "./../s/"', "full"],
      ['url = "../t"', "none"],
    ]
  ) assert.equal(trustIn(consent, storeOf(lines), "/top"), trust, lines);
  assert.equal(trustIn(consent, storeOf('url = "../s"', "/moved/top"), "/moved/top"), "full");
});

test(
  "a clone's record gives back what it holds, to its own folder only, and damage is no crash",
  [],
  async () => {
    const setOf = (item) => fc.array(item).map((items) => new Set(items));
    const consent = fc.record({
      firstUsed: setOf(anyText),
      trusted: setOf(anyText),
      own: setOf(hex(64)),
      fetched: setOf(hex(64)),
      claimed: setOf(hex(64)),
      skipped: setOf(hex(64)),
    }, { noNullPrototype: true });
    await holds(fc.array(fc.tuple(anyText, consent)), (entries) => {
      const record = new Map(entries);
      assert.deepEqual(parseRecord(formatRecord(record, 7), 7), record);
      assert.equal(parseRecord(formatRecord(record, 7), 8).size, 0);
    });
    const sample = new Map([["a/", { firstUsed: ["x"], trusted: ["y"], own: ["0".repeat(64)] }]]);
    await holds(mutated(formatRecord(sample, 0)), (text) => {
      for (const { own } of parseRecord(text, 0).values()) {
        assert.match([...own].join(""), /^([0-9a-f]{64})*$/);
      }
    });
  },
);

test("a typed pattern starts from the working directory, and a bad one is refused", [], () => {
  for (
    const [glob, folder, pattern, base] of [
      ["*.pt", "", "*.pt", ""],
      ["*.pt", "m/v", "m/v/**/*.pt", "m/v"],
      ["./*.pt", "", "/*.pt", ""],
      ["*.zarr/", "", "*.zarr/", ""],
      ["./run-*/", "", "/run-*/", ""],
      ["../w/run-*/x.[ab]", "m", "w/run-*/x.[ab]", "w"],
      ["*.pt", "a[1]", "a\\[1]/**/*.pt", ""],
    ]
  ) {
    assert.deepEqual([patternFrom(glob, folder), baseOf(pattern), patternProblem(pattern)], [
      pattern,
      base,
      undefined,
    ]);
    assert.ok(matcherFor([pattern])(sampleOf(pattern)), pattern);
  }
  for (
    const pattern of ["", "/", "!*.pt", "#*", "../*", "*\n!x", "m\\x*", ".git/*", "./*.pt", "*.pt "]
  ) {
    assert.ok(patternProblem(pattern), pattern);
  }
});

test(
  "conta.toml gives back any pattern",
  [],
  () =>
    holds(fc.uniqueArray(anyText.filter((text) => !patternProblem(text))), (patterns) => {
      const text = withList('folders = ["a"]\n[[store]]\nurl = "s"', "patterns", patterns);
      assert.deepEqual(parseSettings(text, "/").patterns, patterns);
    }),
);

test("git's ignore rules are read as git reads them", ["git"], async () => {
  using w = new World([]);
  const names = ["a.pt", "k", "d/a.pt", "d/k", "d/e/a.pt", "d/e/k", "f/e/b"];
  for (const name of names) w.write(name, "");
  await w.sh("git init -q");
  const line = fc.tuple(
    fc.constantFrom("", "", "!"),
    fc.constantFrom("*.pt", "k", "/k", "e/", "d/*", "d/e", "**/e/*", "?", "/d/", "e/k"),
  ).map((parts) => parts.join(""));
  const file = fc.array(line, { maxLength: 3 });
  await holds(fc.tuple(file, file, file), async (files) => {
    for (const [at, path] of [".gitignore", "d/.gitignore", ".git/info/exclude"].entries()) {
      w.write(path, files[at].join("\n"));
    }
    const { out } = await w.sh(`git check-ignore ${names.join(" ")} || true`);
    const rules = new GitRules({ top: w.dir, prefix: "" }, new Set());
    const ours = names.filter((name) => rules.singlingOut(name, false, []));
    const gits = out.split("\n").filter(Boolean);
    const mayOverrule = files.slice(0, 2).flat().some((text) => text.startsWith("!"));
    assert.deepEqual(mayOverrule ? ours.filter((name) => gits.includes(name)) : ours, gits);
  });
});

test("a rule is doubted once git, and not the user, has taken it away or undone it", [], () => {
  // The lines and doubts before, the lines now, those in git's index, and the doubts now.
  for (
    const row of [
      ["a b", "", "a", "a", "b"],
      ["a b", "", "a", "a b", ""],
      ["a b", "", "", "", "a b"],
      ["a", "b", "a c", "a", "b"],
      ["a", "b", "a b", "a b", ""],
      ["a", "", "a !x", "a !x", "!x"],
      ["a", "", "a !x", "a", ""],
      ["a !x", "", "a !x c", "a !x c", ""],
      ["a !x", "!x", "a", "a", ""],
      ["!x a", "", "a !x", "a !x", "!x"],
      ["!x a", "", "!x a !x", "!x a !x", "!x"],
      ["a !x", "", "!x a", "!x a", ""],
    ]
  ) {
    const [lines, doubts, now, staged, expected] = row.map((text) =>
      text.split(" ").filter(Boolean)
    );
    assert.deepEqual(nextSeen({ lines, doubts }, now, staged).doubts, expected, row.join(" | "));
  }
});

test("the rules that were seen are given back, and damage is no crash", [], async () => {
  const fields = { lines: fc.array(anyText), doubts: fc.array(anyText), arrivedAtMs: fc.nat() };
  const seen = fc.record(fields, { noNullPrototype: true, requiredKeys: ["lines", "doubts"] });
  await holds(fc.array(fc.tuple(anyText, seen)), (entries) => {
    assert.deepEqual(parseSeen(formatSeen(new Map(entries))), new Map(entries));
  });
  await holds(mutated(formatSeen(new Map([["a", { lines: ["x"], doubts: ["y"] }]]))), (text) => {
    for (const { doubts } of parseSeen(text).values()) {
      assert.ok(doubts.every((line) => typeof line === "string"));
    }
  });
});
