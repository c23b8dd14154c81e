import { UsageError } from "../../base/errors.ts";
import { compareCodePoints, printable } from "../../base/text.ts";
import { formatReference } from "../../client/reference.ts";
import { native } from "../../platform/native.ts";
import type { State } from "../../project/files/survey.ts";
import { formatPinLine } from "../../project/pins/line.ts";
import type { PinDocument, ProjectPin } from "../../project/pins/document.ts";
import type { Project } from "../../project/project.ts";
import { sha256Hex } from "../../streams/digests.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";
import { alignColumns, printJson, printLines } from "../stdout.ts";
import { sizeText } from "../versions.ts";

export async function ls(call: Invocation): Promise<void> {
  const { operands, flag } = call;
  if (flag("digest") && (flag("json") || flag("long"))) {
    throw new UsageError(`give ${flag("json") ? "--json" : "-l"} or --digest, not both`);
  }
  const project = await requireProject(call);
  const list = project.readList();
  const wanted = new Set(
    operands.length > 0 ? project.select(list.pins.keys(), operands) : list.pins.keys(),
  );
  const pins = [...list.pins].filter(([name]) => wanted.has(name)).sort(([a], [b]) =>
    compareCodePoints(a, b)
  );
  if (flag("long")) return await printLong(call, project, list, pins);
  if (flag("json")) {
    return printJson(
      pins.map(([path, { reference, url }]) => ({ path, ref: formatReference(reference), url })),
    );
  }
  const lines = pins.map(([name, { reference }]) =>
    formatPinLine(formatReference(reference), name)
  );
  if (flag("digest")) {
    return printLines([await sha256Hex(lines.map((line) => `${line}\n`).join(""))]);
  }
  printLines(native.isTerminal(1) ? lines.map(printable) : lines);
}

/** The words of `status` for what is at a pinned path. */
const STATES: Partial<Record<State, string>> = {
  right: "here",
  deleted: "missing",
  edited: "modified",
  different: "modified",
};

async function printLong(
  call: Invocation,
  project: Project,
  list: PinDocument,
  pins: readonly [string, ProjectPin][],
): Promise<void> {
  const { readCopy } = await import("../../project/clone/open.ts");
  const { saveStamps, survey } = await import("../../project/files/survey.ts");
  const { knownSizes } = await import("../../project/files/sizes.ts");
  const services = call.services();
  const workspace = { project, list, copy: await readCopy(project, services), services };
  const names = new Set(pins.map(([name]) => name));
  const findings = await survey(workspace, (name) => names.has(name));
  await saveStamps(workspace);
  const sizes = await knownSizes(workspace, pins.map(([, pin]) => pin.reference.hex), findings);
  const states = new Map(findings.map(({ name, state }) => [name, STATES[state] ?? state]));
  for (const name of list.conflicts.keys()) states.set(name, "conflicted");
  if (call.flag("json")) {
    return printJson(pins.map(([path, { reference, url }]) => ({
      path,
      ref: formatReference(reference),
      url,
      size: sizes.get(reference.hex) ?? null,
      state: states.get(path),
    })));
  }
  const rows = pins.map(([name, { reference }]) => [
    reference.hex.slice(0, 10),
    sizeText(reference, sizes),
    states.get(name) ?? "",
    printable(name),
  ]);
  printLines(alignColumns(rows, [1]));
}
