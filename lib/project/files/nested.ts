// Other projects and git repositories below a project. Their files are their own.
import { existsSync } from "node:fs";
import { ContaError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { SETTINGS_FILE } from "../find.ts";
import { foldersAbove } from "../pins/names.ts";
import type { Project } from "../project.ts";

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

/** For names that the user has asked to pin. */
export function refuseNested(project: Project, names: readonly string[]): void {
  const [root] = nestedRootsAmong(project, names);
  if (root === undefined) return;
  throw new ContaError(
    `${
      quote(root)
    } is a project or git repository of its own: run conta there, or copy the files out`,
  );
}
