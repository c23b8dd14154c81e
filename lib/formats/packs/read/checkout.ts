// Brings a folder to a revision's files, and never at the cost of anything that the user made.
import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { ContaError } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { counted, indented, printable, quote } from "../../../base/text.ts";
import { lockFolder } from "../../../disk/lock.ts";
import { lstatIfAny } from "../../../disk/open_file.ts";
import { sweep } from "../../../disk/staging.ts";
import { type Destination, writing } from "../../../disk/write.ts";
import { hashStream } from "../../../streams/tee.ts";
import { type Occupant, Worktree } from "../../../worktree/worktree.ts";
import { CHECKOUT_STATE, childPath } from "../format/names.ts";
import type { FileInfo } from "../format/schemas.ts";
import { type CheckoutState, readState, stampOf, writeState } from "./checkout_state.ts";
import type { Folder, FolderRef, Revision } from "./revision.ts";

type WantedFile = FileInfo & { path: string };

export async function checkout(
  revision: Revision,
  vaultId: string,
  folder: string,
  dest: string,
  reporter: Reporter,
): Promise<{ written: number; removed: number }> {
  const top = await revision.requireFolder(folder);
  const destination: Destination = { folder: dest, label: `to ${quote(dest)}` };
  writing(destination, () => mkdirSync(dest, { recursive: true }));
  using _lock = await lockFolder(
    dest,
    () => reporter.note(`waiting for another checkout into ${quote(dest)}`),
  );
  await sweep(dest);
  const state = readState(dest, vaultId);
  const stampIn = (occupant: Occupant): string | undefined =>
    occupant.kind === "file"
      ? stampOf({ size: occupant.digests.size, content_hash: occupant.digests.sha256.slice(0, 12) })
      : undefined;
  const worktree = new Worktree({
    // With no receipt, since the cache is to know nothing of a vault's plaintext.
    digestsOf: (file) => hashStream(file.stream(), { sha256Only: true }),
    isUnchanged: (file) =>
      state.files.get(relative(dest, file.path))?.includes(stampIn(file) ?? "") ?? false,
  }, { root: dest });
  const { files, trees } = await wantedFiles(revision, top, state, dest);

  let removed = 0;
  for (const path of [...state.files.keys()].filter((path) => !files.has(path))) {
    if (lstatIfAny(join(dest, path))) {
      if (await worktree.remove(join(dest, path))) removed++;
      else {reporter.warn(
          `kept ${quote(path)}: the vault no longer has it, but it was changed here`,
        );}
    }
    state.files.delete(path);
  }

  const [due, conflicts]: [WantedFile[], string[]] = [[], []];
  for (const [path, file] of files) {
    if (!file) continue;
    const occupant = await worktree.inspect(join(dest, path));
    const stamp = occupant.path === join(dest, path) ? stampIn(occupant) : undefined;
    if (stamp === stampOf(file)) state.files.set(path, [stamp]);
    else if (await worktree.mayReplace(occupant)) due.push({ ...file, path });
    else if (state.files.get(path)?.at(-1) === stampOf(file)) {
      reporter.warn(`kept ${quote(path)}, which was changed here`);
    } else conflicts.push(path);
  }

  // Recorded beforehand, so that after a crash the files already written are known as ours.
  for (const file of due) state.files.getOrInsert(file.path, []).push(stampOf(file));
  await writeState(dest, { ...state, trees: new Map() });
  using task = reporter.task(
    `checking out ${counted(due.length, "file")}`,
    due.reduce((sum, { size }) => sum + size, 0),
  );
  await revision.source.contents.eachFile(due, async (file, content) => {
    const isWritten = await worktree.writeFile(
      join(dest, file.path),
      (staged) => staged.write(content),
    );
    if (isWritten) state.files.set(file.path, [stampOf(file)]);
    else conflicts.push(file.path);
    task.advance(content.length);
  });
  await writeState(dest, { ...state, trees: conflicts.length > 0 ? new Map() : trees });
  if (conflicts.length > 0) {
    throw new ContaError(
      `${
        counted(conflicts.length, "file")
      } could not be written without losing something made or edited here:` +
        `${
          indented(conflicts.sort().map(printable))
        }\nThe rest is up to date. Move those away, then run the command again.`,
    );
  }
  return { written: due.length, removed };
}

/**
 * The files and trees below `top`, by their paths in the checkout. A subtree that is as the last
 * checkout left it is not read again, and its files are listed as undefined.
 */
async function wantedFiles(
  revision: Revision,
  top: Folder,
  state: CheckoutState,
  dest: string,
): Promise<{ files: Map<string, FileInfo | undefined>; trees: Map<string, string> }> {
  const local = (path: string): string => top.path ? path.slice(top.path.length + 1) : path;
  const ancestors = (path: string): string[] =>
    path.split("/").map((_, depth, parts) => parts.slice(0, depth).join("/"));
  const incomplete = new Set(
    state.files.keys().filter((path) => !lstatIfAny(join(dest, path))).flatMap(ancestors),
  );
  const skipped = new Set<string>();
  const skipIfUnchanged = ({ path, treeId }: FolderRef): boolean => {
    if (state.trees.get(local(path)) !== treeId || incomplete.has(local(path))) return false;
    skipped.add(local(path));
    return true;
  };
  const folders = await revision.subtree(top, state.trees.size === 0 ? undefined : skipIfUnchanged);
  const isSkipped = (path: string): boolean =>
    skipped.has(path) || ancestors(path).some((each) => skipped.has(each));
  const files = new Map<string, FileInfo | undefined>(
    state.files.keys().filter(isSkipped).map((path) => [path, undefined]),
  );
  const trees = new Map(state.trees.entries().filter(([path]) => isSkipped(path)));
  for (const folder of folders) {
    trees.set(local(folder.path), folder.treeId);
    for (const [name, file] of folder.files) files.set(childPath(local(folder.path), name), file);
  }
  if (
    [...top.files.keys(), ...top.dirs.keys()].some((name) => name.toLowerCase() === CHECKOUT_STATE)
  ) {
    throw new ContaError(
      `the vault has a ${CHECKOUT_STATE}, the name of a checkout's own record: read it with "conta pack cat"`,
    );
  }
  return { files, trees };
}
