// `conta diff`: how two versions of the list differ.
import { compareCodePoints } from "../base/text.ts";
import type { Reference } from "../client/reference.ts";
import { isExecutable } from "../disk/open_file.ts";
import { surveyAll } from "./files/changes.ts";
import { type Finding, isModified, type Workspace } from "./files/survey.ts";
import { ContaError } from "../base/errors.ts";
import { gitIfAny } from "./git/run.ts";
import { commitIfAny, commitOf, listAt } from "./pins/committed.ts";
import type { PinDocument } from "./pins/document.ts";

export interface Change {
  change: "added" | "removed" | "changed" | "renamed";
  path: string;
  /** The earlier name of one that is renamed. */
  from?: string;
  before?: Reference;
  after?: Reference;
}

export type Pins = ReadonlyMap<string, Reference>;

/** Sorted by path. A rename is a hash that has left one name and come to another. */
export function changesBetween(earlier: Pins, later: Pins): Change[] {
  const gone = Map.groupBy(
    [...earlier].filter(([name]) => !later.has(name)).sort(([a], [b]) => compareCodePoints(b, a)),
    ([, { hex }]) => hex,
  );
  const changes: Change[] = [];
  for (const [path, after] of [...later].sort(([a], [b]) => compareCodePoints(a, b))) {
    const before = earlier.get(path);
    if (before?.hex === after.hex) continue;
    const [from] = !before && gone.get(after.hex)?.pop() || [];
    if (from !== undefined) changes.push({ change: "renamed", path, from, before: after, after });
    else changes.push({ change: before ? "changed" : "added", path, before, after });
  }
  for (const [path, before] of [...gone.values()].flat()) {
    changes.push({ change: "removed", path, before });
  }
  return changes.sort((a, b) => compareCodePoints(a.path, b.path));
}

/** As with git: HEAD, or else one revision, is compared with the working tree. "A..B" and "A...B" are two. */
export async function diff(
  workspace: Workspace,
  revisions: readonly string[],
): Promise<{ changes: Change[]; findings: Finding[] }> {
  const { places } = workspace.project;
  const [from, to] = revisions.length === 1 ? endsOf(workspace, revisions[0]) : revisions;
  const isUnborn = from === undefined && !commitIfAny(places, "HEAD");
  const earlier = isUnborn ? new Map() : referencesIn(listAt(places, from ?? "HEAD"));
  if (to !== undefined) {
    return { changes: changesBetween(earlier, referencesIn(listAt(places, to))), findings: [] };
  }
  const findings = await surveyAll(workspace);
  const later = referencesIn(workspace.list);
  for (const { name, state } of findings) if (state === "deleted") later.delete(name);
  for (const { name, found } of findings.filter(isModified)) {
    if (!found?.hash) continue;
    const isPlain = found.stats.isFile() && !(workspace.copy.hasModes && isExecutable(found.stats));
    later.set(name, { kind: isPlain ? "sha256" : "object", hex: found.hash });
  }
  return { changes: changesBetween(earlier, later), findings };
}

function endsOf({ project: { places } }: Workspace, revision: string): string[] {
  const [, left, dots, right] = /^(.*?)(\.{2,3})(.*)$/.exec(revision) ?? [];
  if (!dots) return [revision];
  const ends = [left || "HEAD", right || "HEAD"];
  if (dots === "..") return ends;
  const base = gitIfAny(places.top, "merge-base", ...ends.map((end) => commitOf(places, end)));
  if (!base) {
    throw new ContaError('those commits have no common ancestor here: compare them with ".."');
  }
  return [base, ends[1]];
}

function referencesIn({ pins }: PinDocument): Map<string, Reference> {
  return new Map(pins.entries().map(([name, { reference }]) => [name, reference]));
}
