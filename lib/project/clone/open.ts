// How a command comes by what its copy of the project remembers.
import { DiskError, ignore } from "../../base/errors.ts";
import type { Services } from "../../cache/services.ts";
import { lstatIfAny, namesIn } from "../../disk/open_file.ts";
import type { Workspace } from "../files/survey.ts";
import type { Project } from "../project.ts";
import { lock, STATE_FOLDER } from "./places.ts";
import { WorkingCopy } from "./working_copy.ts";

export interface LockedCopy extends Disposable {
  copy: WorkingCopy;
}

/** For a command that changes anything. Such commands take turns. */
export async function lockCopy(project: Project, services: Services): Promise<LockedCopy> {
  using scope = new DisposableStack();
  scope.use(await lock(project.places, "copy", services.reporter));
  const found = new WorkingCopy(project.places);
  const copy = mayBeOld(project, found, services)
    ? await (await import("./migrate.ts")).migrate(project, services)
    : found;
  const held = scope.move();
  return { copy, [Symbol.dispose]: () => held.dispose() };
}

/** For a command that only looks. It waits for no other, and needs no right to write. */
export async function readCopy(project: Project, services: Services): Promise<WorkingCopy> {
  const found = new WorkingCopy(project.places);
  if (!mayBeOld(project, found, services)) return found;
  // It may be one that git tracks, which is never taken over.
  if (
    !found.isOld && found.unmoved.size === 0 &&
    !(await import("./old_folder.ts")).oldFolderIn(project.root)
  ) {
    return found;
  }
  using locked = await lockCopy(project, services).catch(ignore(DiskError));
  return locked?.copy ?? found;
}

/** The project as it stands, for a command that only looks. */
export async function lookAt(project: Project, services: Services): Promise<Workspace> {
  return { project, list: project.readList(), copy: await readCopy(project, services), services };
}

function mayBeOld(project: Project, { isOld, unmoved }: WorkingCopy, { cache }: Services): boolean {
  if (
    isOld || (unmoved.size > 0 && namesIn(cache.path("unpushed")).some((hash) => unmoved.has(hash)))
  ) return true;
  return !project.places.isInTree && lstatIfAny(project.path(STATE_FOLDER)) !== undefined;
}
