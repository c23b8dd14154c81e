// `git sparse-checkout` deletes each folder outside the cone in which it tracks a file, with all that
// it ignores there.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { firstFew, printable, quote } from "../../../base/text.ts";
import { destinationOf, writing } from "../../../disk/write.ts";
import { unaddedFiles } from "../../files/changes.ts";
import type { Workspace } from "../../files/survey.ts";
import { foldersAbove } from "../../pins/names.ts";
import type { GitCommand } from "../command.ts";
import { git, gitIfAny, gitNames, gitWithInput, trackedFiles } from "../run.ts";
import { coneAfter, foldersNamedBy, hasOtherPatterns } from "../sparse.ts";

/** Those of `work`, which are paths from git's top, that the command may delete. */
export function outsideCone(
  { project: { places } }: Workspace,
  work: readonly string[],
  command: GitCommand,
  here: string,
): string[] {
  if (work.length === 0 || command.options.includes("--no-cone")) return [];
  const onTheWay = new Set(foldersNamedBy(command, here).flatMap(foldersAbove));
  const stays = coneAfter(places, command, here);
  const tracked = new Set([...trackedFiles(places.top)].flatMap(foldersAbove));
  return work.filter((path) =>
    !stays(path) &&
    foldersAbove(path).some((folder) => tracked.has(folder) && !onTheWay.has(folder))
  );
}

/** By the time that it runs the filter, git has removed its own files, and has not yet recorded that. */
export async function undoNarrowing({ project: { places } }: Workspace): Promise<void> {
  const { top } = places;
  const gone = git(top, ["ls-files", "-z", "--deleted"]).toString();
  await gitWithInput(top, ["checkout-index", "-q", "-z", "--stdin"], gone);
  // It has also switched itself on, with whatever patterns an earlier one has left.
  if (gitNames(top, ["ls-files", "-z", "-t"]).some((line) => line.startsWith("S "))) return;
  gitIfAny(top, "config", "--worktree", "--unset", "core.sparseCheckout");
}

/** For the hook, which comes just before the deletion and cannot stop it. */
export async function expectCleaning(
  workspace: Workspace,
  command: GitCommand,
  here: string,
): Promise<void> {
  const { project, list, copy, services: { reporter } } = workspace;
  const { places } = project;
  const { top, prefix, clone } = places;
  if (hasOtherPatterns(command) && list.pins.keys().some((name) => !copy.held.has(name))) {
    reporter.warn('git has not saved its patterns yet: "git checkout" brings their pinned files');
  }
  // `add` must not unpin them.
  const stays = coneAfter(places, command, here);
  for (const [name, { hash }] of copy.held) {
    if (!stays(prefix + name)) copy.changing.getOrInsert(name, hash);
  }
  await copy.save();

  // git skips the filter while conta.toml itself is changed and not staged.
  const work = (await unaddedFiles(workspace)).map((name) => prefix + name);
  const doomed = outsideCone(workspace, work, command, here);
  if (doomed.length === 0) return;
  const folder = join(clone, "rescued", `${Date.now()}`);
  for (const path of doomed) {
    const target = join(folder, path);
    writing(destinationOf(target), () => cpSync(join(top, path), target, { recursive: true }));
  }
  reporter.warn(
    `git may delete these, which are changed and not added, so ${quote(folder)} has copies:${
      firstFew(doomed.map(printable))
    }`,
  );
}
