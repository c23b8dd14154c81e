// The decisions by which files follow git, by table.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { mayInherit } from "../../lib/project/clone/moved.ts";
import { consentIn } from "../../lib/project/clone/record.ts";
import { NOTHING_HELD } from "../../lib/project/clone/working_copy.ts";
import { changesBetween } from "../../lib/project/diff.ts";
import { stateOf } from "../../lib/project/files/survey.ts";
import { parseGitCommand } from "../../lib/project/git/command.ts";
import { withDeclined, withoutProject, withProject } from "../../lib/project/git/hooks/setup.ts";
import { commitsIn, goesOn } from "../../lib/project/git/sequence.ts";
import { foldersNamedBy, includedBy } from "../../lib/project/git/sparse.ts";
import { arrivalsOf } from "../../lib/project/git/witness/arrivals.ts";
import { PinDocument } from "../../lib/project/pins/document.ts";
import { mergeLists, sideOf } from "../../lib/project/pins/merge.ts";
import { anyText, covers, holds } from "../support/properties.ts";
import { test } from "../support/world.ts";

const commandOf = (line) => parseGitCommand(line.replaceAll(" ", "\n"));
const reference = (hex) => ({ kind: "sha256", hex });
const pins = fc.array(
  fc.tuple(
    fc.constantFrom("a", "b", "c", "d/e"),
    fc.constantFrom(..."123").map((digit) => reference(digit.repeat(64))),
  ),
  { maxLength: 5 },
).map((pairs) => new Map(pairs));

test("a path's state follows from its pin, what was held and what is there", [], () => {
  const none = NOTHING_HELD.hash;
  for (
    const [pin, held, found, state] of [
      ["1", "1", "1", "right"],
      ["2", "1", "2", "right"],
      ["2", "1", "1", "outdated"],
      ["1", "1", "x", "edited"],
      ["2", "1", "x", "conflicted"],
      ["2", none, "x", "conflicted"],
      [none, none, "x", "conflicted"],
      ["1", "", "x", "different"],
      ["1", "1", "", "deleted"],
      ["2", "1", "", "missing"],
      ["", "1", "1", "leftover"],
      ["", "1", "x", "released"],
    ]
  ) {
    const given = (hash) => hash ? { hash } : undefined;
    const facts = {
      pin: pin && { reference: reference(pin) },
      held: given(held),
      found: given(found),
    };
    assert.equal(stateOf(facts), state, `${[pin, held, found]}`);
  }
});

test("a rebase goes on unless this step or the next that does anything is a stop", [], () => {
  for (
    const [done, todo, expected] of [
      ["", "pick 1\npick 2\n", true],
      ["pick 1\n", "edit 2\n", true],
      ["exec make\npick 1\n", "fixup 2\n", true],
      ["pick 1\n", "# pick 2\n", false],
      ["pick 1\n", "drop 2\nlabel x\nupdate-ref y\n", false],
      ["pick 1\n", "drop 2\nx make\npick 3\n", false],
      ["pick 1\r\n", "break\r\npick 2\r\n", false],
      ["e 1\n", "pick 2\n", false],
      ["break\n", "pick 2\n", false],
    ]
  ) assert.equal(goesOn(done, todo), expected, done + todo);
});

test("the commits that are still to come are those that a step names", [], () => {
  const todo =
    "pick a x\r\n# pick b\n  fixup -C c\nx make\ndrop d\nbreak\nmerge -c e y\nrevert f\n";
  assert.deepEqual(commitsIn(todo), ["a", "c", "e", "f"]);
});

test("a git command's arguments say which trees it may bring", [], () => {
  for (
    const [line, expected] of [
      ["checkout -q old", ["diff HEAD old"]],
      ["checkout -", ["diff HEAD @{-1}"]],
      ["checkout -b new old", ["diff HEAD old"]],
      ["checkout -bfix old", ["diff HEAD old"]],
      ["checkout -qf old", []],
      ["checkout old -- file", []],
      ["checkout old file", []],
      ["switch --discard-changes old", []],
      ["reset --hard old", []],
      ["reset --keep old", []],
      ["merge", ["diff HEAD...@{upstream}"]],
      ["merge --abort", []],
      ["merge -m text", ["diff HEAD...@{upstream}"]],
      ["checkout old -qb new", ["diff HEAD old"]],
      ["switch --create new", []],
      ["rebase old", ["diff HEAD old", "diff HEAD HEAD", "log old..HEAD"]],
      ["rebase -X ours --onto new old tip", ["diff HEAD new", "diff HEAD tip", "log old..tip"]],
      ["rebase -x make old", ["diff HEAD old", "diff HEAD HEAD", "log old..HEAD"]],
      ["rebase --root tip", ["diff HEAD tip", "log tip"]],
      ["rebase --continue", ["log --no-walk next"]],
      ["revert --skip", ["log --no-walk -R next"]],
      ["revert -m 1 a", ["log --no-walk -R --diff-merges=first-parent a"]],
      ["cherry-pick --stdin", ["log --all"]],
      ["cherry-pick ^a b", ["log --all"]],
      ["cherry-pick a b..c", ["log --no-walk a", "log --no-walk b..c"]],
      ["revert a", ["log --no-walk -R a"]],
      ["commit -m checkout", []],
    ]
  ) {
    assert.deepEqual(
      arrivalsOf(commandOf(line), ["next"]).map((trees) => trees.join(" ")),
      expected,
      line,
    );
  }
  const split = arrivalsOf(commandOf("rebase -x npm run test old --from-ps"), []);
  assert.ok(split.some((trees) => trees.join(" ") === "diff HEAD old"));
  assert.deepEqual(foldersNamedBy(commandOf("sparse-checkout set a/ ../b -- c"), "x/"), [
    "x/a",
    "b",
    "x/c",
  ]);
});

test("a sparse checkout includes what its last matching line does", [], () => {
  const paths = ["top", "a/own", "a/b/c/deep", "a/other/x", "z/x"];
  assert.deepEqual(paths.filter(includedBy("/*\n!/*/\n/a/\n!/a/*/\n/a/b/\n")), paths.slice(0, 3));
  assert.deepEqual(paths.filter(includedBy("x\r\n!/z/\r\n")), ["a/other/x"]);
});

test(
  "a conflict that conta writes is read back as the same conflict",
  [],
  () =>
    covers(
      ["clean", "conflict"],
      fc.tuple(pins, pins, pins, fc.constantFrom("\n", "\r\n")),
      ([...sides]) => {
        const newline = sides.pop();
        const [base, ours, theirs] = sides.map((side) => {
          const document = Object.assign(new PinDocument(), { newline });
          for (const [name, pinned] of side) document.set(name, pinned);
          return document.format();
        });
        const merged = mergeLists(base, ours, theirs);
        const text = merged.format();
        const read = mergeLists(base, sideOf(text, "ours"), sideOf(text, "theirs"));
        assert.equal(read.format().replaceAll("\r", ""), text.replaceAll("\r", ""));
        return merged.conflicts.size > 0 ? "conflict" : "clean";
      },
    ),
);

test("a conflict's base is left out, and one that is cut short keeps its markers", [], () => {
  const text = "a\n<<<<<<< HEAD\no\n||||||| base\nb\n=======\nt\n>>>>>>> x\nz\n";
  assert.deepEqual([sideOf(text, "ours"), sideOf(text, "theirs")], ["a\no\nz\n", "a\nt\nz\n"]);
  assert.match(sideOf(text.replace(">>>>>>> x\n", ""), "ours"), /<<<<<<</);
});

test(
  "a diff, applied to the earlier pins, gives the later ones",
  [],
  () =>
    holds(fc.tuple(pins, pins), ([earlier, later]) => {
      const result = new Map(earlier);
      for (const { path, from, after } of changesBetween(earlier, later)) {
        assert.ok(from === undefined || result.delete(from));
        if (after) result.set(path, after);
        else assert.ok(result.delete(path));
      }
      assert.deepEqual(result, later);
    }),
);

test(
  "a project's lines come out of git's attributes as they went in",
  [],
  () =>
    holds(anyText.map((text) => `${text.replace(/[\r\n]/g, "")}/`), (prefix) => {
      const others = withProject("*.c text\n", "other project/", true);
      for (const text of [withProject(others, prefix, true), withDeclined(others, prefix)]) {
        assert.equal(withoutProject(text, prefix), others);
      }
    }),
);

test("a moved project inherits only where no content gains a store by it", [], () => {
  const consent = (trusted, own) => ({
    ...consentIn(new Map(), ""),
    trusted: new Set(trusted),
    own: new Set(own),
  });
  for (
    const [heir, expected] of [
      [consent("", ""), true],
      [consent("AB", "x"), true],
      [consent("", "x"), false],
      [consent("A", "x"), false],
      [consent("ABC", ""), false],
    ]
  ) assert.equal(mayInherit(heir, consent("AB", "y")), expected);
});
