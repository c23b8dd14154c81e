import { UsageError } from "../../base/errors.ts";
import { compareCodePoints, printable } from "../../base/text.ts";
import { formatReference } from "../../client/reference.ts";
import { native } from "../../platform/native.ts";
import { formatPinLine } from "../../project/pins/line.ts";
import { sha256Hex } from "../../streams/digests.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";
import { printJson, printLines } from "../stdout.ts";

export async function ls(call: Invocation): Promise<void> {
  const { operands, flag } = call;
  if (flag("json") && flag("digest")) throw new UsageError("give --json or --digest, not both");
  const project = await requireProject(call);
  const list = project.readList();
  const wanted = new Set(
    operands.length > 0 ? project.select(list.pins.keys(), operands) : list.pins.keys(),
  );
  const pins = [...list.pins].filter(([name]) => wanted.has(name)).sort(([a], [b]) =>
    compareCodePoints(a, b)
  );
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
