// A folder or pattern has stopped being the project's, by a pull or a switch, and git may come to see what is left of it.
import { posix } from "node:path";
import { ContaError, ignoring } from "../../base/errors.ts";
import { firstFew, printable } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny } from "../../disk/read.ts";
import { replaceFiles } from "../../disk/replace.ts";
import { verdictsBelow } from "../../worktree/ignored.ts";
import { rawBytes, rawName } from "../../worktree/raw_names.ts";
import { SecretGuard } from "../../worktree/secrets.ts";
import { liftedAmong } from "../adding/lifted_rules.ts";
import type { SeenRules } from "../clone/seen_rules.ts";
import { gitNames, gitPath } from "../git/run.ts";
import { samplesOfFolder } from "../git/rules.ts";
import { literalPattern, withLines } from "../git/gitignore.ts";
import { foldersAbove } from "../pins/names.ts";
import { hiddenBy, type Lists } from "./rule_files.ts";
import type { Workspace } from "./survey.ts";

/** What `add` would have left out or refused stays hidden, by this clone's own list. The rest is named. */
export async function coverPrivateFiles(
  { project, copy, services: { reporter } }: Workspace,
  dropped: Lists,
  seen: SeenRules,
): Promise<void> {
  const { root, places: { prefix } } = project;
  const wasHidden = hiddenBy(dropped);
  const untracked = (...options: string[]): string[] =>
    (ignoring(ContaError, () => gitNames(root, ["ls-files", "-z", "--others", ...options])) ?? [])
      .filter((name) => wasHidden(name) && !copy.held.has(name));
  // Also those that git still ignores, since a later commit may take that line away.
  const names = untracked();
  const files = names.flatMap((name) => {
    const stats = lstatIfAny(project.path(name));
    return stats ? [{ name, stats }] : [];
  });
  const [verdictOn, guard] = [verdictsBelow(root), new SecretGuard(false)];
  const wasIgnored = liftedAmong(files, {
    seen,
    prefix,
    samplesFor: (name) => samplesOfFolder(posix.dirname(name)),
  });
  const hidden = new Set(
    files.filter(({ name, stats }) =>
      wasIgnored.has(name) || verdictOn(name, false) === "ignored" ||
      !guard.checkBelow(root, name, stats)
    ).map(({ name }) => name),
  );
  if (hidden.size > 0) {
    // One line for a whole folder, since git tries each line on each file.
    const inUse = new Set(names.filter((name) => !hidden.has(name)).flatMap(foldersAbove));
    const homes = new Set(dropped.folders.flatMap((folder) => [...foldersAbove(folder), folder]));
    const outermost = (name: string): string =>
      foldersAbove(name).find((each) => wasHidden(each) && !homes.has(each) && !inUse.has(each)) ??
        name;
    // One character for each byte, so that the edit keeps any encoding.
    const lines = [...hidden].map((name) => rawName(literalPattern(prefix + outermost(name))));
    const path = gitPath(root, "info/exclude");
    await replaceFiles([[
      path,
      rawBytes(withLines(readBytesIfAny(path)?.toString("latin1") ?? "", lines)),
    ]]);
  }
  // Asked afterwards, since a "!" line in a .gitignore outranks that list.
  const open = untracked("--exclude-standard");
  const covered = [...hidden.difference(new Set(open))];
  if (covered.length > 0) {
    reporter.note(
      `listed in git's info/exclude, so that they stay private:${firstFew(covered.map(printable))}`,
    );
  }
  if (open.length === 0) return;
  reporter.warn(
    `git no longer ignores these, which are not pinned, so "git add -A" would stage them:${
      firstFew(open.map(printable))
    }`,
  );
}
