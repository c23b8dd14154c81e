import { Client } from "../../client/client.ts";
import { parseReference } from "../../client/reference.ts";
import type { Invocation } from "../command.ts";
import { printLines } from "../stdout.ts";

export async function path({ operands, config, services }: Invocation): Promise<void> {
  const references = operands.map(parseReference);
  printLines(await new Client(config(), services()).paths(references));
}
