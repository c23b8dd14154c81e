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
  const project = await requireProject(call);
  const connection = call.connect(project);
  const [to, isAll] = [call.value("to"), call.flag("all")];
  const mirror = to === undefined ? undefined : parseDestination(to, "--to");
  const present = (): PinsByHash | Promise<PinsByHash> =>
    mirror ? pinsByHash(project.readList()) : pinsOfBranch(project, connection.services);
  const pins = isAll ? pinsOfHistory(project) : await present();
  const options = { mirror, sendsAny: isAll || mirror !== undefined };
  call.reporter.note(describePush(await pushPins(project, connection, pins, options)));
}
