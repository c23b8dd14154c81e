// What a range of commits has done to a project's list.
import { ContaError, ignoring } from "../../base/errors.ts";
import { LIST_FILE, SETTINGS_FILE } from "../find.ts";
import { isPinUrl, type ProjectPin, URL_LINE } from "../pins/document.ts";
import { parsePinLine } from "../pins/line.ts";
import { canonicalName } from "../pins/names.ts";
import { git, gitNames } from "./run.ts";

/** For `git log`, so that no setting of the user's changes what it prints. */
export const PLAIN_PATCH = ("--patch --unified=1 --text --root --no-color --no-ext-diff " +
  "--no-textconv --no-renames --no-show-signature --no-follow --no-notes").split(" ");

/** What the commits in `range` change in the files that match. */
export function patchesOf(folder: string, range: readonly string[], pathspec: string): string {
  const options = ["--format=", ...PLAIN_PATCH, "--full-history", "--cc"];
  return git(folder, ["log", ...options, ...range, "--", pathspec]).toString();
}

/** The pin on a line of a patch, without its mark. Its reference has its name. */
export function pinOnLine(line: string): ProjectPin["reference"] | undefined {
  const pin = /^[^+ #-]/.test(line) ? ignoring(ContaError, () => parsePinLine(line)) : undefined;
  if (!pin || pin.reference.kind === "sha1") return undefined;
  return { ...pin.reference, name: canonicalName(pin.name) };
}

/** Each pin that the commits in `range` bring to the list at `path`. */
export function* pinsBrought(
  folder: string,
  path: string,
  range: readonly string[],
): Generator<ProjectPin> {
  const patch = patchesOf(folder, range, `:(literal)${path}`);
  let above = "";
  for (const line of patch.split("\n").filter((line) => !/^ ?-/.test(line))) {
    // A merge marks with "++" what neither parent had.
    const reference = pinOnLine(/^\+\+?(.*)$/s.exec(line)?.[1] ?? "");
    if (reference) {
      const url = URL_LINE.exec(above.replace(/^[+ ]+/, ""))?.[1] ?? "";
      yield { reference, url: isPinUrl(url) ? url : undefined };
    }
    above = line;
  }
}

/** The same by hash. */
export function pinnedInCommits(
  folder: string,
  path: string,
  range: readonly string[],
): Map<string, ProjectPin> {
  const pinned = new Map<string, ProjectPin>();
  for (const pin of pinsBrought(folder, path, range)) {
    pinned.getOrInsert(pin.reference.hex, pin).url ??= pin.url;
  }
  return pinned;
}

/** `prefix`, and those from which the project there was ever moved. Either of its files can show it. */
export function earlierPrefixes(top: string, prefix: string): Set<string> {
  const options = "--all --format= --find-renames --diff-filter=R --name-status -z".split(" ");
  const files = [LIST_FILE, SETTINGS_FILE].map((name) => `:(glob)**/${name}`);
  const folders = gitNames(top, ["log", ...options, "--no-show-signature", "--", ...files])
    .map((path) => path.replace(/[^/]*$/, ""));
  const prefixes = new Set([prefix]);
  // A set's loop also meets what is added to it.
  for (const each of prefixes) {
    for (let at = 0; at < folders.length; at += 3) {
      if (folders[at + 2] === each) prefixes.add(folders[at + 1]);
    }
  }
  return prefixes;
}
