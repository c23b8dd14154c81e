// The files in a project's folders that could be pinned.
import { posix, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Stats } from "../platform/native.ts";
import { ignoredBelow } from "../worktree/ignored.ts";
import { isGitFolderName } from "../worktree/names.ts";
import { type RawName, rawName, requireText } from "../worktree/raw_names.ts";
import { walk, type WalkEntry } from "../worktree/walk.ts";
import { TreeView, type Workspace } from "./survey.ts";

export interface Candidate {
  name: string;
  stats: Stats;
}

/** Git's own, which it must go on seeing. */
const GIT_FILES = [".gitignore", ".gitattributes", ".gitkeep"];

/**
 * All but folders at or below `roots`, less what `.contaignore` names. A folder that is pinned as one
 * object is a candidate itself. `isSettled` spares a look at the names that the caller has dealt with.
 */
export function candidatesIn(
  { project, list, copy, services }: Workspace,
  roots: readonly string[],
  isSettled: (name: string) => boolean = () => false,
): Candidate[] {
  const tree = new TreeView(project);
  const isIgnored = ignoredBelow(project.root);
  const foreign = new Set([
    services.cache.root,
    ...project.settings.stores.flatMap(({ url }) =>
      url.protocol === "file:" ? resolve(fileURLToPath(url)) : []
    ),
  ]);
  const isOneObject = (name: string): boolean =>
    copy.held.has(name)
      ? copy.held.get(name)?.isFolder === true
      : list.pins.get(name)?.reference.kind === "object";
  const found = new Map<string, Candidate>();

  /** Whether to look inside it. */
  function visit(name: string, stats: Stats): boolean {
    const base = posix.basename(name);
    if (GIT_FILES.includes(base) || isGitFolderName(base) || foreign.has(project.path(name))) {
      return false;
    }
    if (isIgnored({ name: rawName(base), path: rawName(name), stats })) return false;
    if (stats.isDirectory() && !isOneObject(name)) return true;
    found.set(name, { name, stats });
    return false;
  }

  for (const root of roots) {
    const stats = isSettled(root) ? undefined : tree.stat(root);
    if (!stats || !visit(root, stats)) continue;
    const nameOf = (path: RawName): string => `${root}/${requireText(path)}`;
    const skip = ({ path, stats }: WalkEntry): boolean => !visit(nameOf(path), stats);
    // The visits do the work.
    Array.from(walk(project.path(root), skip, (path) => isSettled(nameOf(path))));
  }
  return [...found.values()];
}
