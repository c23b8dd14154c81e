// A user who starts to use conta in a clone accepts the stores that it names at that moment.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ContaError, DiskError, ignore, ignoring } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { withoutLinks } from "../../disk/paths.ts";
import { reservedProblem } from "../../worktree/names.ts";
import { SETTINGS_FILE } from "../find.ts";
import { ownFileIn, trackedProjects } from "../git/run.ts";
import { readOwnFile } from "../pins/own_files.ts";
import { parseSettings, type ProjectStore } from "../pins/settings.ts";
import { recordInTree } from "./old_folder.ts";
import type { Places } from "./places.ts";
import { changeRecord, consentIn, hasRecord } from "./record.ts";
import { storeKey } from "./trust.ts";

/**
 * It covers every project in the clone, so that one which a later commit brings has no first use.
 * A hook gives the `commit` that the user was on, since the files are by then another's.
 */
export async function noteFirstUse(
  places: Places,
  reporter: Reporter,
  commit?: string,
): Promise<void> {
  await changeRecord(places, reporter, (record) => {
    // Another command may have got the lock first.
    if (hasRecord(places)) return;
    for (const prefix of projectsIn(places)) {
      const root = join(places.top, prefix);
      const earlier = places.isInTree ? undefined : recordInTree(root);
      if (earlier) record.set(prefix, earlier);
      const stores = earlier ? [] : ignoring(ContaError, () => storesOf(root, commit)) ?? [];
      for (const store of stores.filter((store) => !liesInGitFolder(store))) {
        consentIn(record, prefix).firstUsed.add(storeKey(store, places.top));
      }
    }
    // A clone that cannot be written can still be read.
  }).catch(ignore(DiskError));
}

function projectsIn({ isInTree, top, prefix }: Places): Set<string> {
  return new Set([prefix, ...isInTree ? [] : trackedProjects(top)]);
}

function storesOf(root: string, commit: string | undefined): ProjectStore[] {
  const text = commit ? ownFileIn(root, commit, SETTINGS_FILE) : readOwnFile(root, SETTINGS_FILE);
  return parseSettings(text ?? "", root).stores;
}

function liesInGitFolder({ url }: ProjectStore): boolean {
  if (url.protocol !== "file:") return false;
  const objects = join(fileURLToPath(url), "o");
  return reservedProblem(withoutLinks(objects) ?? objects) !== undefined;
}
