import assert from "node:assert/strict";
import { ignoring } from "../../lib/base/errors.ts";
import { renameFirmly } from "../../lib/disk/rename.ts";
import { windowsProblem } from "../../lib/worktree/names.ts";
import { test } from "../support/world.ts";

test("the names that Windows would misread are known, and ordinary ones pass", [], () => {
  const refused = [
    "a\\b",
    "C:x",
    "a:b",
    "d/NUL",
    "aux.tar.gz",
    "COM¹",
    "con .txt",
    "a.",
    "a /b",
    "PROGRA~1/x",
    "LONGN~12.TXT",
    "a|b",
    "a\n",
  ];
  assert.deepEqual(refused.filter((name) => !windowsProblem(name)), []);
  const fine = ["./a/.b", "console.txt", "com10", "notes.txt~", "package_1.0~1.tar.gz", "a b/café"];
  assert.deepEqual(fine.filter(windowsProblem), []);
});

function blocked(times, code, retries) {
  const pauses = [];
  const rename = () => {
    if (pauses.length < times) throw Object.assign(new Error(code), { code });
  };
  const error = ignoring(
    [code],
    () =>
      renameFirmly("/no/from", "/no/to", { rename, retries, pause: (ms) => pauses.push(ms) }) ??
        "none",
  );
  return [error ?? code, pauses.reduce((sum, ms) => sum + ms, 0)];
}

test("a rename that a scanner blocks is retried, briefly, and only where that happens", [], () => {
  assert.deepEqual(blocked(3, "EPERM", true), ["none", 35]);
  assert.deepEqual(blocked(Infinity, "EBUSY", true), ["EBUSY", 2555]);
  assert.deepEqual(blocked(1, "ENOENT", true), ["ENOENT", 0]);
  assert.deepEqual(blocked(1, "EPERM", false), ["EPERM", 0]);
});
