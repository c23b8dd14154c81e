// What the trees themselves say, for where no index does.
import { compareCodePoints } from "../../../base/text.ts";
import { childPath } from "../format/names.ts";
import { type Change, ChangesMember, type Commit, type FileInfo } from "../format/schemas.ts";
import type { Tree } from "../format/trees.ts";
import type { Vault } from "./vault.ts";

const EMPTY: Tree = { files: new Map(), dirs: new Map() };

export function changeOf(
  path: string,
  before: FileInfo | undefined,
  after: FileInfo | undefined,
): Change[] {
  if (before?.blob_id === after?.blob_id) return [];
  if (!after) return before ? [{ path, op: "D", old_blob: before.blob_id }] : [];
  const { blob_id: new_blob, size, content_hash, content_type, large } = after;
  return [{
    path,
    op: before ? "M" : "A",
    old_blob: before?.blob_id,
    new_blob,
    size,
    content_hash,
    content_type,
    large,
  }];
}

export function byPath<T extends { path: string }>(items: T[]): T[] {
  return items.sort((a, b) => compareCodePoints(a.path, b.path));
}

/** Level by level, so that the trees of a level are read together. */
export async function diffTrees(
  vault: Vault,
  before: string | undefined,
  after: string,
): Promise<Change[]> {
  const changes: Change[][] = [];
  let level: { path: string; ids: (string | undefined)[] }[] = [{ path: "", ids: [before, after] }];
  while (level.length > 0) {
    const wanted = level.flatMap(({ ids }) => ids.filter((id) => id !== undefined));
    const trees = new Map((await vault.trees(wanted)).map((tree, at) => [wanted[at], tree]));
    level = level.flatMap(({ path, ids }) => {
      const [old, now] = ids.map((id) => trees.get(id ?? "") ?? EMPTY);
      for (const name of new Set([...old.files.keys(), ...now.files.keys()])) {
        changes.push(changeOf(childPath(path, name), old.files.get(name), now.files.get(name)));
      }
      return [...new Set([...old.dirs.keys(), ...now.dirs.keys()])]
        .map((name) => ({
          path: childPath(path, name),
          ids: [old.dirs.get(name), now.dirs.get(name)],
        }))
        .filter(({ ids }) => ids[0] !== ids[1]);
    });
  }
  return byPath(changes.flat());
}

/** Against the first parent, by the trees. */
export async function diffCommit(
  vault: Vault,
  { parents: [parent], tree_id }: Commit,
): Promise<Change[]> {
  return await diffTrees(vault, parent && (await vault.commits.get(parent)).tree_id, tree_id);
}

/** From the commit's index if it has one. */
export async function changesOf(vault: Vault, commit: Commit): Promise<Change[]> {
  const index = await vault.indexOf(commit, "commit");
  const member = index && await vault.orGap(index.member("changes", ChangesMember));
  return member?.commit_id === commit.id ? member.changes : await diffCommit(vault, commit);
}
