import { chmodSync, readFileSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { bestEffort } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { statIfAny } from "./open_file.ts";
import { StagedFile, sweep } from "./staging.ts";
import { type Place, writing } from "./write.ts";

export function placeOf(target: string): Place {
  return { folder: dirname(target), label: quote(target) };
}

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
    const target = bestEffort(() => realpathSync(path)) ?? path;
    const bytes = Buffer.from(content);
    await sweep(dirname(target));
    if (bestEffort(() => readFileSync(target).equals(bytes))) continue;
    const staged = scope.use(await StagedFile.create(placeOf(target)));
    const old = statIfAny(target);
    if (old) writing(staged.place, () => chmodSync(staged.path, old.mode));
    staged.write(bytes);
    await staged.sync();
    renames.push(() => staged.rename(target));
  }
  for (const rename of renames) rename();
}
