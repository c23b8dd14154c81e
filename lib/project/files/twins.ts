// On a disk that ignores case, a pinned file may lie under another spelling than its pin's.
import { basename, dirname } from "node:path";
import { lstatIfAny, namesIn } from "../../disk/open_file.ts";
import { foldedName, foldersAbove } from "../pins/names.ts";
import type { Project } from "../project.ts";
import type { Workspace } from "./survey.ts";

/** Those of `names` that have no pin, and yet are pinned files, each with its pin's name. */
export function twinsAmong(
  { project, list }: Workspace,
  names: Iterable<string>,
): Map<string, string> {
  const unpinned = [...names].filter((name) => !list.pins.has(name));
  if (unpinned.length === 0) return new Map();
  const pins = new Map(list.pins.keys().map((name) => [foldedName(name), name]));
  const isMisspelt = misspeltTest(project);
  return new Map(unpinned.flatMap((name) => {
    const pin = pins.get(foldedName(name));
    return pin !== undefined && isMisspelt(pin) ? [[name, pin]] : [];
  }));
}

/** Tells the names at which there is something, though no folder lists it with that spelling. */
export function misspeltTest(project: Project): (name: string) => boolean {
  const listings = new Map<string, Set<string>>();
  const isListed = (path: string): boolean =>
    listings.getOrInsertComputed(dirname(path), (folder) => new Set(namesIn(folder)))
      .has(basename(path));
  return (name) =>
    lstatIfAny(project.path(name)) !== undefined &&
    ![...foldersAbove(name), name].every((each) => isListed(project.path(each)));
}
