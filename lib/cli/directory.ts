// The working directory.
import { causeOf, ContaError, ignoring, UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { statIfAny } from "../disk/open_file.ts";
import { native } from "../platform/native.ts";

export function enterFolder(folder: string): void {
  try {
    process.chdir(folder);
  } catch (error) {
    throw new UsageError(`cannot enter ${quote(folder)}: ${causeOf(error)}`);
  }
}

export function requireUsableFolder(): void {
  const spelling = ignoring(Error, () => native.cwd());
  if (spelling && statIfAny(spelling)?.ino === native.stat(".")?.ino) return;
  if (spelling && !spelling.includes("\ufffd")) return;
  throw new ContaError(
    "the working directory is gone, or its path is not UTF-8: rename it, or work in another",
  );
}
