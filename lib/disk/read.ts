import { causeOf, codeOf, ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { nodeFs } from "../platform/native.ts";
import { free } from "../streams/bytes.ts";

/** UTF-8 text with its BOM, if any, so that a file edited in place keeps it. */
export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch { /* Reported below. */ }
  throw new ContaError(
    `${quote(name)} is not UTF-8 text (it may be UTF-16 or a Windows code page): save it as UTF-8`,
  );
}

export function readBytesIfAny(path: string): Buffer<ArrayBuffer> | undefined {
  try {
    return nodeFs().readFileSync(path);
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return undefined;
    throw new ContaError(`cannot read ${quote(path)}: ${causeOf(cause)}`, { cause });
  }
}

export function readTextIfAny(path: string): string | undefined {
  const bytes = readBytesIfAny(path);
  if (!bytes) return undefined;
  const text = decodeText(bytes, path);
  free(bytes);
  return text;
}
