// What no ref, reflog, stash or list pins leaves the outbox in time.
import { join } from "node:path";
import { ContaError, DiskError, ignore, ignoring } from "../../base/errors.ts";
import type { Services } from "../../cache/services.ts";
import { outboxOf } from "../clone/outbox.ts";
import { LIST_FILE } from "../find.ts";
import { patchesOf } from "../git/history.ts";
import { isInGit, ownFileIn, worktreesOf } from "../git/run.ts";
import { readOwnFile } from "../pins/own_files.ts";
import { statIfAny } from "../../disk/open_file.ts";
import type { Project } from "../project.ts";

export async function expireOutbox(project: Project, services: Services): Promise<void> {
  // If git cannot be asked, everything counts as pinned.
  await outboxOf(project.places, services)
    .expire(() => ignoring(ContaError, () => pinnedAnywhere(project))).catch(ignore(DiskError));
}

/** Any hash in any version of any list counts, so that neither a conflict nor a rename hides one. */
function pinnedAnywhere({ root, places }: Project): Set<string> {
  const texts = [readOwnFile(root, LIST_FILE)];
  if (isInGit(root)) {
    texts.push(patchesOf(places.top, ["--all", "--reflog"], `:(glob)**/${LIST_FILE}`));
    for (const top of worktreesOf(root).filter((each) => statIfAny(each))) {
      texts.push(
        readOwnFile(join(top, places.prefix), LIST_FILE),
        ownFileIn(top, "", LIST_FILE, places.prefix),
      );
    }
  }
  return new Set(texts.flatMap((text) => text?.toLowerCase().match(/[0-9a-f]{64}/g) ?? []));
}
