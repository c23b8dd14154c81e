// What the trees themselves say, for where no index does.
import { compareCodePoints } from "../../../base/text.ts";
import { childPath } from "../format/names.ts";
import { type Change, ChangesMember, type Commit, type FileInfo } from "../format/schemas.ts";
import type { Tree } from "../format/trees.ts";
import type { Commits } from "./commits.ts";
import type { Contents } from "./contents.ts";
import type { PackIndexes } from "./pack_indexes.ts";

/** What it takes to tell what a commit changed. */
export interface History {
  commits: Commits;
  contents: Contents;
  indexes: PackIndexes;
}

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
  contents: Contents,
  before: string | undefined,
  after: string,
): Promise<Change[]> {
  const changes: Change[][] = [];
  let level: { path: string; ids: (string | undefined)[] }[] = [{ path: "", ids: [before, after] }];
  while (level.length > 0) {
    const wanted = level.flatMap(({ ids }) => ids.filter((id) => id !== undefined));
    const trees = new Map((await contents.trees(wanted)).map((tree, at) => [wanted[at], tree]));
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
  history: History,
  { parents: [parent], tree_id }: Commit,
): Promise<Change[]> {
  return await diffTrees(
    history.contents,
    parent && (await history.commits.get(parent)).tree_id,
    tree_id,
  );
}

/** From the commit's index if it has one. */
export async function changesOf(history: History, commit: Commit): Promise<Change[]> {
  const index = await history.indexes.of(commit, "commit");
  const member = index && await history.indexes.orGap(index.member("changes", ChangesMember));
  return member?.commit_id === commit.id ? member.changes : await diffCommit(history, commit);
}
