// What a hook can make up for, in a working copy that has no memory of its own.
import { join } from "node:path";
import { lstatIfAny } from "../../../disk/open_file.ts";
import { copyFolderIn, type Places } from "../../clone/places.ts";
import { NOTHING_HELD, WorkingCopy } from "../../clone/working_copy.ts";
import { isModified, remember, survey, type Workspace } from "../../files/survey.ts";
import { takeStock } from "../../files/take_stock.ts";
import { SETTINGS_FILE } from "../../find.ts";
import type { PinDocument } from "../../pins/document.ts";
import { hookedProjects } from "./setup.ts";

export async function recall(
  workspace: Workspace,
  earlierPins: PinDocument["pins"],
): Promise<void> {
  const { project, copy } = workspace;
  // It takes for its own the files that are as the earlier commit pins them.
  for (const [name, { reference }] of earlierPins) {
    const stats = lstatIfAny(project.path(name));
    if (!stats || (stats.isDirectory() && reference.kind !== "object")) continue;
    copy.held.set(name, { hash: reference.hex, isFolder: stats.isDirectory() });
  }
  // Any other may be private, and merely lie where a commit has put a pin.
  for (const { name, held, found } of await survey(workspace, (name) => copy.held.has(name))) {
    if (found?.hash !== held?.hash) copy.held.delete(name);
  }
  await inherit(workspace);
}

/** Asked without the lock, so that `git mv` of any other file waits for nothing. */
export function mayHaveMoved(root: string, places: Places): boolean {
  const { held, changing } = new WorkingCopy(places);
  return !lstatIfAny(join(root, SETTINGS_FILE)) || held.size === 0 || changing.size > 0;
}

/** After `git mv`, which may be only one step of a move. So it writes and removes no file. */
export async function noteMove(workspace: Workspace): Promise<void> {
  const { project, list, copy } = workspace;
  if (!lstatIfAny(project.path(SETTINGS_FILE))) {
    // If the move is undone, they must not pass for the user's deletions.
    for (const [name, { hash }] of copy.held) copy.changing.getOrInsert(name, hash);
  } else if (copy.held.size === 0) {
    await recall(workspace, list.pins);
    await takeStock(workspace);
  } else {
    // It has been moved back.
    const findings = await survey(workspace, (name) => copy.changing.has(name));
    remember(copy, findings.filter(({ state }) => state === "right"));
  }
  await copy.save();
}

/** A partial copy stays partial in a new worktree and in a new folder, and a conflict moves along. */
async function inherit(workspace: Workspace): Promise<void> {
  const { project: { places }, list, copy } = workspace;
  const { git, top, prefix } = places;
  if (!git) return;
  const moved = hookedProjects(git.common)
    .filter((each) => !lstatIfAny(join(top, each, SETTINGS_FILE)))
    .map((each) => new WorkingCopy(places, copyFolderIn(git.own, each)));
  const main = new WorkingCopy(places, copyFolderIn(git.common, prefix));
  copy.only = [main, ...moved].map(({ only }) => only).find(Boolean);

  const wasBehind = (name: string): boolean =>
    moved.some(({ held }) =>
      held.has(name) && held.get(name)?.hash !== list.pins.get(name)?.reference.hex
    );
  for (const { name } of (await survey(workspace, wasBehind)).filter(isModified)) {
    copy.hold(name, NOTHING_HELD);
  }
}
