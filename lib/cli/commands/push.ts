import { ContaError, ignore, UsageError } from "../../base/errors.ts";
import { parseDestination } from "../../net/destination.ts";
import { lookAt } from "../../project/clone/open.ts";
import { warnOfEdits } from "../../project/files/changes.ts";
import { describePush, push as pushPins } from "../../project/push.ts";
import {
  type PinsByHash,
  pinsByHash,
  pinsOfBranch,
  pinsOfHistory,
} from "../../project/pushing/plan.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";

export async function push(call: Invocation): Promise<void> {
  const [paths, to, isAll] = [call.operands, call.value("to"), call.flag("all")];
  if (isAll && paths.length > 0) throw new UsageError("give --all or paths, not both");
  const project = await requireProject(call);
  const connection = call.connect(project);
  const mirror = to === undefined ? undefined : parseDestination(to, "--to");
  const list = project.readList();
  const skipsLost = call.flag("skip-lost");

  async function wanted(): Promise<PinsByHash> {
    if (isAll) return pinsOfHistory(project, list);
    if (paths.length > 0) return pinsByHash(list, new Set(project.select(list.pins.keys(), paths)));
    return mirror
      ? pinsByHash(list)
      : await pinsOfBranch(project, list, connection.services, skipsLost);
  }
  // A folder only narrows the push, since its user may not know all that is pinned in it.
  const named = new Set(paths.map((path) => list.pins.get(project.nameOf(path))?.reference.hex));
  const isAskedFor = (hash: string): boolean => isAll || mirror !== undefined || named.has(hash);
  const pushed = await pushPins(project, connection, await wanted(), {
    present: new Set(pinsByHash(list).keys()),
    mirror,
    isAskedFor,
    readsAll: paths.length > 0,
    skipsLost,
  });
  call.reporter.note(describePush(pushed, paths.length > 0 ? "what is pinned there" : undefined));
  if (paths.length > 0) return;
  await warnOfEdits(await lookAt(project, connection.services)).catch(ignore(ContaError));
}
