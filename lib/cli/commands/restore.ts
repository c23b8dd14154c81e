import { UsageError } from "../../base/errors.ts";
import { counted, firstFew, printable } from "../../base/text.ts";
import { Edit } from "../../project/edit.ts";
import { restore as restorePins, settle } from "../../project/restore.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";

export async function restore(call: Invocation): Promise<void> {
  const { operands, flag, reporter } = call;
  const sides = (["ours", "theirs"] as const).filter(flag);
  if (sides.length > 1) throw new UsageError("give --ours or --theirs, not both");
  const project = await requireProject(call);
  const connection = call.connect(project);
  using edit = await Edit.begin(project, connection.services);
  const [side] = sides;
  if (!side) {
    const count = await restorePins(edit, connection, operands);
    return reporter.note(count > 0 ? `restored ${counted(count, "file")}` : "nothing has changed");
  }
  const names = await settle(edit, connection, operands, side);
  if (names.length > 0) reporter.note(`took ${side} for:${firstFew(names.map(printable))}`);
}
