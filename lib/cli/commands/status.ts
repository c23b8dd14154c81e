import { posix } from "node:path";
import { counted, indented, printable } from "../../base/text.ts";
import { relativeName } from "../../disk/paths.ts";
import { readCopy } from "../../project/clone/open.ts";
import { type Status, statusOf } from "../../project/status.ts";
import { openBackendToRead } from "../../backends/open.ts";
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
  const { services, settings } = connection;
  const list = project.readList();

  async function askStore(hashes: readonly string[]): Promise<Set<string>> {
    const { homeStore } = await import("../../project/pushing/home_store.ts");
    const { lackedBy } = await import("../../project/push.ts");
    return await lackedBy(
      await openBackendToRead(await homeStore(connection), services),
      hashes,
      settings.jobs,
    );
  }
  const workspace = { project, list, copy: await readCopy(project, services), services };
  const found = await statusOf(workspace, call.flag("remote") ? askStore : undefined);
  if (call.flag("json")) return printJson(found);

  // As git shows them, so that they can be pasted into the next command.
  const here = relativeName(project.root, ".");
  const shown = (name: string): string => printable(here ? posix.relative(here, name) : name);
  const groups = HEADINGS.filter(([key]) => found[key].length > 0)
    .map(([key, heading]) => `${heading}:${indented(found[key].map(shown))}`);
  printLines([groups.join("\n\n") || `Up to date: ${counted(list.pins.size, "pinned file")}.`]);
}
