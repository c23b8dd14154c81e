// Which pins a push is about.
import { ignoring } from "../base/errors.ts";
import type { Services } from "../cache/services.ts";
import { namesIn } from "../disk/open_file.ts";
import { readCopy } from "./clone/open.ts";
import { LIST_FILE } from "./find.ts";
import { GitError, isInGit, pinnedInCommits } from "./git.ts";
import type { PinDocument, ProjectPin } from "./pin_document.ts";
import type { Project } from "./project.ts";

/** By hash. Each reference has one of the names that pin it. */
export type PinsByHash = Map<string, ProjectPin>;

export function pinsByHash({ pins }: PinDocument): PinsByHash {
  const byHash: PinsByHash = new Map();
  for (const [name, { reference, url }] of pins) {
    byHash.getOrInsert(reference.hex, { reference: { ...reference, name } }).url ??= url;
  }
  return byHash;
}

/** What this machine has added and not pushed, in this project or another. */
export async function unpushedHashes(project: Project, services: Services): Promise<Set<string>> {
  const { unpushed } = await readCopy(project, services);
  return unpushed.union(new Set(namesIn(services.cache.path("unpushed"))));
}

/** The list's pins, and the unpushed versions that earlier commits of this branch pin. */
export async function pinsOfBranch(project: Project, services: Services): Promise<PinsByHash> {
  const pins = pinsByHash(project.readList());
  const earlier = (await unpushedHashes(project, services)).difference(pins);
  if (earlier.size === 0 || !isInGit(project.root)) return pins;
  // A branch may have no commit yet.
  const committed = ignoring(GitError, () => pinnedInCommits(project.root, LIST_FILE, ["HEAD"]));
  for (const [hash, pin] of committed ?? []) if (earlier.has(hash)) pins.set(hash, pin);
  return pins;
}

/** The list's pins, and all that any ref's history pins. */
export function pinsOfHistory(project: Project): PinsByHash {
  const committed = isInGit(project.root)
    ? pinnedInCommits(project.root, LIST_FILE, ["--all"])
    : [];
  return new Map([...committed, ...pinsByHash(project.readList())]);
}
