import { ContaError } from "../base/errors.ts";
import { firstFew, printable, quote } from "../base/text.ts";
import { typedPattern } from "./adding/targets.ts";
import type { Connection } from "./connect.ts";
import type { Edit } from "./edit.ts";
import { withoutIgnored } from "./git/gitignore.ts";
import { within } from "./pins/names.ts";
import { projectOutputs } from "./files/outputs.ts";
import { isGlob } from "./pins/patterns.ts";
import { matcherFor } from "./pins/selection.ts";
import { withList } from "./pins/settings_edit.ts";
import { survey } from "./files/survey.ts";

/** `conta rm`: unpins, and deletes unless `keep`. Resolves to the names, and to what git goes on ignoring. */
export async function removePins(
  edit: Edit,
  connection: Connection,
  operands: readonly string[],
  { keep, force }: { keep: boolean; force: boolean },
): Promise<{ names: string[]; stillIgnored: string[] }> {
  const { project, list, copy } = edit;
  const patternOf = (operand: string): string | undefined =>
    project.settings.patterns.find((each) =>
      isGlob(operand) && each === typedPattern(project, operand)
    );
  const patterns = operands.flatMap((operand) => patternOf(operand) ?? []);
  const paths = operands.filter((operand) => !patternOf(operand));
  const names = [
    ...new Set([
      ...project.select(list.pins.keys(), paths),
      ...list.pins.keys().filter(matcherFor(patterns)),
    ]),
  ];
  const { worktree } = await projectOutputs(edit, connection, force);
  const present = keep ? [] : (await survey(edit, within(names))).filter(({ found }) => found);

  const unsafe: string[] = [];
  for (const { name, state } of force ? [] : present) {
    const isSafe = state !== "edited" && state !== "conflicted" &&
      await worktree.mayReplace(await worktree.inspect(project.path(name)));
    if (!isSafe) unsafe.push(printable(name));
  }
  if (unsafe.length > 0) {
    throw new ContaError(
      `deleting would lose an edit, or the only copy, of:${firstFew(unsafe)}\n` +
        `Nothing was changed. Give --keep to only unpin, or --force to delete.`,
    );
  }
  const wholes = new Set(names.filter((name) => copy.held.get(name)?.isFolder));
  // Killed after this, the files count as deleted or as the user's own, and never as leftovers.
  for (const { name } of present) {
    if (await worktree.remove(project.path(name))) continue;
    // Only its fresh hash has shown the edit. `status` and `add` must see that too.
    await copy.stamps.save((each) => list.pins.has(each));
    throw new ContaError(
      `deleting would lose an edit of ${quote(name)}, so it stays, and nothing is unpinned. ` +
        `"conta sync" brings back the files deleted before it.`,
    );
  }
  for (const name of names) copy.forget(name);
  await copy.save();

  for (const name of names) list.delete(name);
  const isNamed = within(paths.map((path) => project.nameOf(path)));
  const { true: dropped = [], false: kept = [] } = Object.groupBy(
    project.settings.folders,
    (folder) => `${isNamed(folder)}`,
  );
  project.editSettings(withList(project.settingsText, "folders", kept));
  const others = project.settings.patterns.filter((pattern) => !patterns.includes(pattern));
  project.editSettings(withList(project.settingsText, "patterns", others));

  // A folder may hold private files, here or in a teammate's clone, so its line stays.
  edit.editGitignore((text) => withoutIgnored(text, names.filter((name) => !wholes.has(name))));
  await edit.save();
  return { names, stillIgnored: [...new Set([...dropped, ...wholes, ...patterns])] };
}
