import { UsageError } from "../../base/errors.ts";
import { parseDestination } from "../../net/destination.ts";
import { describePush, push as pushPins } from "../../project/push.ts";
import {
  type PinsByHash,
  pinsByHash,
  pinsOfBranch,
  pinsOfHistory,
} from "../../project/push_plan.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";

export async function push(call: Invocation): Promise<void> {
  const [paths, to, isAll] = [call.operands, call.value("to"), call.flag("all")];
  if (isAll && paths.length > 0) throw new UsageError("give --all or paths, not both");
  const project = await requireProject(call);
  const connection = call.connect(project);
  const mirror = to === undefined ? undefined : parseDestination(to, "--to");
  const sendsAny = isAll || mirror !== undefined || paths.length > 0;

  async function wanted(): Promise<PinsByHash> {
    if (isAll) return pinsOfHistory(project);
    if (!sendsAny) return await pinsOfBranch(project, connection.services);
    const list = project.readList();
    return pinsByHash(list, paths.length > 0 ? new Set(project.select(list, paths)) : undefined);
  }
  const pushed = await pushPins(project, connection, await wanted(), { mirror, sendsAny });
  call.reporter.note(describePush(pushed, paths.length > 0 ? "what is pinned there" : undefined));
}
