// Compares three things for each path: its pin, what this copy last held there, and what is there now.
import { mapAll } from "../../base/concurrency.ts";
import { causeOf, ContaError, DiskError, ignore, ignoring } from "../../base/errors.ts";
import { totalSize } from "../../base/reporter.ts";
import { quote } from "../../base/text.ts";
import type { Services } from "../../cache/services.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import { beginReading } from "../../disk/mapped_writes.ts";
import { isExecutable, OpenFile } from "../../disk/open_file.ts";
import { hashOfFile } from "../../formats/objects/hash.ts";
import { native, type Stats } from "../../platform/native.ts";
import { prepare } from "../clone/places.ts";
import { type Held, NOTHING_HELD, type WorkingCopy } from "../clone/working_copy.ts";
import type { PinDocument, ProjectPin } from "../pins/document.ts";
import type { Project } from "../project.ts";

export type State =
  /** As pinned. */
  | "right"
  /** Pinned, and never fetched here, or deleted while its pin changed. */
  | "missing"
  /** It was here as pinned, and is gone. */
  | "deleted"
  /** Untouched, but its pin has changed. */
  | "outdated"
  /** It was as pinned, and has changed. */
  | "edited"
  /** Both it and its pin have changed, so pinning it would undo someone's work. */
  | "conflicted"
  /** It differs from its pin, and nothing is known of its past. */
  | "different"
  /** Untouched, and no longer pinned. */
  | "leftover"
  /** No longer pinned, and gone or edited. It is the user's now. */
  | "released";

export interface Finding {
  name: string;
  state: State;
  pin: ProjectPin | undefined;
  held: Held | undefined;
  /** What is there. Something that no object could be, such as a link, has no hash. */
  found: { hash?: string; stats: Stats } | undefined;
}

export interface Workspace {
  project: Project;
  list: PinDocument;
  copy: WorkingCopy;
  services: Services;
  /** What it takes for an edit may be pinned, so it relies on no earlier look at git's history. */
  mayPin?: boolean;
}

/** A finding for each path that is pinned or held, and that `isWanted` picks. */
export async function survey(
  workspace: Workspace,
  isWanted: (name: string) => boolean = () => true,
): Promise<Finding[]> {
  const { project, list, copy, services } = workspace;
  const tree = new TreeView(project);
  const { hasModes } = copy;
  const findings: Finding[] = [];
  const unhashed: [Finding, Stats][] = [];

  function judge(finding: Finding, stats: Stats, sha256: string): void {
    const { pin, held } = finding;
    const hashAs = (executable: boolean): string =>
      hashOfFile({ sha256, size: stats.size }, executable);
    const executable = hasModes
      ? isExecutable(stats)
      : [pin?.reference.hex, held?.hash].includes(hashAs(true));
    finding.found = { hash: hashAs(executable), stats };
  }

  for (const name of new Set([...list.pins.keys(), ...copy.held.keys(), ...copy.changing.keys()])) {
    if (!isWanted(name)) continue;
    const [pin, held] = [list.pins.get(name), copy.held.get(name)];
    const stats = tree.stat(name);
    // A folder where a file was means that the file is gone.
    const isFolderExpected = (held ? held.isFolder : pin?.reference.kind === "object") ||
      copy.changing.has(name);
    const isThere = stats && (!stats.isDirectory() || isFolderExpected);
    const finding: Finding = {
      name,
      state: "right",
      pin,
      held,
      found: isThere ? { stats } : undefined,
    };
    findings.push(finding);
    if (!isThere) continue;
    const sha256 = stats.isFile() && copy.stamps.lookUp(name, stats);
    if (sha256) judge(finding, stats, sha256);
    else if (stats.isFile() || stats.isDirectory()) unhashed.push([finding, stats]);
  }

  using task = services.reporter.task(
    "checking files",
    totalSize(unhashed.map(([, stats]) => stats)),
  );
  await mapAll(unhashed, filesAtOnce(Math.min(unhashed.length, 8)), async ([finding, stats]) => {
    const path = project.path(finding.name);
    if (stats.isDirectory()) {
      const { folderHash } = await import("../../formats/objects/local_tree.ts");
      finding.found = {
        stats,
        hash: await folderHash(path, services.cache, { onOpen: beginReading }).catch(
          ignore(ContaError),
        ),
      };
      return;
    }
    using file = OpenFile.open(path);
    judge(finding, file.stats, (await copy.stamps.digestsOf(finding.name, file, task)).sha256);
  });
  for (const finding of findings) {
    const intended = copy.changing.get(finding.name);
    if (intended && (!finding.found || finding.found.hash === intended)) {
      finding.held = asHeld(finding);
    }
    finding.state = stateOf(finding);
  }
  await excuseOutsideSparse(project, findings.filter(({ state }) => state === "deleted"));
  const unknown = findings.filter(({ state }) => state === "different");
  if (unknown.length === 0) return findings;
  const { earlierVersionsAmong } = await import("./earlier_versions.ts");
  for (const finding of await earlierVersionsAmong(project, unknown, workspace.mayPin ?? false)) {
    finding.held = asHeld(finding);
    finding.state = "outdated";
  }
  return findings;
}

/** git deletes these itself, even if its hook was killed before it could record that. */
async function excuseOutsideSparse(
  { places }: Project,
  deleted: readonly Finding[],
): Promise<void> {
  if (deleted.length === 0 || !places.git) return;
  const isIncluded = (await import("../git/sparse.ts")).sparseTest(places);
  for (const finding of deleted) {
    if (!isIncluded || isIncluded(places.prefix + finding.name)) continue;
    [finding.held, finding.state] = [undefined, "missing"];
  }
}

function asHeld({ found }: Finding): Held | undefined {
  return found?.hash ? { hash: found.hash, isFolder: found.stats.isDirectory() } : undefined;
}

export function stateOf({ pin, held, found }: Pick<Finding, "pin" | "held" | "found">): State {
  const isUntouched = held !== undefined && held.hash === found?.hash;
  if (!pin) return isUntouched ? "leftover" : "released";
  if (!found) return held?.hash === pin.reference.hex ? "deleted" : "missing";
  if (found.hash === pin.reference.hex) return "right";
  if (isUntouched) return "outdated";
  if (!held) return "different";
  // A commit could pin that very hash, to have a bare `add` publish the file.
  if (held.hash === NOTHING_HELD.hash) return "conflicted";
  return held.hash === pin.reference.hex ? "edited" : "conflicted";
}

/** Whether the file is the user's work, which no pin has. */
export function isModified({ state }: Pick<Finding, "state">): boolean {
  return state === "edited" || state === "conflicted" || state === "different";
}

/** Notes what each path is known to have held, and forgets what is the user's now. */
export function remember(copy: WorkingCopy, findings: readonly Finding[]): void {
  for (const finding of findings) {
    const { name, state } = finding;
    const held = state === "right" ? asHeld(finding) : finding.held;
    if (held && state !== "released") copy.hold(name, held);
    else copy.forget(name);
  }
}

/** For a command that only looks, and so saves nothing else. */
export async function saveStamps({ project, list, copy }: Workspace): Promise<void> {
  if (copy.stamps.hasChanged && ignoring(DiskError, () => prepare(project.places, "copy"))) {
    await copy.stamps.save((name) => list.pins.has(name) || copy.held.has(name));
  }
}

/** `lstat` below a project's root, which never looks through a link. */
export class TreeView {
  readonly #folders = new Map<string, Stats | undefined>();

  constructor(private readonly project: Project) {}

  /** For a path below a link, it is the link that is there. */
  stat(name: string): Stats | undefined {
    const slash = name.lastIndexOf("/");
    if (slash >= 0) {
      const parent = this.#folders.getOrInsertComputed(
        name.slice(0, slash),
        (folder) => this.stat(folder),
      );
      if (!parent?.isDirectory()) return parent?.isSymbolicLink() ? parent : undefined;
    }
    try {
      return native.lstat(this.project.path(name));
    } catch (cause) {
      // Taken for gone, a file in an unreadable folder would be unpinned.
      throw new ContaError(`cannot read ${quote(name)}: ${causeOf(cause)}`, { cause });
    }
  }
}
