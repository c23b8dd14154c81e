// A .conta/ in a project that has git: from a release that kept its state there, or from before `git init`.
import { rmdirSync } from "node:fs";
import { join } from "node:path";
import { ContaError, ignoring, UNWRITABLE } from "../../base/errors.ts";
import { removeIfPossible } from "../../disk/cleanup.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { isStateFolderName } from "../../worktree/names.ts";
import { trackedFiles } from "../git/run.ts";
import { GITIGNORE } from "../git/gitignore.ts";
import { STATE_FOLDER } from "./places.ts";
import { type Consent, readRecord } from "./record.ts";
import { RULES_FILE } from "./seen_rules.ts";
import { STAMPS_FILE, STATE_FILE } from "./working_copy.ts";

/** Undefined if there is none, or if it may have come with a commit. */
export function oldFolderIn(root: string): string | undefined {
  const folder = join(root, STATE_FOLDER);
  if (!lstatIfAny(folder)?.isDirectory()) return undefined;
  const isTracked = ignoring(
    ContaError,
    () => trackedFiles(root).values().some((name) => isStateFolderName(name.split("/")[0])),
  );
  return isTracked === false ? folder : undefined;
}

export function recordInTree(root: string): Consent | undefined {
  const folder = oldFolderIn(root);
  return folder ? readRecord({ isInTree: true, clone: join(folder, "clone") }).get("") : undefined;
}

/** Anything else in it is not conta's, and stays. */
export function removeOldFolder(folder: string): void {
  for (const name of [STATE_FILE, STAMPS_FILE, RULES_FILE, "clone", GITIGNORE]) {
    removeIfPossible(join(folder, name));
  }
  ignoring([...UNWRITABLE, "ENOTEMPTY"], () => rmdirSync(folder));
}
