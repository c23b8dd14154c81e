// Finds the project and the git repository that a folder belongs to.
import { dirname, join } from "node:path";
import { ignoring } from "../base/errors.ts";
import { lstatIfAny, statIfAny } from "../disk/open_file.ts";
import { native } from "../platform/native.ts";

export const SETTINGS_FILE = "conta.toml";
export const LIST_FILE = "conta.sha256";

/** The nearest folder, from the working directory up, that has a conta.toml. A repository is no part of a project around it. */
export function findRoot(): string | undefined {
  // A working directory that is gone is in no project.
  const start = ignoring(Error, () => native.cwd());
  for (let folder = start; folder !== undefined; folder = parentOf(folder)) {
    if (holds(folder, SETTINGS_FILE)) return folder;
    if (holds(folder, ".git")) return undefined;
  }
}

/** The top of the git working tree that `start` is in. */
export function findGitTop(start: string): string | undefined {
  for (let folder: string | undefined = start; folder !== undefined; folder = parentOf(folder)) {
    if (holds(folder, ".git")) return folder;
  }
}

function holds(folder: string, name: string): boolean {
  const found = lstatIfAny(join(folder, name));
  if (!found) return false;
  // Anyone could leave one in /tmp, and so choose where the projects below it push to.
  const isShared = ((statIfAny(folder)?.mode ?? 0) & 0o1002) === 0o1002;
  return !isShared || found.uid === native.uid();
}

function parentOf(folder: string): string | undefined {
  return dirname(folder) === folder ? undefined : dirname(folder);
}
