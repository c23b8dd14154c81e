import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { ignoring, UNREACHABLE } from "../base/errors.ts";
import { statIfAny } from "./open_file.ts";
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
    const bytes = Buffer.from(content);
    await sweep(dirname(target));
    if (ignoring(UNREACHABLE, () => readFileSync(target).equals(bytes))) continue;
    const old = statIfAny(target);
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
