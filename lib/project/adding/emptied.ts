// Unpinning all of a folder needs its name.
import { ContaError } from "../../base/errors.ts";
import { firstFew, printable, shellWord } from "../../base/text.ts";
import { isExecutable, namesIn, OpenFile } from "../../disk/open_file.ts";
import { relativeName } from "../../disk/paths.ts";
import { hashOfFile } from "../../formats/objects/hash.ts";
import { absentFolders } from "../files/absent.ts";
import { foldersAbove } from "../pins/names.ts";
import type { Candidate } from "../files/search.ts";
import type { Finding, Workspace } from "../files/survey.ts";

export async function refuseEmptied(
  workspace: Workspace,
  deleted: readonly Finding[],
  chosen: readonly Candidate[],
  named: ReadonlySet<string>,
): Promise<void> {
  const { project } = workspace;
  // A folder that is one pin is not gone, but empty.
  const emptied = chosen.filter(({ name, stats }) =>
    stats.isDirectory() && !named.has(name) && namesIn(project.path(name)).length === 0
  ).map(({ name }) => name);
  if (deleted.length > 0) {
    const gone = new Set(deleted.map(({ name }) => name));
    const doubted = absentFolders(workspace, (name) => gone.has(name), named);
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
