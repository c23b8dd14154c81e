// Questions about a whole commit or its history. Each starts from the snapshot's answer and applies
// the changes since, and asks the trees where there is no snapshot index.
import { compareCodePoints } from "../../../base/text.ts";
import { blobShard, isWithin, pathShard } from "../format/names.ts";
import {
  BlobPathsMember,
  type Change,
  type Commit,
  FileCommitsMember,
  type FileInfo,
  FlatMember,
} from "../format/schemas.ts";
import { changesOf, diffTrees } from "./diff.ts";
import type { PackIndex } from "./pack_index.ts";
import type { Revision } from "./revision.ts";

export type RankedCommit = Commit & { generation: number };

/** `fromSnapshot`'s answer, and the changes since, oldest first. Else nothing, and every file as added. */
async function sinceSnapshot<T>(
  revision: Revision,
  fromSnapshot: (index: PackIndex) => Promise<T | undefined>,
): Promise<{ base?: T; changes: Change[] }> {
  const { source } = revision;
  const chain = await Array.fromAsync(revision.chain());
  const last = chain.pop()?.index;
  const base = last?.header.kind === "snapshot"
    ? await source.indexes.orGap(fromSnapshot(last))
    : undefined;
  if (base === undefined) {
    return { changes: await diffTrees(source.contents, undefined, revision.commit.tree_id) };
  }
  const changes: Change[][] = [];
  for (const { commit } of chain.reverse()) changes.push(await changesOf(source, commit));
  return { base, changes: changes.flat() };
}

export function applyChanges(
  files: Map<string, FileInfo>,
  changes: readonly Change[],
): Map<string, FileInfo> {
  for (const change of changes) {
    if (change.op === "D") {
      files.delete(change.path);
    } else {
      const { new_blob: blob_id, size, content_hash, content_type, large } = change;
      files.set(change.path, { blob_id, size, content_hash, content_type, large });
    }
  }
  return files;
}

/** Every file, by path. */
export async function flatMap(revision: Revision): Promise<Map<string, FileInfo>> {
  const { base, changes } = await sinceSnapshot(revision, async (index) => {
    const member = await index.member("flat", FlatMember);
    return member?.tree_id === index.header.tree_id ? member.flat : undefined;
  });
  return applyChanges(base ?? new Map(), changes);
}

export async function pathsOfBlob(revision: Revision, blobId: string): Promise<string[]> {
  const { base, changes } = await sinceSnapshot(
    revision,
    async (index) =>
      (await index.member(`blob-paths:${blobShard(blobId)}`, BlobPathsMember))?.get(blobId) ?? [],
  );
  const paths = new Set(base);
  for (const change of changes) {
    if (change.op !== "D" && change.new_blob === blobId) paths.add(change.path);
    else paths.delete(change.path);
  }
  return [...paths].sort(compareCodePoints);
}

/** Newest first: by generation, and then by id. */
export function rank(commits: ReadonlyMap<string, Commit>): RankedCommit[] {
  const generations = new Map<string, number>();
  // A stack instead of recursion, since a history can be tens of thousands deep.
  const pending = [...commits.values()];
  for (let commit = pending.pop(); commit; commit = pending.pop()) {
    const unranked = commit.parents.filter((id) => !generations.has(id)).flatMap((id) =>
      commits.get(id) ?? []
    );
    if (unranked.length > 0) {
      pending.push(commit, ...unranked);
      continue;
    }
    const parents = commit.parents.map((id) => generations.get(id) ?? 0);
    generations.set(commit.id, 1 + Math.max(0, ...parents));
  }
  return Array.from(
    commits.values(),
    (commit) => ({ ...commit, generation: generations.get(commit.id) ?? 1 }),
  )
    .sort((a, b) => b.generation - a.generation || compareCodePoints(a.id, b.id));
}

/**
 * The commits that touch `path`, or all of them, newest first. `path` means a folder if it is one
 * in this revision. Without a path, the changes are read only `withChanges`.
 */
export async function* history(
  revision: Revision,
  path: string,
  withChanges: boolean,
): AsyncGenerator<{ commit: RankedCommit; changes: Change[] }> {
  const { source } = revision;
  const isFolder = path === "" || await revision.folderAt(path) !== undefined;
  const untouched = isFolder ? new Set<string>() : await knownUntouched(revision, path);
  for (const commit of rank(await source.commits.ancestry(revision.commit.id))) {
    if (untouched.has(commit.id)) continue;
    const all = path || withChanges ? await changesOf(source, commit) : [];
    const changes = all.filter((change) =>
      isFolder ? isWithin(change.path, path) : change.path === path
    );
    if (!path || changes.length > 0) yield { commit, changes };
  }
}

/** The commits under the snapshot that `file-commits` does not give for `path`. */
async function knownUntouched(revision: Revision, path: string): Promise<Set<string>> {
  const { source } = revision;
  const { commit, index } = (await Array.fromAsync(revision.chain())).at(-1) ?? {};
  if (!commit || index?.header.kind !== "snapshot") return new Set();
  const shard = await source.indexes.orGap(
    index.members([`file-commits:${await pathShard(path)}`], FileCommitsMember),
  );
  if (!shard) return new Set();
  const touching = new Set([...shard.values()].flatMap((member) => member.get(path) ?? []));
  return new Set((await source.commits.ancestry(commit.id)).keys()).difference(touching);
}
