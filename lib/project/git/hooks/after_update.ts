import { join } from "node:path";
import { ContaError, ignoring } from "../../../base/errors.ts";
import { lstatIfAny, statIfAny } from "../../../disk/open_file.ts";
import { applyPins, noteApplied } from "../../sync.ts";
import { lockCopy } from "../../clone/open.ts";
import { placesOf, STATE_FOLDER } from "../../clone/places.ts";
import { STATE_FILE } from "../../clone/working_copy.ts";
import type { Connection } from "../../connect.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { gitIfAny, ownFileIn } from "../run.ts";
import { PinDocument } from "../../pins/document.ts";
import { Project } from "../../project.ts";
import { survey, type Workspace } from "../../files/survey.ts";
import { takeStock } from "../../files/take_stock.ts";

/** After git has changed the list: applies the pins that changed. `args` are the hook's. */
export async function afterUpdate(
  hook: string,
  root: string,
  args: readonly string[],
  open: (project: Project) => Connection,
): Promise<void> {
  // The new commit may have no project, and its predecessor's files must go all the same.
  const signs = [SETTINGS_FILE, STATE_FOLDER].map((name) => join(root, name));
  if (![...signs, join(placesOf(root).copy, STATE_FILE)].some(lstatIfAny)) {
    return;
  }
  // Each commit of a rebase would fetch versions that the next one replaces.
  if (hook === "post-commit" && isRebasing()) return;
  const project = Project.open(root);
  const connection = open(project);
  const { services } = connection;
  const previous = previousCommit(hook, args);
  await project.noteUse(services.reporter, /^0+$/.test(previous) ? undefined : previous);
  using locked = await lockCopy(project, services);
  const { copy } = locked;
  const list = statIfAny(project.path(SETTINGS_FILE)) ? project.readList() : new PinDocument();
  const workspace = { project, list, copy, services };
  if (!copy.format) await recall(workspace, previous);
  // A commit of the user's own changes no pin of a copy that was never synced.
  if (hook === "post-commit" && copy.held.size === 0) return void await takeStock(workspace);
  const done = await applyPins(workspace, connection, {
    onlyChanged: true,
    previous,
  });
  noteApplied(done, services.reporter);
}

function isRebasing(): boolean {
  const folder = gitIfAny(".", "rev-parse", "--absolute-git-dir") ?? "";
  return ["rebase-merge", "rebase-apply"].some((name) => statIfAny(join(folder, name)));
}

function previousCommit(hook: string, args: readonly string[]): string {
  if (hook === "post-checkout") return args[0];
  return hook === "post-commit" ? "HEAD" : "ORIG_HEAD";
}

/** With no memory of its own, the copy takes for its own the files that are as the earlier commit pins them. */
async function recall(workspace: Workspace, commit: string): Promise<void> {
  const { project, copy } = workspace;
  const text = ownFileIn(project.root, commit, LIST_FILE) ?? "";
  for (
    const [name, { reference }] of ignoring(ContaError, () => PinDocument.parse(text).pins) ?? []
  ) {
    const stats = lstatIfAny(project.path(name));
    if (!stats || (stats.isDirectory() && reference.kind !== "object")) continue;
    copy.held.set(name, { hash: reference.hex, isFolder: stats.isDirectory() });
  }
  // Any other may be private, and merely lie where a commit has put a pin.
  for (const { name, held, found } of await survey(workspace, (name) => copy.held.has(name))) {
    if (found?.hash !== held?.hash) copy.held.delete(name);
  }
}
