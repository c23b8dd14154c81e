import { ContaError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { StagedTree } from "../../disk/staging.ts";
import { walk } from "../../worktree/walk.ts";
import { entriesOf } from "./local_tree.ts";
import { digestTree } from "./tree.ts";
import { TreeWriter } from "./tree_writer.ts";

/** Stages an ordinary copy of a cached folder, with current mtimes, hashing what it writes. */
export async function copyTree(source: string, hash: string, staged: StagedTree): Promise<void> {
  const writer = new TreeWriter(staged);
  writer.directory("");
  if (await digestTree(entriesOf(walk(source)), writer) !== hash) {
    throw new ContaError(`${quote(source)} changed while it was copied. Run the command again.`);
  }
  await writer.finish();
}
