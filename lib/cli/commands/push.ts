import { parseLocation } from "../../net/location.ts";
import { describePush, push as pushPins, referencesToPush } from "../../project/push.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";

export async function push(call: Invocation): Promise<void> {
  const project = await requireProject(call);
  const connection = call.connect(project);
  const to = call.value("to");
  const mirror = to === undefined ? undefined : parseLocation(to, "--to");
  const references = referencesToPush(project, connection.services.cache);
  call.reporter.note(describePush(await pushPins(project, connection, references, mirror)));
}
