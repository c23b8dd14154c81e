// Compares three things for each path: its pin, what this copy last held there, and what is there now.
import { mapAll } from "../../base/concurrency.ts";
import { causeOf, ContaError, ignore } from "../../base/errors.ts";
import { totalSize } from "../../base/reporter.ts";
import { quote } from "../../base/text.ts";
import type { Services } from "../../cache/services.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import { beginReading } from "../../disk/mapped_writes.ts";
import { isExecutable, OpenFile } from "../../disk/open_file.ts";
import { hashOfFile } from "../../formats/objects/hash.ts";
import { native, type Stats } from "../../platform/native.ts";
import type { Held, WorkingCopy } from "../clone/working_copy.ts";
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
  /** It differs from its pin and from what was held. */
  | "edited"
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

  for (const name of new Set([...list.pins.keys(), ...copy.held.keys()])) {
    if (!isWanted(name)) continue;
    const [pin, held] = [list.pins.get(name), copy.held.get(name)];
    const stats = tree.stat(name);
    // A folder where a file was means that the file is gone.
    const isFolderExpected = held ? held.isFolder : pin?.reference.kind === "object";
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
  for (const finding of findings) finding.state = stateOf(finding);
  return findings;
}

function stateOf({ pin, held, found }: Finding): State {
  const isUntouched = held !== undefined && held.hash === found?.hash;
  if (!pin) return isUntouched ? "leftover" : "released";
  if (!found) return held?.hash === pin.reference.hex ? "deleted" : "missing";
  if (found.hash === pin.reference.hex) return "right";
  if (isUntouched) return "outdated";
  return held ? "edited" : "different";
}

/** Notes what was found right, and forgets what is the user's now. */
export function remember(copy: WorkingCopy, findings: readonly Finding[]): void {
  for (const { name, state, held, found } of findings) {
    if (state === "released") copy.held.delete(name);
    if (state !== "right" || !found?.hash || held?.hash === found.hash) continue;
    copy.held.set(name, { hash: found.hash, isFolder: found.stats.isDirectory() });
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
