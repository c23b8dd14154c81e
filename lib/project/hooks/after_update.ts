import { join } from "node:path";
import { ContaError, ignoring } from "../../base/errors.ts";
import { lstatIfAny, statIfAny } from "../../disk/open_file.ts";
import { applyPins, noteApplied } from "../apply.ts";
import type { Connection } from "../connect.ts";
import { LIST_FILE, SETTINGS_FILE } from "../find.ts";
import { gitIfAny, ownFileIn } from "../git.ts";
import { STATE_FOLDER } from "../names.ts";
import { PinDocument } from "../pin_document.ts";
import { Project } from "../project.ts";
import { WorkingCopy } from "../working_copy.ts";

/** After git has changed the list: applies the pins that changed. `args` are the hook's. */
export async function afterUpdate(
  hook: string,
  root: string,
  args: readonly string[],
  open: (project: Project) => Connection,
): Promise<void> {
  // The new commit may have no project, and its predecessor's files must go all the same.
  if (![SETTINGS_FILE, STATE_FOLDER].some((name) => statIfAny(join(root, name)))) return;
  // Each commit of a rebase would fetch versions that the next one replaces.
  if (hook === "post-commit" && isRebasing(root)) return;
  const project = Project.open(root);
  const connection = open(project);
  const { services } = connection;
  using _lock = await WorkingCopy.lock(root, services.reporter);
  const list = statIfAny(project.path(SETTINGS_FILE)) ? project.readList() : new PinDocument();
  const copy = new WorkingCopy(root);
  if (copy.isNew) recall(copy, project, previousCommit(hook, args));
  // A commit of the user's own changes no pin of a copy that was never synced.
  if (hook === "post-commit" && copy.held.size === 0) return;
  const done = await applyPins({ project, list, copy, services }, connection, {
    onlyChanged: true,
  });
  noteApplied(done, services.reporter);
}

function isRebasing(root: string): boolean {
  const folder = gitIfAny(root, "rev-parse", "--absolute-git-dir") ?? "";
  return ["rebase-merge", "rebase-apply"].some((name) => statIfAny(join(folder, name)));
}

function previousCommit(hook: string, args: readonly string[]): string {
  if (hook === "post-checkout") return args[0];
  return hook === "post-commit" ? "HEAD" : "ORIG_HEAD";
}

/** With no memory of its own, the copy takes the earlier commit's word for the files that are there. */
function recall(copy: WorkingCopy, project: Project, commit: string): void {
  const text = ownFileIn(project.root, commit, LIST_FILE) ?? "";
  for (
    const [name, { reference }] of ignoring(ContaError, () => PinDocument.parse(text).pins) ?? []
  ) {
    const stats = lstatIfAny(project.path(name));
    if (!stats || (stats.isDirectory() && reference.kind !== "object")) continue;
    copy.held.set(name, { hash: reference.hex, isFolder: stats.isDirectory() });
  }
}
