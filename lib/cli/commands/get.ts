import { UsageError } from "../../base/errors.ts";
import { Client } from "../../client/client.ts";
import { pour } from "../../client/content.ts";
import { parseReference } from "../../client/reference.ts";
import type { Invocation } from "../invocation.ts";
import { isTerminal, writeOut } from "../stdout.ts";

export async function get(call: Invocation): Promise<void> {
  const reference = parseReference(call.operands[0]);
  const client = new Client(call.config(), call.reporter);
  const output = call.value("output");
  if (output !== undefined && output !== "-") {
    const { Outputs } = await import("../../client/outputs.ts");
    return await new Outputs(client).get(reference, output, call.flag("force"));
  }
  using content = await client.bytes(reference);
  const guarded = output === undefined && isTerminal(1);
  await pour(content, (chunk) => {
    if (guarded && (chunk.includes(0) || chunk.includes(0x1b))) {
      throw new UsageError(
        'binary data would garble the terminal: use "-o FILE", or "-o -" to insist',
      );
    }
    writeOut(chunk);
  });
}
