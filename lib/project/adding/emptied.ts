// A folder whose files are all gone may be on a disk that is not mounted, or have met `git clean`.
import { ContaError } from "../../base/errors.ts";
import { firstFew, printable, shellWord } from "../../base/text.ts";
import { isExecutable, namesIn, OpenFile } from "../../disk/open_file.ts";
import { relativeName } from "../../disk/paths.ts";
import { hashOfFile } from "../../formats/objects/hash.ts";
import { foldersAbove, within } from "../names.ts";
import type { Candidate } from "../search.ts";
import { type Finding, TreeView, type Workspace } from "../survey.ts";

export interface Losses {
  /** The pins that would be dropped, and those at whose paths something is. */
  gone: readonly string[];
  present: readonly string[];
  named: ReadonlySet<string>;
  /** Whether it is one of the project's folders, or a disk was seen mounted there. */
  isDataDisk(folder: string): boolean;
  stands(folder: string): boolean;
}

/** The outermost folders that would lose all their pins, and that the user has not named. The root is "". */
export function emptiedFolders({ gone, present, named, isDataDisk, stands }: Losses): string[] {
  const above = (name: string): string[] => ["", ...foldersAbove(name)];
  const inUse = new Set(present.flatMap(above));
  const isMeant = within(named.values().filter((name) => !inUse.has(name)));
  const lost = new Map<string, number>();
  for (const folder of gone.filter((name) => !isMeant(name)).flatMap(above)) {
    if (!inUse.has(folder)) lost.set(folder, (lost.get(folder) ?? 0) + 1);
  }
  // A mount point stays behind. So does the folder of one deleted file, which is far more common.
  const doubted = new Set(
    lost.keys().filter((folder) =>
      isDataDisk(folder) || (lost.get(folder) !== 1 && stands(folder))
    ),
  );
  if (doubted.has("")) {
    return [...new Set(gone.map((name) => name.split("/")[0]))].filter((name) => !isMeant(name));
  }
  return [...doubted].filter((folder) => !foldersAbove(folder).some((each) => doubted.has(each)));
}

export async function refuseEmptied(
  workspace: Workspace,
  deleted: readonly Finding[],
  chosen: readonly Candidate[],
  named: ReadonlySet<string>,
): Promise<void> {
  const { project, list, copy } = workspace;
  // A folder that is one pin is not gone, but empty.
  const emptied = chosen.filter(({ name, stats }) =>
    stats.isDirectory() && !named.has(name) && namesIn(project.path(name)).length === 0
  ).map(({ name }) => name);
  if (deleted.length > 0) {
    const tree = new TreeView(project);
    const losses: Losses = {
      gone: deleted.map(({ name }) => name),
      present: [...copy.held.keys()].filter((name) => list.pins.has(name) && tree.stat(name)),
      named,
      isDataDisk: (folder) => project.settings.folders.includes(folder) || copy.mounts.has(folder),
      stands: (folder) => tree.stat(folder)?.isDirectory() ?? false,
    };
    const doubted = emptiedFolders(losses);
    const moved = doubted.length > 0 ? await hashesOf(workspace, chosen) : new Set();
    const lost = deleted.filter(({ held }) => !moved.has(held?.hash)).map(({ name }) => name);
    const holdsLoss = new Set([...lost, ...lost.flatMap(foldersAbove)]);
    emptied.push(...doubted.filter((folder) => holdsLoss.has(folder)));
  }
  if (emptied.length === 0) return;
  const paths = emptied.sort().map((name) => relativeName(".", project.path(name)) || ".");
  const example = printable(shellWord(paths[0]));
  throw new ContaError(
    `all that is pinned here is gone, as when a disk is not mounted:${
      firstFew(paths.map(printable))
    }\n` +
      `Nothing was changed. Mount the disk, or fetch the files with "conta sync". ` +
      `To unpin them, give each by name: conta add ${example}`,
  );
}

/** Files that were only moved are no loss. */
async function hashesOf(
  { project, copy }: Workspace,
  candidates: readonly Candidate[],
): Promise<Set<string>> {
  const hashes = new Set<string>();
  for (const { name, stats } of candidates.filter(({ stats }) => stats.isFile())) {
    using file = OpenFile.open(project.path(name));
    hashes.add(hashOfFile(await copy.stamps.digestsOf(name, file), isExecutable(stats)));
  }
  return hashes;
}
