import { ContaError } from "../base/errors.ts";
import { firstFew, printable } from "../base/text.ts";
import { lstatIfAny } from "../disk/open_file.ts";
import { WouldLoseWorkError } from "../worktree/errors.ts";
import type { Connection } from "./connect.ts";
import type { Edit } from "./edit.ts";
import { withoutIgnored } from "./gitignore.ts";
import { within } from "./names.ts";
import { projectOutputs } from "./outputs.ts";
import { withFolders } from "./settings_edit.ts";
import { survey } from "./survey.ts";

/** `conta rm`: unpins, and deletes unless `keep`. Resolves to the names. */
export async function removePins(
  edit: Edit,
  connection: Connection,
  paths: readonly string[],
  { keep, force }: { keep: boolean; force: boolean },
): Promise<string[]> {
  const { project, list, copy } = edit;
  const names = project.select(list, paths);
  const { worktree } = await projectOutputs(edit, connection, force);
  const present = keep ? [] : (await survey(edit, within(names))).filter(({ found }) => found);

  const unsafe: string[] = [];
  for (const { name, state } of force ? [] : present) {
    const isSafe = state !== "edited" &&
      await worktree.mayReplace(await worktree.inspect(project.path(name), { isFresh: true }));
    if (!isSafe) unsafe.push(printable(name));
  }
  if (unsafe.length > 0) {
    // So that `status` and `add` see what has just been found.
    await copy.stamps.save((name) => list.pins.has(name));
    throw new ContaError(
      `deleting would lose an edit, or the only copy, of:${firstFew(unsafe)}\n` +
        `Nothing was changed. Give --keep to only unpin, or --force to delete.`,
    );
  }
  // Killed after this, the files count as deleted or as the user's own, and never as leftovers.
  for (const { name } of present) {
    if (!await worktree.remove(project.path(name))) throw new WouldLoseWorkError(name);
  }
  for (const name of names) copy.held.delete(name);
  await copy.save();

  for (const name of names) list.delete(name);
  const isNamed = within(paths.map((path) => project.nameOf(path)));
  const { true: dropped = [], false: kept = [] } = Object.groupBy(
    project.settings.folders,
    (folder) => `${isNamed(folder)}`,
  );
  project.editSettings(withFolders(project.settingsText, kept));
  // What is left in a folder may be private, so git sees the folder again only if the user keeps it or it is gone.
  const freed = dropped.filter((folder) => keep || !lstatIfAny(project.path(folder)));
  edit.editGitignore((text) =>
    withoutIgnored(text, [...names, ...freed.map((folder) => `${folder}/`)])
  );
  await edit.save();
  return names;
}
