import { join, posix } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { counted, firstFew, indented, printable, quote } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { relativeName } from "../../disk/paths.ts";
import { CONFLICT_ADVICE, EDIT_ADVICE } from "../../project/advice.ts";
import { lookAt } from "../../project/clone/open.ts";
import type { Connection } from "../../project/connect.ts";
import { hiddenBy } from "../../project/files/rule_files.ts";
import type { Workspace } from "../../project/files/survey.ts";
import { findGitTop } from "../../project/find.ts";
import { isAtOrBelow, within } from "../../project/pins/names.ts";
import { type Status, statusOf } from "../../project/status.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";
import { printJson, printLines } from "../stdout.ts";

type Groups = Status & { submodules: string[] };

const UNSYNCED = 'in a submodule, and not synced ("conta -C FOLDER sync" updates it)';

const HEADINGS: [keyof Groups, string][] = [
  ["conflicted", `In conflict (${CONFLICT_ADVICE})`],
  ["modified", `Modified (${EDIT_ADVICE})`],
  ["new", 'New ("conta add" pins it)'],
  ["missing", 'Missing ("conta sync" fetches it, "conta add" unpins one that you deleted)'],
  ["outdated", 'Out of date ("conta sync" updates it)'],
  ["leftover", 'No longer pinned ("conta sync" removes it)'],
  ["submodules", `Projects ${UNSYNCED}`],
  ["unpushed", 'Not pushed ("conta push" uploads it)'],
];

export async function status(call: Invocation): Promise<void> {
  const strays = await call.project() ? [] : await submodulesBelow(call, process.cwd());
  if (strays.length > 0) call.reporter.warn(`${UNSYNCED}:${firstFew(strays.map(printable))}`);
  const project = await requireProject(call);
  const connection = call.connect(project);
  const workspace = await lookAt(project, connection.services);
  const roots = rootsOf(workspace, call.operands);
  const isUnpushed = await unpushedTest(workspace, connection, call.flag("remote"));
  const found: Groups = {
    ...await statusOf(workspace, isUnpushed, roots),
    submodules: (await submodulesBelow(call, project.root)).filter(within(roots)),
  };
  if (project.places.git) {
    (await import("../../project/git/hooks/upkeep.ts")).checkHooks(project.places, call.reporter);
  }

  if (call.flag("json")) printJson(found);
  else printGroups(workspace, found, roots);
  const count = new Set(Object.values(found).flat()).size;
  if (call.flag("check") && count > 0) {
    throw new ContaError(`${counted(count, "path is", "paths are")} not as pinned, or not pushed`);
  }
}

/** A mistyped path must not pass for one that is up to date. */
function rootsOf({ project, list, copy }: Workspace, paths: readonly string[]): string[] {
  if (paths.length === 0) return [""];
  return paths.map((path) => {
    const root = project.nameOf(path);
    const known = [...list.pins.keys(), ...list.conflicts.keys(), ...copy.held.keys()];
    const whole = known.find((name) => isAtOrBelow(root, name));
    if (whole ?? known.some(within([root]))) return whole ?? root;
    const stats = lstatIfAny(path);
    if (stats?.isDirectory() || (stats && hiddenBy(project.settings)(root))) return root;
    throw new ContaError(`${quote(path)} is not pinned, nor a file in the project's folders`);
  });
}

async function unpushedTest(
  workspace: Workspace,
  connection: Connection,
  asksStore: boolean,
): Promise<(hash: string) => boolean> {
  if (asksStore) {
    const { lackedByHome } = await import("../../project/pushing/open_store.ts");
    const lacking = await lackedByHome(workspace, connection);
    return (hash) => lacking.has(hash);
  }
  const [home] = (await connection.client.origins()).repositories;
  const isUnpushed = workspace.project.unpushedTest(home);
  // State of an earlier format stays as it is where the clone cannot be written.
  return (hash) => isUnpushed(hash) || workspace.copy.earlier.unpushed.has(hash);
}

async function submodulesBelow(call: Invocation, folder: string): Promise<string[]> {
  const top = findGitTop(folder);
  if (top === undefined || !lstatIfAny(join(top, ".gitmodules"))) return [];
  const { unsyncedSubmodules } = await import("../../project/git/submodules.ts");
  return await unsyncedSubmodules(folder, call.services());
}

function printGroups({ project, list }: Workspace, found: Groups, roots: readonly string[]): void {
  // As git shows them, so that they can be pasted into the next command.
  const here = relativeName(project.root, ".");
  const shown = (name: string): string => printable(here ? posix.relative(here, name) : name);
  const modified = [...new Set(found.modified).difference(new Set(found.conflicted))];
  const groups = { ...found, modified };
  const texts = HEADINGS.filter(([key]) => groups[key].length > 0)
    .map(([key, heading]) => `${heading}:${indented(groups[key].map(shown))}`);
  const count = [...list.pins.keys()].filter(within(roots)).length;
  printLines([texts.join("\n\n") || `Up to date: ${counted(count, "pinned file")}.`]);
}
