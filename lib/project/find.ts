import { dirname, join } from "node:path";
import { ignoring } from "../base/errors.ts";
import { statIfAny } from "../disk/open_file.ts";
import { native } from "../platform/native.ts";

export const SETTINGS_FILE = "conta.toml";
export const LIST_FILE = "conta.sha256";

/** The nearest folder, from the working directory up, that has a conta.toml. */
export function findRoot(): string | undefined {
  // A working directory that is gone is in no project.
  const start = ignoring(Error, () => native.cwd());
  for (let folder = start; folder !== undefined; folder = parentOf(folder)) {
    const file = statIfAny(join(folder, SETTINGS_FILE));
    if (!file?.isFile()) continue;
    // Anyone could leave one in /tmp, and so choose where the projects below it push to.
    const isShared = ((statIfAny(folder)?.mode ?? 0) & 0o1002) === 0o1002;
    if (!isShared || file.uid === native.uid()) return folder;
  }
}

function parentOf(folder: string): string | undefined {
  return dirname(folder) === folder ? undefined : dirname(folder);
}
