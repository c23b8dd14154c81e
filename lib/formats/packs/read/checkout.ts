// Brings a folder to a revision's files, and never at the cost of anything that the user made.
import { mkdirSync } from "node:fs";
import { ContaError } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { counted, indented, printable, quote } from "../../../base/text.ts";
import { lockFolder } from "../../../disk/lock.ts";
import { sweep } from "../../../disk/staging.ts";
import { type Place, writing } from "../../../disk/write.ts";
import { CHECKOUT_STATE, childPath } from "../format/names.ts";
import type { FileInfo } from "../format/schemas.ts";
import { type CheckoutState, readState, stampOf, writeState } from "./checkout_state.ts";
import type { Folder, Revision } from "./revision.ts";
import { WorkingFolder } from "./working_folder.ts";

type WantedFile = FileInfo & { path: string };

export async function checkout(
  revision: Revision,
  folder: string,
  dest: string,
  reporter: Reporter,
): Promise<{ written: number; removed: number }> {
  const top = await revision.requireFolder(folder);
  const place: Place = { folder: dest, label: `to ${quote(dest)}` };
  writing(place, () => mkdirSync(dest, { recursive: true }));
  using _lock = await lockFolder(
    dest,
    () => reporter.note(`waiting for another checkout into ${quote(dest)}`),
  );
  await sweep(dest);
  const state = readState(dest, revision.vault.cipher.vaultId);
  const area = new WorkingFolder(place, state);
  const { files, trees } = await wantedFiles(revision, top, state, area);

  let removed = 0;
  for (const path of [...state.files.keys()].filter((path) => !files.has(path))) {
    const { kind } = await area.inspect(path);
    if (kind === "ours") {
      area.remove(path);
      removed++;
    } else if (kind === "theirs") {
      reporter.warn(`kept ${quote(path)}: the vault no longer has it, but it was changed here`);
    }
    state.files.delete(path);
  }

  const [due, conflicts]: [WantedFile[], string[]] = [[], []];
  for (const [path, file] of files) {
    if (!file) continue;
    const { kind, stamp } = await area.inspect(path);
    const known = state.files.get(path) ?? [];
    if (stamp === stampOf(file)) state.files.set(path, [stamp]);
    else if (kind !== "theirs") due.push({ ...file, path });
    else if (known.at(-1) === stampOf(file)) {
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
  await revision.vault.eachContent(due, async (file, content) => {
    if (await area.write(file.path, content)) state.files.set(file.path, [stampOf(file)]);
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
  area: WorkingFolder,
): Promise<{ files: Map<string, FileInfo | undefined>; trees: Map<string, string> }> {
  const local = (path: string): string => top.path ? path.slice(top.path.length + 1) : path;
  const ancestors = (path: string): string[] =>
    path.split("/").map((_, depth, parts) => parts.slice(0, depth).join("/"));
  const incomplete = new Set(
    state.files.keys().filter((path) => !area.stat(path)).flatMap(ancestors),
  );
  const skipped = new Set<string>();
  const folders = await revision.subtree(
    top,
    state.trees.size === 0
      ? undefined
      : ({ path, treeId }) =>
        state.trees.get(local(path)) === treeId && !incomplete.has(local(path)) &&
        Boolean(skipped.add(local(path))),
  );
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
