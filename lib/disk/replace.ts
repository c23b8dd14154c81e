import { dirname } from "node:path";
import { free } from "../streams/bytes.ts";
import { OpenFile, statIfAny } from "./open_file.ts";
import { realPathIfAny } from "./paths.ts";
import { StagedFile } from "./staging.ts";
import { sweep } from "./temporaries.ts";
import { destinationOf } from "./write.ts";

/**
 * Gives small files new contents, in the order given. All are on disk before the first is renamed,
 * so a full disk changes none. One that is already right is left alone.
 */
export async function replaceFiles(
  files: Iterable<readonly [path: string, content: string | Uint8Array]>,
): Promise<void> {
  using scope = new DisposableStack();
  const renames: (() => void)[] = [];
  for (const [path, content] of files) {
    const target = realPathIfAny(path) ?? path;
    const bytes = typeof content === "string" ? Buffer.from(content) : content;
    await sweep(dirname(target));
    const old = statIfAny(target);
    if (old?.size === bytes.length && holds(target, bytes)) continue;
    const staged = scope.use(
      await StagedFile.create(destinationOf(target), { mode: old && old.mode & 0o777 | 0o600 }),
    );
    if (old) staged.setMode(old.mode);
    staged.write(bytes);
    await staged.sync();
    renames.push(() => staged.rename(target));
  }
  for (const rename of renames) rename();
}

/** In steps, since an index may have hundreds of megabytes. */
function holds(path: string, bytes: Uint8Array): boolean {
  using file = OpenFile.tryOpen(path);
  const STEP = 1024 * 1024;
  for (let at = 0; file && at < bytes.length; at += STEP) {
    const piece = file.read(at, Math.min(STEP, bytes.length - at));
    if (!piece.equals(bytes.subarray(at, at + STEP))) return false;
    free(piece);
  }
  return file !== undefined;
}
