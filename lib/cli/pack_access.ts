// What the pack commands share: the key, the signers, and the wording of a vault's failures.
import { ContaError, DataError, UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { readTextIfAny } from "../disk/read.ts";
import { type Keys, parseKeys } from "../formats/packs/keys.ts";
import { parseFingerprint } from "../formats/packs/read/trust.ts";
import { SourcesFailedError } from "../net/sources.ts";
import type { Invocation } from "./command.ts";

/** Never from an argument, which other users can see. */
export function keysOf({ value }: Invocation): Promise<Keys> {
  const file = value("key-file");
  const text = file === undefined ? process.env.CONTA_PACK_KEY : readTextIfAny(file);
  if (file !== undefined && text === undefined) {
    // The name is not repeated if it could be the key itself, given here by mistake.
    throw new ContaError(
      `there is no key file ${
        file.includes(":") ? "of that name" : quote(file)
      }: give a file's path`,
    );
  }
  if (!text && file === undefined) {
    throw new UsageError("a vault needs its key: set CONTA_PACK_KEY, or give --key-file");
  }
  return parseKeys(text ?? "", file === undefined ? "CONTA_PACK_KEY" : quote(file));
}

export function signersOf({ values }: Invocation): string[] {
  return values("signer").flatMap((each) => each.split(",")).map(parseFingerprint);
}

export async function explained<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof SourcesFailedError) {
      throw new ContaError(
        `cannot read the vault:${error.message}\nCheck the address and the network, then try again.`,
      );
    }
    if (!(error instanceof DataError)) throw error;
    throw new ContaError(
      `cannot use the vault: ${error.message}\nIf it is being uploaded, try again later; otherwise tell its publisher.`,
    );
  }
}
