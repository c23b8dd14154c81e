import { ContaError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { isInside } from "../../disk/paths.ts";
import { createKeyFile } from "../../formats/packs/keys.ts";
import { compact as compactVault } from "../../formats/packs/write/compact.ts";
import { push as pushFolder } from "../../formats/packs/write/push.ts";
import type { Invocation } from "../command.ts";
import { explained, keysOf, signersOf } from "../pack_access.ts";
import { printLines } from "../stdout.ts";

export async function keygen({ operands: [path], reporter }: Invocation): Promise<void> {
  const { readKey, fingerprint } = await createKeyFile(path);
  reporter.note(
    `wrote ${
      quote(path)
    }: keep it private, and keep a copy. Readers need the read key and the fingerprint:`,
  );
  printLines([readKey, fingerprint]);
}

export async function push(call: Invocation): Promise<void> {
  const [vault, folder] = call.operands;
  const keyFile = call.value("key-file");
  if (keyFile !== undefined && isInside(keyFile, vault)) {
    throw new ContaError(
      `the key file ${
        quote(keyFile)
      } lies inside the vault, and would be uploaded with it: move it out`,
    );
  }
  const options = {
    vault,
    folder,
    keys: await keysOf(call),
    signers: signersOf(call),
    message: call.value("message"),
    force: call.flag("force"),
  };
  printLines([
    await explained(() => pushFolder(call.services(), options)),
  ]);
}

export async function compact(call: Invocation): Promise<void> {
  const keys = await keysOf(call);
  await explained(() => compactVault(call.services(), call.operands[0], keys, signersOf(call)));
}
