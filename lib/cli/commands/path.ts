import type { Invocation } from "../command.ts";
import { referencesOf } from "../project_access.ts";
import { printLines } from "../stdout.ts";

export async function path(call: Invocation): Promise<void> {
  const references = await referencesOf(call, call.operands);
  printLines(await call.client().paths(references));
}
