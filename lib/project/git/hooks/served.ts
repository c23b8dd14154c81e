// Which projects a hook works for.
import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { ContaError, DiskError, ignore, ignoring } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { lstatIfAny } from "../../../disk/open_file.ts";
import { withoutLinks } from "../../../disk/paths.ts";
import { copyFolderIn, type Places } from "../../clone/places.ts";
import { readConsent } from "../../clone/record.ts";
import { WorkingCopy } from "../../clone/working_copy.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { readOwnFile } from "../../pins/own_files.ts";
import { earlierPrefixes } from "../history.ts";
import { trackedProjects } from "../run.ts";
import { hasDeclined, hookedProjects } from "./setup.ts";

/** Gives hooks to each project that a hooked one has become by a move. Resolves to all that have them. */
export async function serveProjects(places: Places): Promise<string[]> {
  const { top, git } = places;
  const hooked = git ? hookedProjects(git.common) : [];
  const gone = hooked.filter((prefix) => !lstatIfAny(join(top, prefix, SETTINGS_FILE)));
  if (gone.length === 0) return hooked;
  const heirs = unservedAmong(places, trackedProjects(top)).filter((prefix) =>
    sharesPins(places, prefix, gone) || wasMoved(top, prefix, hooked)
  );
  for (const prefix of heirs) {
    const { attributeSteps, runSteps } = await import("./install.ts");
    await runSteps(attributeSteps(places, prefix)).catch(ignore(DiskError));
  }
  // They go first, while the record of their earlier folder is whole.
  return [...heirs, ...hooked];
}

/** Those that have no hooks, though nobody has removed them. */
export function unservedAmong({ git }: Places, prefixes: Iterable<string>): string[] {
  if (!git) return [];
  return [...new Set(prefixes).difference(new Set(hookedProjects(git.common)))]
    .filter((prefix) => !hasDeclined(git.common, prefix));
}

export function wasMoved(top: string, prefix: string, from: readonly string[]): boolean {
  return !earlierPrefixes(top, prefix).isDisjointFrom(new Set(from));
}

/** No commit shows a move that is only staged, or that was amended into the project's first. */
function sharesPins(places: Places, prefix: string, gone: readonly string[]): boolean {
  const { top, git } = places;
  const known = new Set(gone.flatMap((each) => {
    const { held } = new WorkingCopy(places, git && copyFolderIn(git.own, each));
    const { own } = readConsent({ ...places, prefix: each });
    return [...own, ...held.values().map(({ hash }) => hash)];
  }));
  const list = ignoring(ContaError, () => readOwnFile(join(top, prefix), LIST_FILE));
  const hashes = new Set(list?.match(/[0-9a-f]{64}/g));
  // Unrelated projects can share a few, such as an empty file's, and a partial copy knows only some.
  return hashes.intersection(known).size > Math.min(hashes.size, known.size) / 2;
}

/** A commit can put a link where the project's folder was. The working directory is git's top. */
export function refuseLinkedRoot(prefix: string): void {
  if (withoutLinks(`./${prefix}`) === resolve(realpathSync("."), prefix)) return;
  throw new ContaError(
    `the project's folder ${
      quote(`./${prefix}`)
    } is reached through a link now: make it a folder again`,
  );
}
