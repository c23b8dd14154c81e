import { ContaError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Cache } from "../../cache/cache.ts";
import type { StagedTree } from "../../disk/staging.ts";
import type { RawName } from "../../worktree/raw_names.ts";
import { entriesIn } from "./local_tree.ts";
import type { CachedObject } from "./cached.ts";
import { digestTree, type TreeEntry } from "./tree.ts";
import { TreeWriter } from "./tree_writer.ts";

/**
 * Stages an ordinary copy of a cached folder, hashing what it writes. `checkPath` may refuse an
 * entry. Resolves to its executables.
 */
export async function copyTree(
  cache: Cache,
  { path, hash }: CachedObject,
  staged: StagedTree,
  checkPath: (path: RawName) => void = () => {},
): Promise<readonly RawName[]> {
  const writer = new TreeWriter(staged);
  writer.directory("");
  function* entries(): Generator<TreeEntry> {
    for (const entry of entriesIn(cache, path)) {
      checkPath(entry.path);
      yield entry;
    }
  }
  if (await digestTree(entries(), writer) !== hash) {
    throw new ContaError(`${quote(path)} changed while it was copied. Run the command again.`);
  }
  await writer.finish();
  return writer.executables;
}
