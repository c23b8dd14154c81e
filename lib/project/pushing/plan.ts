// Which pins a push is about.
import { join } from "node:path";
import { ContaError, ignore, ignoring } from "../../base/errors.ts";
import type { Services } from "../../cache/services.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { readCopy } from "../clone/open.ts";
import { outboxOf } from "../clone/outbox.ts";
import { STATE_FOLDER } from "../clone/places.ts";
import { isInAnyStore, readPushed } from "../clone/pushed.ts";
import { readConsent } from "../clone/record.ts";
import { LIST_FILE } from "../find.ts";
import { earlierPrefixes, pinnedInCommits } from "../git/history.ts";
import { GitError, gitIfAny, isInGit, worktreesOf } from "../git/run.ts";
import type { PinDocument, ProjectPin } from "../pins/document.ts";
import { Project } from "../project.ts";

/** By hash. Each reference has one of the names that pin it. */
export type PinsByHash = Map<string, ProjectPin>;

export function pinsByHash({ pins }: PinDocument, names?: ReadonlySet<string>): PinsByHash {
  const byHash: PinsByHash = new Map();
  for (const [name, { reference, url }] of pins) {
    if (names && !names.has(name)) continue;
    byHash.getOrInsert(reference.hex, { reference: { ...reference, name } }).url ??= url;
  }
  return byHash;
}

/**
 * The list's pins, and the versions that earlier commits of this branch pin and that await a push. With
 * `isThorough`, also all that its commits pin which no remote has, as git's push would.
 */
export async function pinsOfBranch(
  project: Project,
  list: PinDocument,
  services: Services,
  isThorough: boolean,
): Promise<PinsByHash> {
  const { root } = project;
  const pins = pinsByHash(list);
  await readCopy(project, services);
  if (!isInGit(root)) return pins;
  // A branch may have no commit yet.
  const pinnedIn = (...range: string[]): PinsByHash =>
    ignoring(GitError, () => pinnedInCommits(root, LIST_FILE, range)) ?? new Map();
  const waiting = await waitingVersions(project, services, pins, () => pinnedIn("HEAD"));
  return new Map([
    ...waiting,
    ...isThorough ? pinnedIn("HEAD", "--not", "--remotes") : [],
    ...pins,
  ]);
}

/** Those of `history` that are in the outbox, or were pinned here and have been seen in no store. */
export async function waitingVersions(
  { places }: Project,
  services: Services,
  besides: PinsByHash,
  history: () => PinsByHash,
): Promise<PinsByHash> {
  const [{ own, claimed }, pushed] = [readConsent(places), readPushed(places)];
  const outbox = await outboxOf(places, services).hashes();
  const unseen = own.union(claimed).values().filter((hash) => !isInAnyStore(pushed, hash));
  const waiting = new Set([...outbox, ...unseen]).difference(besides);
  return new Map(waiting.size > 0 ? history().entries().filter(([hash]) => waiting.has(hash)) : []);
}

/** The list's pins, and all that any ref's history pins. */
export function pinsOfHistory(project: Project, list: PinDocument): PinsByHash {
  if (
    isInGit(project.root) &&
    gitIfAny(project.root, "rev-parse", "--is-shallow-repository") === "true"
  ) {
    throw new ContaError(
      'this clone is shallow, so it knows only part of the history: run "git fetch --unshallow", or name the paths to push',
    );
  }
  const { top, prefix } = project.places;
  const prefixes = isInGit(project.root) ? [...earlierPrefixes(top, prefix)] : [];
  const committed = prefixes.flatMap((each) => [
    ...pinnedInCommits(top, each + LIST_FILE, ["--all"]),
  ]);
  return new Map([...committed, ...pinsByHash(list)]);
}

/** Those of `hashes` that a plain push may not send. */
export async function notAddedHere(
  project: Project,
  services: Services,
  hashes: ReadonlySet<string>,
): Promise<Set<string>> {
  const { places, root } = project;
  function notPermitted(): Set<string> {
    const { own, fetched } = readConsent(places);
    return hashes.difference(own).difference(fetched);
  }
  const foreign = notPermitted();
  if (foreign.size === 0 || places.isInTree) return foreign;
  // Another worktree may have added them, and still keep that in its .conta/. Reading takes it over.
  for (const top of ignoring(ContaError, () => worktreesOf(root)) ?? []) {
    const other = join(top, places.prefix);
    if (!lstatIfAny(join(other, STATE_FOLDER))) continue;
    // Its troubles, such as a conflict in its settings, are not this push's.
    const theirs = ignoring(ContaError, () => Project.open(other));
    if (theirs) await readCopy(theirs, services).catch(ignore(ContaError));
  }
  return notPermitted();
}
