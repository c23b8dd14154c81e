// A .gitignore of "*" and a list of exceptions would keep the project's own files out of every commit.
import { ContaError, ignoring } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { replaceFiles } from "../../disk/replace.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import { LIST_FILE, SETTINGS_FILE } from "../find.ts";
import { ownFileChange, readOwnFile } from "../pins/own_files.ts";
import { GITIGNORE, withLines, withoutLines } from "./gitignore.ts";
import { gitNames, isInGit } from "./run.ts";

export async function revealOwnFiles(root: string, reporter: Reporter): Promise<void> {
  function hidden(): string[] {
    const options = ["-z", "--others", "--ignored", "--exclude-standard"];
    const files = [SETTINGS_FILE, LIST_FILE, GITIGNORE, IGNORE_FILE];
    return ignoring(ContaError, () => gitNames(root, ["ls-files", ...options, "--", ...files])) ??
      [];
  }
  const names = isInGit(root) ? hidden() : [];
  // Alone, a hidden .contaignore or .gitignore is meant to be private.
  if (!names.includes(SETTINGS_FILE) && !names.includes(LIST_FILE)) return;
  const before = readOwnFile(root, GITIGNORE) ?? "";
  const save = (text: string): Promise<void> =>
    replaceFiles([ownFileChange(root, GITIGNORE, text)]);
  // The last line that matches decides.
  const lines = [...new Set([...names, GITIGNORE])].map((name) => `!/${name}`);
  await save(withLines(withoutLines(before, lines), lines));
  if (hidden().length === 0) {
    return reporter.note(
      `git ignored ${names.join(" and ")}, so ${GITIGNORE} now has an exception`,
    );
  }
  await save(before);
  reporter.warn(
    `git ignores this project's folder, so a commit will not have the pins: run "git add -f ${
      names.join(" ")
    }" in it`,
  );
}
