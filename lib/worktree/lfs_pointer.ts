import { ContaError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import type { OpenFile } from "../disk/open_file.ts";
import { isLfsPointer } from "../streams/digests.ts";

export function refuseLfsPointer(file: OpenFile): void {
  if (!isLfsPointer(file.read(0, 32))) return;
  throw new ContaError(
    `${printable(file.path)}: is a Git LFS pointer, not the file itself; run "git lfs pull"`,
  );
}
