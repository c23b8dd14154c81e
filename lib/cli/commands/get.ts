import { DiskError } from "../../base/errors.ts";
import type { Client } from "../../client/client.ts";
import { looksLikeReference, type Reference } from "../../client/reference.ts";
import type { Content } from "../../disk/content.ts";
import type { Invocation } from "../command.ts";
import { namesAFile, refuseFolder, writeStream } from "../output.ts";
import { referencesOf } from "../project_access.ts";

export async function get(call: Invocation): Promise<void> {
  const [reference] = await referencesOf(call, call.operands);
  const client = call.client();
  const output = call.value("output");
  if (!namesAFile(output)) return await print(client, reference, output);
  if (reference.kind !== "object") refuseFolder(output);
  // A file is replaced, as `-o` does everywhere, but a folder only if nothing is lost.
  const outputs = await client.outputs({
    force: call.flag("force") ? "everything" : "files",
    isFromList: !looksLikeReference(call.operands[0]),
  });
  await outputs.put(reference, output);
}

async function print(client: Client, reference: Reference, output?: string): Promise<void> {
  let content: Content;
  try {
    content = await client.bytes(reference);
  } catch (error) {
    // A hit needs no successful write, and bundles can be read twice in place of being unpacked.
    const stream = error instanceof DiskError &&
      await client.bundled(reference, (file) => file.verifiedStream(), true);
    if (!stream) throw error;
    return await writeStream(stream, output);
  }
  using _content = content;
  await writeStream(content.stream(), output);
}
