// The files of a project that conta reads and rewrites. A commit may put anything under their names.
import { join } from "node:path";
import { readOwnText, requireOwnFile, requireSize } from "../../disk/read.ts";
import { LIST_FILE, SETTINGS_FILE } from "../find.ts";
import { GITIGNORE } from "../git/gitignore.ts";

const MIB = 1024 * 1024;

/** In bytes. The list's is about two million pins. */
export const LIMITS = { [SETTINGS_FILE]: 4 * MIB, [LIST_FILE]: 256 * MIB, [GITIGNORE]: 64 * MIB };

export type OwnFile = keyof typeof LIMITS;

export function readOwnFile(root: string, name: OwnFile): string | undefined {
  return readOwnText(join(root, name), LIMITS[name]);
}

/** For `replaceFiles`, which would follow a link. conta writes nothing that it would refuse to read. */
export function ownFileChange(
  root: string,
  name: OwnFile,
  text: string,
): [path: string, text: string] {
  const path = join(root, name);
  requireOwnFile(path, LIMITS[name]);
  requireSize(path, Buffer.byteLength(text), LIMITS[name]);
  return [path, text];
}
