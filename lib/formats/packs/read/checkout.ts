// Brings a folder to a revision's files, and never at the cost of anything that the user made.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { ContaError } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { counted, indented, printable, quote } from "../../../base/text.ts";
import { lockFolder } from "../../../disk/lock.ts";
import { lstatIfAny } from "../../../disk/open_file.ts";
import { relativeName } from "../../../disk/paths.ts";
import { sweep } from "../../../disk/temporaries.ts";
import { type Destination, writing } from "../../../disk/write.ts";
import { hashStream } from "../../../streams/tee.ts";
import { systemProblem } from "../../../worktree/names.ts";
import { type Occupant, Worktree } from "../../../worktree/worktree.ts";
import { CHECKOUT_STATE, childPath } from "../format/names.ts";
import type { FileInfo } from "../format/schemas.ts";
import { BlobHashes, mayHold } from "./blob_hashes.ts";
import { type CheckoutState, readState, writeState } from "./checkout_state.ts";
import type { Folder, FolderRef, Revision, RevisionSource } from "./revision.ts";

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
  const state = await stateOf(dest, vaultId, revision.source);
  const { hashes } = state;
  const worktree = new Worktree({
    // With no receipt, since the cache is to know nothing of a vault's plaintext.
    digestsOf: (file) => hashStream(file.stream(), { sha256Only: true }),
    isUnchanged: ({ path, digests }) =>
      state.files.get(relativeName(dest, path))?.some((blob) =>
        hashes.of(blob) === digests.sha256
      ) ??
        false,
  }, { root: dest, keepsReadOnly: true });
  const { files, trees } = await wantedFiles(revision, top, state, dest);

  /** What is at each of `paths`. The blobs that it may be a copy of have been hashed. */
  async function inspectAll(paths: string[]): Promise<Map<string, Occupant>> {
    const occupants = new Map<string, Occupant>();
    const candidates: FileInfo[] = [];
    for (const path of paths) {
      const occupant = await worktree.inspect(join(dest, path));
      occupants.set(path, occupant);
      const wanted = files.get(path);
      if (occupant.kind !== "file" || (wanted && isAsBefore(path, wanted))) continue;
      const blobs = [...state.files.get(path) ?? [], ...wanted ? [wanted] : []];
      candidates.push(...blobs.filter((blob) => mayHold(blob, occupant.digests)));
    }
    await hashes.learn(candidates);
    return occupants;
  }
  const isAsBefore = (path: string, { blob_id }: FileInfo): boolean =>
    state.files.get(path)?.map((blob) => blob.blob_id).join() === blob_id;

  let removed = 0;
  for (
    const [path] of await inspectAll([...state.files.keys()].filter((path) => !files.has(path)))
  ) {
    if (lstatIfAny(join(dest, path))) {
      if (await worktree.remove(join(dest, path))) removed++;
      else {reporter.warn(
          `kept ${quote(path)}: the vault no longer has it, but it was changed here`,
        );}
    }
    state.files.delete(path);
  }

  const [due, conflicts]: [WantedFile[], string[]] = [[], []];
  for (
    const [path, occupant] of await inspectAll([...files.keys()].filter((path) => files.get(path)))
  ) {
    const file = files.get(path);
    if (!file) continue;
    const digests = occupant.kind === "file" && occupant.path === join(dest, path)
      ? occupant.digests
      : undefined;
    if (digests && isAsBefore(path, file)) {
      if (!mayHold(file, digests)) reporter.warn(`kept ${quote(path)}, which was changed here`);
    } else if (digests && hashes.of(file) === digests.sha256) state.files.set(path, [file]);
    else if (await worktree.mayReplace(occupant)) due.push({ ...file, path });
    else if (isAsBefore(path, file)) reporter.warn(`kept ${quote(path)}, which was changed here`);
    else conflicts.push(path);
  }

  // Recorded beforehand, so that after a crash the files already written are known as ours.
  for (const file of due) state.files.getOrInsert(file.path, []).push(file);
  await writeState(dest, { ...state, folder, isComplete: false, trees: new Map() });
  const bytes = due.reduce((sum, { size }) => sum + size, 0);
  using task = reporter.task(`checking out ${counted(due.length, "file")}`, bytes);
  await revision.source.contents.eachFile(due, async (file, content, sha256) => {
    const isWritten = await worktree.writeFile(
      join(dest, file.path),
      (staged) => staged.write(content),
    );
    hashes.note(file, sha256);
    if (isWritten) {
      state.files.set(file.path, [file]);
    } else {
      state.files.get(file.path)?.pop();
      conflicts.push(file.path);
    }
    task.advance(content.length);
  });
  await writeState(dest, {
    ...state,
    folder,
    isComplete: true,
    trees: conflicts.length > 0 ? new Map() : trees,
  });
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

async function stateOf(
  dest: string,
  vault: string,
  source: RevisionSource,
): Promise<CheckoutState> {
  const state = await readState(dest, vault, source);
  if (state === "foreign") {
    throw new ContaError(`${quote(dest)} is a checkout of another vault: name another folder`);
  }
  const hashes = new BlobHashes(source.contents, []);
  return state ??
    { vault, folder: undefined, isComplete: false, files: new Map(), trees: new Map(), hashes };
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
  for (const path of files.keys()) {
    const problem = systemProblem(path);
    if (problem) {
      throw new ContaError(`the vault's ${quote(path)} ${problem}: read it with "conta pack cat"`);
    }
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
