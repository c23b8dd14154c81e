// `conta add`: pins what is new or changed, and unpins what is gone.
import { mapAll, mapUntilFailure } from "../base/concurrency.ts";
import { ContaError, UsageError } from "../base/errors.ts";
import { totalSize } from "../base/reporter.ts";
import { counted, firstFew, printable, quote } from "../base/text.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { isExecutable, lstatIfAny } from "../disk/open_file.ts";
import { isInside } from "../disk/paths.ts";
import { beginReading } from "../disk/receipts.ts";
import { sweep } from "../disk/temporaries.ts";
import { admitFile, admitFolder } from "../formats/objects/admit.ts";
import { entriesIn, openUnchanged } from "../formats/objects/local_tree.ts";
import { type CachedObject, lookUpObject } from "../formats/objects/store.ts";
import { CANONICAL_TIMESTAMP } from "../formats/objects/tar_header.ts";
import { IGNORE_FILE, ignoredBelow } from "../worktree/ignored.ts";
import { refuseLfsPointer } from "../worktree/lfs_pointer.ts";
import { quoteRaw, rawName } from "../worktree/raw_names.ts";
import { SecretGuard } from "../worktree/secrets.ts";
import { walk } from "../worktree/walk.ts";
import { type Candidate, candidatesIn } from "./candidates.ts";
import type { Edit } from "./edit.ts";
import { trackedFiles } from "./git.ts";
import { withoutIgnored } from "./gitignore.ts";
import {
  foldersAbove,
  isAtOrBelow,
  warnOfCollisions,
  warnOfWindowsNames,
  within,
} from "./names.ts";
import type { Project } from "./project.ts";
import { type Finding, remember, type State, survey, TreeView, type Workspace } from "./survey.ts";

export interface Added {
  added: string[];
  changed: string[];
  removed: string[];
}

export async function add(
  edit: Edit,
  paths: readonly string[],
  allowSecrets: boolean,
): Promise<Added> {
  const { project, list, copy, services: { reporter } } = edit;
  const named = paths.map((path) => nameToAdd(edit, path));
  const isAll = named.length === 0 || named.includes("");
  const roots = isAll
    ? [...project.settings.folders, ...list.pins.keys(), ...named.filter(Boolean)]
    : named;
  if (roots.length === 0) {
    throw new UsageError('name the folders or files to pin, as in "conta add data"');
  }

  const findings = await survey(edit, within(isAll ? [""] : named));
  const states = new Map(findings.map(({ name, state }) => [name, state]));
  const candidates = candidatesIn(edit, roots, (name) => states.get(name) === "right");
  // The largest first, so that the disk has work while the small ones keep the processor busy.
  const chosen = choose(edit, candidates, states, new Set(named)).sort((a, b) =>
    b.stats.size - a.stats.size
  );
  guardSecrets(project, chosen, allowSecrets);

  // A renamed file needs no push.
  const hosted = copy.held.values().filter(({ isFetched, isPushed }) => isFetched || isPushed);
  const known = new Set(hosted.map(({ hash }) => hash));
  const objects = await copyToCache(
    edit,
    [...chosen, ...await lostFromCache(edit, findings)],
    known,
  );

  remember(copy, findings);
  const result: Added = { added: [], changed: [], removed: [] };
  for (const { name } of findings.filter(({ state }) => state === "deleted")) {
    list.delete(name);
    copy.held.delete(name);
    result.removed.push(name);
  }
  for (const [at, { name }] of chosen.entries()) {
    result[list.pins.has(name) ? "changed" : "added"].push(name);
    edit.pin(name, objects[at]);
  }
  edit.editGitignore((text) => withoutIgnored(text, result.removed));
  const isFolder = (name: string): boolean =>
    lstatIfAny(project.path(name))?.isDirectory() ?? false;
  edit.addFolders(named.filter((name) => name && !list.pins.has(name) && isFolder(name)));
  await edit.save();
  if (result.added.length > 0) warnOfCollisions(list.pins.keys(), reporter);
  warnOfWindowsNames(result.added, reporter);
  return result;
}

/** A path inside a folder that is pinned as one object stands for that folder. */
function nameToAdd({ project, list, copy }: Workspace, path: string): string {
  const name = project.nameOf(path);
  const outer = foldersAbove(name).find((folder) =>
    list.pins.has(folder) && copy.held.get(folder)?.isFolder
  );
  if (outer !== undefined || name === "") return outer ?? name;
  const isPinned = (): boolean =>
    list.pins.has(name) || list.pins.keys().some((pin) => isAtOrBelow(pin, name));
  if (new TreeView(project).stat(name) || isPinned()) return name;
  throw new ContaError(`there is no file or folder ${quote(path)}, and no pin there`);
}

/** The candidates to pin. `named` are those that the user gave one by one. */
function choose(
  { project, services: { reporter } }: Workspace,
  candidates: readonly Candidate[],
  states: ReadonlyMap<string, State>,
  named: ReadonlySet<string>,
): Candidate[] {
  const isTracked = within(candidates.length > 0 ? trackedFiles(project.root) : []);
  const stale: string[] = [];
  const chosen = candidates.filter(({ name }) => {
    if (isTracked(name) && named.has(name)) {
      throw new ContaError(
        `git tracks ${quote(name)}. To pin it instead, run "git rm --cached" on it first.`,
      );
    }
    if (isTracked(name)) return false;
    // Pinning it would undo a change that came with a pull or a switch.
    const isStale = !named.has(name) && ["outdated", "leftover"].includes(states.get(name) ?? "");
    if (isStale) stale.push(printable(name));
    return !isStale;
  });
  if (stale.length > 0) {
    reporter.warn(
      `left out ${counted(stale.length, "file")} from an earlier version of the list. ` +
        `"conta sync" updates them, and naming one pins it as it is:${firstFew(stale)}`,
    );
  }
  const seen = new Set([...candidates.map(({ name }) => name), ...states.keys()]);
  for (const name of named.difference(seen)) {
    if (lstatIfAny(project.path(name))?.isDirectory() !== false) continue;
    reporter.warn(`skipped ${quote(name)}: it is git's own file, or ${IGNORE_FILE} names it`);
  }
  return chosen.filter(({ name, stats }) => {
    if (stats.isFile() || stats.isDirectory()) return true;
    if (stats.isSymbolicLink() && !isInside(project.path(name), project.root)) {
      throw new ContaError(
        `${
          quote(name)
        } is a link that leaves the project. Nothing was pinned: remove it, or list it in ${IGNORE_FILE}.`,
      );
    }
    const why = stats.isSymbolicLink()
      ? 'a link, which "git add -f" can keep'
      : "not a regular file";
    reporter.warn(`skipped ${quote(name)}: ${why}`);
    return false;
  });
}

function guardSecrets(project: Project, chosen: readonly Candidate[], allowSecrets: boolean): void {
  const guard = new SecretGuard(allowSecrets);
  for (const { name, stats } of chosen) {
    if (!guard.checkBelow(project.root, name, stats) || !stats.isDirectory()) continue;
    const isIgnored = ignoredBelow(project.path(name), project.root);
    for (
      const entry of walk(project.path(name), (entry) => !guard.check(entry, project.root, false))
    ) {
      if (!isIgnored(entry)) continue;
      throw new ContaError(
        `${quote(name)} is pinned as a whole, so it cannot leave out ${
          quoteRaw(entry.path)
        }: move that out`,
      );
    }
  }
  guard.throwIfAny();
}

/** Files that were added and never pushed, and whose copy in the cache is gone or damaged. */
async function lostFromCache(
  { copy, services }: Workspace,
  findings: readonly Finding[],
): Promise<Candidate[]> {
  const lost = await mapAll(findings, filesAtOnce(8), async ({ name, state, found }) => {
    if (state !== "right" || !found?.hash || !copy.unpushed.has(found.hash)) return [];
    if (!services.cache.isUnpushed(found.hash)) services.cache.markUnpushed(found.hash);
    // An edit moves the fixed time of an object, and so does a `cache verify` that finds it damaged.
    const cached = lstatIfAny(services.cache.path("objects", found.hash));
    if (cached?.isFile() && cached.mtimeMs === CANONICAL_TIMESTAMP * 1000) return [];
    return await lookUpObject(services.cache, found.hash) ? [] : [{ name, stats: found.stats }];
  });
  return lost.flat();
}

async function copyToCache(
  edit: Edit,
  files: readonly Candidate[],
  known: ReadonlySet<string>,
): Promise<CachedObject[]> {
  const { cache, reporter } = edit.services;
  if (files.length === 0) return [];
  await sweep(cache.path("tmp"));
  using task = reporter.task(
    `adding ${counted(files.length, "file")}`,
    totalSize(files.map(({ stats }) => stats)),
  );
  const { hasModes } = edit.copy;
  // What a sync has brought does not become this clone's own by being renamed.
  const held = new Set(edit.copy.held.values().map(({ hash }) => hash));
  const beforeNaming = (hash: string): void => {
    if (!known.has(hash)) edit.markUnpushed(hash);
    if (!held.has(hash)) edit.markOwn(hash);
  };
  return await mapUntilFailure(files, filesAtOnce(), async ({ name, stats }) => {
    const path = edit.project.path(name);
    if (stats.isDirectory()) {
      return await admitFolder(cache, entriesIn(cache, path, task), beforeNaming);
    }
    // As the guard saw it.
    using file = openUnchanged(rawName(path), stats);
    const startedAtMs = beginReading(file);
    if (stats.size < 1024) refuseLfsPointer(file);
    const executable = hasModes
      ? isExecutable(stats)
      : edit.list.pins.get(name)?.reference.kind === "object";
    const object = await admitFile(cache, {
      content: file.stream({ task }),
      executable,
      size: stats.size,
    }, beforeNaming);
    if (object.checked) {
      edit.copy.stamps.record(name, stats, object.checked.digests.sha256, startedAtMs);
    }
    return object;
  });
}
