import { lookAt } from "../../project/clone/open.ts";
import { type Change, diff as changesOf } from "../../project/diff.ts";
import { knownSizes } from "../../project/files/sizes.ts";
import { isModified } from "../../project/files/survey.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";
import { alignColumns, printJson, printLines } from "../stdout.ts";
import { changeAsJson, hashesIn, pathText, sizeText } from "../versions.ts";

export async function diff(call: Invocation): Promise<void> {
  const project = await requireProject(call);
  const workspace = await lookAt(project, call.services());
  const { changes, findings } = await changesOf(workspace, call.operands);
  const sizes = await knownSizes(workspace, hashesIn(changes), findings);
  const edited = new Set(
    findings.filter((each) => isModified(each) || each.state === "deleted").map(({ name }) => name),
  );
  if (call.flag("json")) {
    return printJson(
      changes.map((each) => changeAsJson({ ...each, pinned: !edited.has(each.path) }, sizes)),
    );
  }
  const sizesOf = ({ change, before, after }: Change): string =>
    change === "changed"
      ? `${sizeText(before, sizes)} -> ${sizeText(after, sizes)}`
      : sizeText(after ?? before, sizes);
  const rows = changes.map((each) => [
    each.change,
    sizesOf(each),
    pathText(each) + (edited.has(each.path) ? " (not added)" : ""),
  ]);
  printLines(alignColumns(rows, [1]));
}
