import { posix } from "node:path";
import { counted, indented, printable } from "../../base/text.ts";
import { relativeName } from "../../disk/paths.ts";
import { readCopy } from "../../project/clone/open.ts";
import { type Status, statusOf } from "../../project/status.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";
import { printJson, printLines } from "../stdout.ts";

const HEADINGS: [keyof Status, string][] = [
  ["modified", 'Modified ("conta add" keeps the edit, "conta sync --force" discards it)'],
  ["new", 'New ("conta add" pins it)'],
  ["missing", 'Missing ("conta sync" fetches it, "conta add" unpins one that you deleted)'],
  ["outdated", 'Out of date ("conta sync" updates it)'],
  ["leftover", 'No longer pinned ("conta sync" removes it)'],
  ["unpushed", 'Not pushed ("conta push" uploads it)'],
];

export async function status(call: Invocation): Promise<void> {
  const project = await requireProject(call);
  const connection = call.connect(project);
  const { services, client } = connection;
  const workspace = {
    project,
    list: project.readList(),
    copy: await readCopy(project, services),
    services,
  };
  const { list } = workspace;

  async function askStore(): Promise<(hash: string) => boolean> {
    const { lackedByHome } = await import("../../project/pushing/open_store.ts");
    const lacking = await lackedByHome(workspace, connection);
    return (hash) => lacking.has(hash);
  }
  async function askRecord(): Promise<(hash: string) => boolean> {
    const isUnpushed = project.unpushedTest((await client.origins()).repositories.at(0));
    // State of an earlier format stays as it is where the clone cannot be written.
    return (hash) => isUnpushed(hash) || workspace.copy.earlier.unpushed.has(hash);
  }
  const found = await statusOf(workspace, await (call.flag("remote") ? askStore() : askRecord()));
  if (call.flag("json")) return printJson(found);

  // As git shows them, so that they can be pasted into the next command.
  const here = relativeName(project.root, ".");
  const shown = (name: string): string => printable(here ? posix.relative(here, name) : name);
  const groups = HEADINGS.filter(([key]) => found[key].length > 0)
    .map(([key, heading]) => `${heading}:${indented(found[key].map(shown))}`);
  printLines([groups.join("\n\n") || `Up to date: ${counted(list.pins.size, "pinned file")}.`]);
}
