import { posix } from "node:path";
import { lstatIfAny } from "../disk/open_file.ts";
import { foldersAbove } from "./names.ts";
import type { Workspace } from "./survey.ts";

/** Unmounted, a disk leaves an empty folder, just as deleting its files does. So it is noted while it shows. */
export function noteMounts({ project, copy }: Pick<Workspace, "project" | "copy">): void {
  const parents = new Set(copy.held.keys().map((name) => name.slice(0, name.lastIndexOf("/") + 1)));
  const folders = new Set(parents.values().flatMap(foldersAbove));
  const deviceOf = (folder: string): number | undefined => lstatIfAny(project.path(folder))?.dev;
  const isMount = (folder: string): boolean => {
    const device = deviceOf(folder);
    return device !== undefined && device !== deviceOf(posix.dirname(folder));
  };
  copy.mounts = new Set(folders.values().filter((each) => copy.mounts.has(each) || isMount(each)));
}
