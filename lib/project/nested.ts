// Other projects and git repositories below a project. Their files are their own.
import { existsSync } from "node:fs";
import { ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { SETTINGS_FILE } from "./find.ts";
import { foldersAbove } from "./names.ts";
import type { Project } from "./project.ts";

const BARE_REPOSITORY = ["HEAD", "objects", "refs"];

export function isNestedRoot(project: Project, folder: string): boolean {
  const has = (name: string): boolean => existsSync(project.path(`${folder}/${name}`));
  return has(".git") || has(SETTINGS_FILE) || BARE_REPOSITORY.every(has);
}

export function nestedRootsAmong(project: Project, names: readonly string[]): string[] {
  return [...new Set(names.flatMap(foldersAbove))].filter((folder) =>
    isNestedRoot(project, folder)
  );
}

/** For a name that the user has asked to pin. */
export function refuseNested(project: Project, name: string): void {
  const root = [...foldersAbove(name), name].find((folder) => isNestedRoot(project, folder));
  if (root === undefined) return;
  const what = root === name ? "is" : `lies in ${quote(root)}, which is`;
  throw new ContaError(
    `${
      quote(name)
    } ${what} a project or git repository of its own: run conta there, or copy the files out`,
  );
}
