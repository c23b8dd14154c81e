import { ContaError, DataError, ignore } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { childPath, isWithin, splitPath } from "../format/names.ts";
import { type Commit, type FileInfo, FolderMember, type Totals } from "../format/schemas.ts";
import { byName, type Tree } from "../format/trees.ts";
import type { History } from "./diff.ts";
import type { Listing } from "./listing.ts";
import type { ObjectStore } from "./object_store.ts";
import type { PackIndex } from "./pack_index.ts";

export interface FolderRef {
  path: string;
  treeId: string;
}

/** The children are always the tree object's own. An index only adds `totals`, and places. */
export interface Folder extends FolderRef, Tree {
  totals?: Totals;
}

export function subfoldersOf({ path, dirs }: Folder): FolderRef[] {
  return byName(dirs).map(([name, treeId]) => ({ path: childPath(path, name), treeId }));
}

export function agrees(member: Tree, tree: Tree): boolean {
  const facts = (file?: FileInfo): string => `${file?.blob_id} ${file?.size} ${file?.content_hash}`;
  return member.files.size === tree.files.size && member.dirs.size === tree.dirs.size &&
    member.dirs.entries().every(([name, id]) => tree.dirs.get(name) === id) &&
    member.files.entries().every(([name, file]) => facts(file) === facts(tree.files.get(name)));
}

export interface RevisionSource extends History {
  objects: ObjectStore;
  listing: Listing;
}

/** The folders of one commit. */
export class Revision {
  readonly #members = new Map<PackIndex, Map<string, FolderMember | undefined>>();

  constructor(readonly source: RevisionSource, readonly commit: Commit) {}

  /** From this commit along first parents, up to the first that has a snapshot index. */
  async *chain(): AsyncGenerator<{ commit: Commit; index?: PackIndex }> {
    for (let commit = this.commit;; commit = await this.source.commits.get(commit.parents[0])) {
      const snapshot = await this.source.indexes.of(commit, "snapshot");
      yield { commit, index: snapshot ?? await this.source.indexes.of(commit, "commit") };
      if (snapshot || commit.parents.length === 0 || this.source.listing.snapshotOf(commit.id)) {
        return;
      }
    }
  }

  /** Descends from the root, because a deleted folder leaves its old members behind. */
  async folderAt(path: string): Promise<Folder | undefined> {
    let [folder] = await this.folders([{ path: "", treeId: this.commit.tree_id }]);
    for (const name of path ? path.split("/") : []) {
      const treeId = folder.dirs.get(name);
      if (!treeId) return undefined;
      [folder] = await this.folders([{ path: childPath(folder.path, name), treeId }]);
    }
    return folder;
  }

  async requireFolder(path: string): Promise<Folder> {
    const folder = await this.folderAt(path);
    if (!folder) {
      throw new ContaError(
        `there is no folder ${quote(path)} at ${this.commit.id}: see "conta pack ls"`,
      );
    }
    return folder;
  }

  async requireFile(path: string): Promise<FileInfo> {
    const [parent, name] = splitPath(path);
    const file = (await this.folderAt(parent))?.files.get(name);
    if (!file) {
      throw new ContaError(
        `there is no file ${quote(path)} at ${this.commit.id}: see "conta pack ls"`,
      );
    }
    return file;
  }

  /** In the order of `wanted`. */
  async folders(wanted: readonly FolderRef[]): Promise<Folder[]> {
    const members = await this.#newestMembers(wanted.map(({ path }) => path));
    const trees = await this.source.contents.trees(wanted.map(({ treeId }) => treeId));
    return wanted.map(({ path, treeId }, at) => {
      const member = members.get(path);
      // After a gap in the indexes, the newest member can be of an older tree.
      if (member?.tree_id !== treeId) return { path, treeId, ...trees[at] };
      if (!agrees(member, trees[at])) {
        throw new DataError(
          `the index entry for the folder ${quote(path)} disagrees with its tree`,
        );
      }
      return { path, treeId, ...trees[at], totals: member.totals };
    });
  }

  /** `top` and the folders below it, parents first. One that `skip` picks is left out, with all below it. */
  async subtree(top: Folder, skip?: (folder: FolderRef) => boolean): Promise<Folder[]> {
    if (!skip) await this.#readAhead(top.path);
    const levels = [[top]];
    for (const level of levels) {
      const next = level.flatMap(subfoldersOf).filter((folder) => !skip?.(folder));
      if (next.length > 0) levels.push(await this.folders(next));
    }
    return levels.flat();
  }

  async totalsOf(folder: Folder): Promise<Totals> {
    if (folder.totals) return folder.totals;
    const totals = ownTotals(folder);
    for (const child of await this.folders(subfoldersOf(folder))) {
      addTotals(totals, await this.totalsOf(child));
    }
    return totals;
  }

  /** A subtree's members lie together, and so do its trees: two requests instead of two a level. */
  async #readAhead(top: string): Promise<void> {
    const paths = new Set<string>();
    for await (const { index } of this.chain()) {
      for (const name of index?.header.members.keys() ?? []) {
        const path = name.slice("folder:".length);
        if (name.startsWith("folder:") && isWithin(path, top)) paths.add(path);
      }
    }
    const members = await this.#newestMembers([...paths]);
    const ids = [...members.values()].map(({ tree_id }) => tree_id).filter((id) =>
      this.source.objects.isLocated(id)
    );
    // Some are of deleted folders, so a failure counts only once the walk needs that tree.
    await this.source.contents.trees(ids).catch(ignore(ContaError));
  }

  async #newestMembers(paths: readonly string[]): Promise<Map<string, FolderMember>> {
    const found = new Map<string, FolderMember>();
    // The shipped form places only what is new in each pack, so older members may be needed too.
    const isComplete = (path: string): boolean =>
      found.get(path)?.files.values().every(({ blob_id }) =>
        this.source.objects.isLocated(blob_id)
      ) ?? false;
    let pending = paths;
    for await (const { index } of pending.length > 0 ? this.chain() : []) {
      for (const [path, member] of index ? await this.#membersIn(index, pending) : []) {
        found.getOrInsert(path, member);
      }
      pending = pending.filter((path) => !isComplete(path));
      if (pending.length === 0) break;
    }
    return found;
  }

  async #membersIn(index: PackIndex, paths: readonly string[]): Promise<[string, FolderMember][]> {
    const known = this.#members.getOrInsert(index, new Map());
    const unread = paths.filter((path) => !known.has(path) && index.has(`folder:${path}`));
    const read = await this.source.indexes.orGap(
      index.members(unread.map((path) => `folder:${path}`), FolderMember),
    );
    for (const path of unread) {
      const member = read?.get(`folder:${path}`);
      known.set(path, member);
      if (!member) continue;
      const objects = [{ blob_id: member.tree_id, at: member.tree_at }, ...member.files.values()];
      for (const { blob_id: id, at } of objects) {
        const place = index.locate(at);
        if (place) this.source.objects.hint(id, place);
      }
    }
    return paths.flatMap((path) => {
      const member = known.get(path);
      return member ? [[path, member]] : [];
    });
  }
}

/** Of a folder's own files. */
export function ownTotals({ files }: { files: ReadonlyMap<string, { size: number }> }): Totals {
  return {
    files: files.size,
    bytes: files.values().reduce((sum, { size }) => sum + size, 0),
    folders: 0,
  };
}

/** Adds a subfolder, and all below it. */
export function addTotals(totals: Totals, below: Totals): void {
  totals.files += below.files;
  totals.bytes += below.bytes;
  totals.folders += below.folders + 1;
}
