// Where the working copy remembers nothing of a file, git's history tells a stale copy from an edit.
import { join } from "node:path";
import { ContaError, DiskError, ignoring } from "../../base/errors.ts";
import { readStampFile, writeStampFile } from "../../disk/stamps.ts";
import { prepare } from "../clone/places.ts";
import { LIST_FILE } from "../find.ts";
import { earlierPrefixes, pinsBrought } from "../git/history.ts";
import { isInGit } from "../git/run.ts";
import type { Project } from "../project.ts";

interface Version {
  name: string;
  found: { hash?: string } | undefined;
}

/** The versions that the history lacked at the last look, so that each `git status` need not read it. */
const UNKNOWN_FILE = "never-pinned";

/** Those of `files` whose content some commit has pinned at their path. A fetch can bring such a commit. */
export async function earlierVersionsAmong<T extends Version>(
  { root, places }: Project,
  files: readonly T[],
  asksAnew: boolean,
): Promise<T[]> {
  const keyOf = ({ name, found }: Version): string => `${found?.hash} ${name}`;
  const path = join(places.copy, UNKNOWN_FILE);
  const unknown = new Set(asksAnew ? [] : readStampFile(path)?.toString().split("\0"));
  if (!isInGit(root) || files.every((file) => unknown.has(keyOf(file)))) return [];
  const read = (): Set<string> =>
    new Set(
      [...earlierPrefixes(places.top, places.prefix)]
        .flatMap((
          prefix,
        ) => [...pinsBrought(places.top, prefix + LIST_FILE, ["--all", "--reflog"])])
        .map(({ reference }) => `${reference.hex} ${reference.name}`),
    );
  // `sync` works where git is not installed.
  const pinned = ignoring(ContaError, read);
  if (!pinned) return [];
  if (ignoring(DiskError, () => prepare(places, "copy"))) {
    const rest = files.map(keyOf).filter((key) => !pinned.has(key));
    await writeStampFile(path, Buffer.from(rest.join("\0")));
  }
  return files.filter((file) => pinned.has(keyOf(file)));
}
