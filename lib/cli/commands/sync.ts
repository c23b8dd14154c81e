import { resolve } from "node:path";
import { UsageError } from "../../base/errors.ts";
import { printable } from "../../base/text.ts";
import { statIfAny } from "../../disk/open_file.ts";
import { relativeName } from "../../disk/paths.ts";
import { applyPins, noteApplied } from "../../project/sync.ts";
import { planSync, type Step } from "../../project/syncing/plan.ts";
import { lockCopy, readCopy } from "../../project/clone/open.ts";
import { LIST_FILE } from "../../project/find.ts";
import { expectsHooks, hookedProjects } from "../../project/git/hooks/setup.ts";
import type { Project } from "../../project/project.ts";
import type { Invocation } from "../command.ts";
import { printLines } from "../stdout.ts";
import { failOnDifferences, onlyOption } from "../sync_shared.ts";

export async function sync(call: Invocation): Promise<void> {
  const { operands, flag } = call;
  if (flag("check") && (flag("force") || flag("dry-run"))) {
    throw new UsageError(`give --check or --${flag("force") ? "force" : "dry-run"}, not both`);
  }
  const [list = LIST_FILE] = operands;
  const project = await call.project();
  // A list in a subfolder, or one that is named, stays a list of its own.
  const isProjects = resolve(list) === project?.path(LIST_FILE) ||
    (operands.length === 0 && !statIfAny(list));
  if (project && isProjects) return await syncProject(call, project);
  await (await import("./sync_list.ts")).syncList(call, list);
}

async function syncProject(call: Invocation, project: Project): Promise<void> {
  const { flag, reporter } = call;
  const connection = call.connect(project);
  const isReadOnly = flag("check") || flag("dry-run");
  const { services } = connection;
  using locked = isReadOnly ? undefined : await lockCopy(project, services);
  const [list, copy] = [project.readList(), locked?.copy ?? await readCopy(project, services)];
  const workspace = { project, list, copy, services };
  const only = await onlyOption(call, relativeName(project.root, "."), [
    ...list.pins.keys(),
    ...copy.held.keys(),
  ]);
  const options = { force: flag("force"), only };
  if (!isReadOnly) {
    const { git, prefix } = project.places;
    if (git && !hookedProjects(git.common).includes(prefix) && expectsHooks(git.common, prefix)) {
      await (await import("../../project/git/hooks/upkeep.ts")).extendHooks(
        project.places,
        reporter,
      );
    }
    return noteApplied(await applyPins(workspace, connection, options), reporter);
  }

  const { steps } = await planSync(workspace, options);
  if (flag("dry-run")) return printLines(steps.map((step) => describeStep(step, options.force)));
  failOnDifferences(steps.map(({ name, state, found }) => {
    if (state === "leftover") return { name, problem: "is no longer pinned" };
    return { name, problem: found ? "differs" : "is missing" };
  }));
}

function describeStep({ action, state, name }: Step, force: boolean): string {
  if (action === "keep") return `keep    ${printable(name)} (edited)`;
  if (action === "skip") return `skip    ${printable(name)} (in another project or repository)`;
  if (state === "different" && !force) {
    return `write   ${printable(name)} (only if a store has what is there)`;
  }
  return `${action.padEnd(7)} ${printable(name)}`;
}
