// Where a push finds content that is not in the outbox.
import { mapAll } from "../../base/concurrency.ts";
import { ContaError, DiskError, ignoring, UsageError } from "../../base/errors.ts";
import { compareCodePoints, quote } from "../../base/text.ts";
import type { Reference } from "../../client/reference.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import type { Source } from "../../store/pack.ts";
import { bundledSource, sourceIfRight } from "../../store/sources.ts";
import type { Connection } from "../connect.ts";
import { TreeView } from "../files/survey.ts";
import { projectNameProblem } from "../pins/names.ts";
import type { Project } from "../project.ts";

export interface Wanted {
  reference: Reference;
  /** The content must come from this URL, and not from a cache that other projects fill. */
  onlyFrom?: string;
}

/**
 * Each has been read and found right. They are ordered by path, so that a file's versions share pieces.
 * `errors` gets the reason for each that could not be had.
 */
export async function findSources(
  project: Project,
  { settings, services, client }: Connection,
  wanted: readonly Wanted[],
  errors: Map<string, ContaError>,
): Promise<Source[]> {
  const { cache } = services;
  const tree = new TreeView(project);
  async function onDisk(
    { reference: { hex, name = "" }, onlyFrom }: Wanted,
  ): Promise<Source | undefined> {
    if (onlyFrom) return undefined;
    const cached = await sourceIfRight(cache, cache.path("objects", hex), hex);
    if (cached || projectNameProblem(name)) return cached;
    // A commit's link could lead to any file of the user's.
    const isInTree = ignoring(ContaError, () => tree.stat(name))?.isSymbolicLink() === false;
    return isInTree ? await sourceIfRight(cache, project.path(name), hex) : undefined;
  }
  async function fetched({ reference, onlyFrom }: Wanted): Promise<Source> {
    const bundled = !onlyFrom &&
      await client.bundled(reference, (file) => file.verify().then(() => bundledSource(file)));
    if (bundled) return bundled;
    const { downloadPinned } = await import("../../client/download_once.ts");
    const path = onlyFrom
      ? (await downloadPinned(settings, services, onlyFrom, reference.hex)).path
      : (await client.paths([reference]))[0];
    const source = await sourceIfRight(cache, path, reference.hex);
    if (source) return source;
    throw new ContaError(
      `${quote(path)} is damaged: run "conta cache verify", then the command again`,
    );
  }

  const sorted = wanted.toSorted((a, b) =>
    compareCodePoints(a.reference.name ?? "", b.reference.name ?? "")
  );
  const sources = await mapAll(sorted, filesAtOnce(8), onDisk);
  const rest = [...sorted.entries()].filter(([at]) => !sources[at]);
  client.expect(rest.flatMap(([, { reference, onlyFrom }]) => onlyFrom ? [] : [reference]));
  await mapAll(rest, filesAtOnce(settings.jobs), async ([at, each]) => {
    try {
      sources[at] = await fetched(each);
    } catch (error) {
      const isFinal = error instanceof UsageError || error instanceof DiskError;
      if (isFinal || !(error instanceof ContaError)) throw error;
      errors.set(each.reference.hex, error);
    }
  });
  return sources.filter((source) => source !== undefined);
}
