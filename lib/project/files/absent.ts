// A folder whose files are all gone may be on a disk that is not mounted, or have met `git clean`.
import { posix } from "node:path";
import { lstatIfAny } from "../../disk/open_file.ts";
import { foldersAbove, within } from "../pins/names.ts";
import type { Project } from "../project.ts";
import { TreeView, type Workspace } from "./survey.ts";

export interface Losses {
  /** The held names whose files are gone, and those at which something is. */
  gone: readonly string[];
  present: readonly string[];
  /** The user has said that these may be empty. */
  named: ReadonlySet<string>;
  /** Where a disk was seen, and is not now. */
  unmounted: ReadonlySet<string>;
  isDataFolder(folder: string): boolean;
  stands(folder: string): boolean;
}

/** The outermost folders that look absent. If that is the whole project, its top names. */
export function absentAmong(losses: Losses): string[] {
  const { gone, present, named, unmounted, isDataFolder, stands } = losses;
  const above = (name: string): string[] => ["", ...foldersAbove(name)];
  const inUse = new Set(present.flatMap(above)).difference(unmounted);
  const isMeant = within(named.values().filter((name) => !inUse.has(name)));
  const lost = new Map<string, number>();
  for (const folder of gone.filter((name) => !isMeant(name)).flatMap(above)) {
    if (!inUse.has(folder)) lost.set(folder, (lost.get(folder) ?? 0) + 1);
  }
  // A mount point stays behind. So does the folder of one deleted file, which is far more common.
  const doubted = new Set(
    lost.keys().filter((folder) =>
      isDataFolder(folder) || unmounted.has(folder) || (lost.get(folder) !== 1 && stands(folder))
    ),
  );
  if (doubted.has("")) {
    return [...new Set(gone.map((name) => name.split("/")[0]))].filter((name) => !isMeant(name));
  }
  return [...doubted].filter((folder) => !foldersAbove(folder).some((each) => doubted.has(each)));
}

/** Looks at every held file. Of those that are gone, only the ones that `counts` picks are losses. */
export function absentFolders(
  { project, copy }: Workspace,
  counts: (name: string) => boolean = () => true,
  named: ReadonlySet<string> = new Set(),
): string[] {
  const tree = new TreeView(project);
  const { true: present = [], false: gone = [] } = Object.groupBy(
    copy.held.keys(),
    (name) => `${tree.stat(name) !== undefined}`,
  );
  const folders = new Set(project.settings.folders);
  return absentAmong({
    gone: gone.filter((name) => counts(name) && !copy.changing.has(name)),
    present,
    named,
    unmounted: new Set(copy.mounts.values().filter((folder) => !isMount(project, folder))),
    isDataFolder: (folder) => folders.has(folder),
    stands: (folder) => tree.stat(folder)?.isDirectory() ?? false,
  });
}

/** A disk is noted while it shows, and forgotten once all its files are there without it. */
export function noteMounts({ project, copy }: Pick<Workspace, "project" | "copy">): void {
  const parents = new Set(copy.held.keys().map((name) => name.slice(0, name.lastIndexOf("/") + 1)));
  const isAway = (folder: string): boolean =>
    copy.mounts.has(folder) &&
    copy.held.keys().some((name) =>
      name.startsWith(`${folder}/`) && !lstatIfAny(project.path(name))
    );
  const folders = new Set(parents.values().flatMap(foldersAbove));
  copy.mounts = new Set(folders.values().filter((each) => isMount(project, each) || isAway(each)));
}

function isMount(project: Project, folder: string): boolean {
  const [own, outer] = [folder, posix.dirname(folder)].map((each) =>
    lstatIfAny(project.path(each))?.dev
  );
  return own !== undefined && own !== outer;
}
