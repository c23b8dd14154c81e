// A submodule has its own hooks, or none, so `git submodule update` can leave its project behind.
import { join, resolve } from "node:path";
import { ContaError, ignore } from "../../base/errors.ts";
import type { Services } from "../../cache/services.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { relativeName } from "../../disk/paths.ts";
import { lookAt } from "../clone/open.ts";
import { survey } from "../files/survey.ts";
import { SETTINGS_FILE } from "../find.ts";
import { matcherFor } from "../pins/selection.ts";
import { Project } from "../project.ts";
import { trackedProjects } from "./run.ts";

/** The projects in submodules below `folder` that need a `sync`, by their paths from there. */
export async function unsyncedSubmodules(folder: string, services: Services): Promise<string[]> {
  const all = new Set(trackedProjects(folder, "--recurse-submodules"));
  const unsynced: string[] = [];
  for (const prefix of all.difference(new Set(trackedProjects(folder)))) {
    const root = resolve(folder, prefix);
    if (!lstatIfAny(join(root, SETTINGS_FILE))) continue;
    const isSynced = await isUpToDate(root, services).catch(ignore(ContaError));
    if (!isSynced) unsynced.push(relativeName(folder, root));
  }
  return unsynced;
}

async function isUpToDate(root: string, services: Services): Promise<boolean> {
  const workspace = await lookAt(Project.open(root), services);
  const { only } = workspace.copy;
  const isWanted = only?.length ? matcherFor(only) : () => true;
  return (await survey(workspace)).every(({ name, state }) =>
    !["outdated", "leftover", "deleted"].includes(state) && !(state === "missing" && isWanted(name))
  );
}
