import { causeOf, codeOf, ContaError } from "../base/errors.ts";
import { formatSize, quote } from "../base/text.ts";
import { nodeFs } from "../platform/native.ts";
import { free } from "../streams/bytes.ts";
import { lstatIfAny } from "./open_file.ts";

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

/**
 * One of conta's own files, in a folder that a commit or an archive fills. As a link it could lead to
 * any file of the user's, which conta would then rewrite, or to a device that never ends.
 */
export function readOwnText(path: string, limit: number): string | undefined {
  return requireOwnFile(path, limit) ? readTextIfAny(path) : undefined;
}

/** False if nothing is there. */
export function requireOwnFile(path: string, limit: number): boolean {
  const stats = lstatIfAny(path);
  if (!stats) return false;
  requireSize(path, stats.size, limit);
  if (stats.isFile()) return true;
  const what = stats.isSymbolicLink() ? "a link" : "not a regular file";
  throw new ContaError(
    `${
      quote(path)
    } is ${what}, and conta's own files must be regular files: remove it, or put one there`,
  );
}

export function requireSize(name: string, size: number, limit: number): void {
  if (size <= limit) return;
  throw new ContaError(
    `${quote(name)} is over its limit of ${
      formatSize(limit)
    }: check what it holds, and make it smaller`,
  );
}
