import { mapUntilFailure } from "../../../base/concurrency.ts";
import { ContaError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import type { Data } from "../format/cipher.ts";
import { childPath, objectId, splitPath } from "../format/names.ts";
import type { Change, FileInfo } from "../format/schemas.ts";
import { byName, type TreeCodec } from "../format/trees.ts";
import { addTotals, ownTotals, type Revision } from "../read/revision.ts";
import type { CountedFolder } from "./index_writer.ts";

/** A folder of the commit that is being made. */
interface NewFolder {
  path: string;
  files: Map<string, FileInfo>;
  dirs: Map<string, NewFolder>;
}

/** The folders that hold `files`: parents first, and children by name. */
function foldersHolding(files: ReadonlyMap<string, FileInfo>): NewFolder[] {
  const folders = new Map<string, NewFolder>([["", {
    path: "",
    files: new Map(),
    dirs: new Map(),
  }]]);
  const folderAt = (path: string): NewFolder =>
    folders.getOrInsertComputed(path, () => {
      const folder = { path, files: new Map(), dirs: new Map() };
      const [parent, name] = splitPath(path);
      folderAt(parent).dirs.set(name, folder);
      return folder;
    });
  for (const [path, file] of files) {
    const [parent, name] = splitPath(path);
    folderAt(parent).files.set(name, file);
  }
  const depthFirst = (folder: NewFolder): NewFolder[] => [
    folder,
    ...byName(folder.dirs).flatMap(([, child]) => depthFirst(child)),
  ];
  return depthFirst(folderAt(""));
}

/** The folders on changed paths, depth first, and the envelopes of their trees. */
export async function buildFolders(
  files: ReadonlyMap<string, FileInfo>,
  changes: readonly Change[],
  parent: Revision | undefined,
  codec: TreeCodec,
): Promise<{ folders: CountedFolder[]; trees: Map<string, Data> }> {
  const local = foldersHolding(files);
  const changed = new Set([""]);
  for (const change of changes) {
    for (let [path] = splitPath(change.path); !changed.has(path); [path] = splitPath(path)) {
      changed.add(path);
    }
  }
  const old = parent
    ? await parent.subtree(await parent.requireFolder(""), ({ path }) => !changed.has(path))
    : [];
  const treeIds = new Map(
    old.flatMap(({ path, dirs }) =>
      Array.from(dirs, ([name, id]) => [childPath(path, name), id] as const)
    ),
  );

  const built = new Map<string, CountedFolder>();
  const trees = new Map<string, Data>();
  const totals = new Map(local.map((folder) => [folder, ownTotals(folder)]));
  // Deepest first, since a tree holds its subfolders' ids. Those of one depth are sealed together.
  const levels = Map.groupBy(local, ({ path }) => path ? path.split("/").length : 0);
  for (const level of [...levels.values()].reverse()) {
    await mapUntilFailure(level, 64, async (folder) => {
      const { path } = folder;
      const own = totals.get(folder) ?? ownTotals(folder);
      for (const child of folder.dirs.values()) {
        addTotals(own, totals.get(child) ?? ownTotals(child));
      }
      if (!changed.has(path)) return;
      const tree = {
        files: folder.files,
        dirs: childrenFrom(treeIds, path, folder.dirs),
      };
      const envelope = await codec.seal(tree);
      const treeId = await objectId(envelope);
      trees.set(treeId, envelope);
      treeIds.set(path, treeId);
      built.set(path, { path, treeId, ...tree, totals: own });
    });
  }
  return { folders: local.flatMap(({ path }) => built.get(path) ?? []), trees };
}

function childrenFrom<T>(
  byPath: ReadonlyMap<string, T>,
  folder: string,
  names: ReadonlyMap<string, unknown>,
): Map<string, T> {
  return new Map(
    names.keys().map((name) => {
      const child = byPath.get(childPath(folder, name));
      if (child === undefined) {
        throw new ContaError(
          `the vault's index and trees disagree about ${
            quote(childPath(folder, name))
          }: run "conta pack verify"`,
        );
      }
      return [name, child];
    }),
  );
}
