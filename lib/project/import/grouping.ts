import { lstatIfAny } from "../../disk/open_file.ts";
import { textOf } from "../../worktree/raw_names.ts";
import { walk } from "../../worktree/walk.ts";
import { trackedFiles } from "../git/run.ts";
import { foldersAbove } from "../pins/names.ts";
import type { Workspace } from "../files/survey.ts";

/**
 * The outermost folders that hold imported files and nothing else, on disk or in git. Each takes one
 * line in .gitignore, where a folder that also holds sources needs one for each file.
 */
export function foldersOfTheirOwn(
  { project, list }: Workspace,
  imported: readonly string[],
): string[] {
  const tops = new Set(imported.flatMap((name) => foldersAbove(name).slice(0, 1)));
  const onDisk = [...tops].filter((top) => lstatIfAny(project.path(top))?.isDirectory()).flatMap((
    top,
  ) =>
    [...walk(project.path(top))].filter(({ stats }) => !stats.isDirectory()).map(({ path }) =>
      `${top}/${textOf(path)}`
    )
  );
  const others = [...trackedFiles(project.root), ...onDisk].filter((name) => !list.pins.has(name));
  const mixed = new Set(others.flatMap(foldersAbove));
  return [
    ...new Set(
      imported.flatMap((name) => foldersAbove(name).find((folder) => !mixed.has(folder)) ?? []),
    ),
  ];
}
