import { looksLikeReference } from "../../client/reference.ts";
import type { Invocation } from "../command.ts";
import { namesAFile, refuseFolder, writeStream } from "../output.ts";
import { referencesOf } from "../project_access.ts";

export async function get(call: Invocation): Promise<void> {
  const [reference] = await referencesOf(call, call.operands);
  const client = call.client();
  const output = call.value("output");
  if (!namesAFile(output)) {
    using content = await client.bytes(reference);
    return await writeStream(content.stream(), output);
  }
  if (reference.kind !== "object") refuseFolder(output);
  // A file is replaced, as `-o` does everywhere, but a folder only if nothing is lost.
  const outputs = await client.outputs({
    force: call.flag("force") ? "everything" : "files",
    isFromList: !looksLikeReference(call.operands[0]),
  });
  await outputs.put(reference, output);
}
