import { Client } from "../../client/client.ts";
import { parseReference } from "../../client/reference.ts";
import type { Invocation } from "../invocation.ts";
import { printLines } from "../stdout.ts";

export async function path({ operands, config, reporter }: Invocation): Promise<void> {
  const references = operands.map(parseReference);
  printLines(await new Client(config(), reporter).paths(references));
}
