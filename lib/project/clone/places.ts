// Where a clone keeps what it knows: in git's own folder, which no commit and no `git clean` reaches.
import { accessSync, constants, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ContaError, ignoring, UNWRITABLE } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { quote } from "../../base/text.ts";
import { lstatIfAny, namesIn, statIfAny } from "../../disk/open_file.ts";
import { relativeName } from "../../disk/paths.ts";
import { readTextIfAny } from "../../disk/read.ts";
import { destinationOf, writing } from "../../disk/write.ts";
import { findGitTop } from "../find.ts";
import { GITIGNORE } from "../git/gitignore.ts";

/** In the project's root, where there is no git or its folder cannot be written. */
export const STATE_FOLDER = ".conta";

/** In a working tree's git folder. */
export const SPARSE_FILE = "info/sparse-checkout";

const OUTBOXES = "outbox";
const TOP_OUTBOX = "top";

/** Of each record, in bytes. */
export const RECORD_LIMIT = 500 * 1024 * 1024;

export interface GitFolders {
  own: string;
  common: string;
}

export interface Places {
  /** For what one working copy of one project remembers. */
  copy: string;
  /** For what all the worktrees and projects of a clone share. */
  clone: string;
  /** The top of git's working tree, or else the project's root. */
  top: string;
  /** That of the main working tree, if this is a linked one and there is a main one. */
  mainTop: string;
  /** The way from `top` to the project: "" or a name that ends in "/". */
  prefix: string;
  /** git's folder for this working tree, and the one that all of them share. None if `isInTree`. */
  git?: GitFolders;
  /** Whether both folders are in `STATE_FOLDER`. */
  isInTree: boolean;
  /** A file on the working tree's disk that nobody has made executable. */
  plainFile: string;
}

export function placesOf(root: string): Places {
  const top = findGitTop(root);
  const git = top === undefined ? undefined : gitFoldersOf(top);
  if (top === undefined || !git) return placesInTree(root);
  const prefix = prefixOf(top, root);
  return {
    git,
    copy: copyFolderIn(git.own, prefix),
    clone: join(git.common, "conta", "clone"),
    top,
    mainTop: git.own !== git.common && basename(git.common) === ".git" ? dirname(git.common) : top,
    prefix,
    isInTree: false,
    plainFile: git.own === join(top, ".git") ? join(git.own, "HEAD") : join(top, ".git"),
  };
}

export function copyFolderIn(gitFolder: string, prefix: string): string {
  return join(gitFolder, "conta", ...prefix ? ["projects", folderNameFor(prefix)] : []);
}

function prefixOf(top: string, root: string): string {
  return relativeName(top, root).replace(/.$/s, "$&/");
}

function placesInTree(root: string): Places {
  const copy = join(root, STATE_FOLDER);
  const clone = join(copy, "clone");
  const stray = [copy, clone, join(clone, OUTBOXES), join(clone, OUTBOXES, TOP_OUTBOX)].find((
    folder,
  ) => lstatIfAny(folder)?.isDirectory() === false);
  if (stray) throw new ContaError(`${quote(stray)} must be a folder of conta's own: move it away`);
  return {
    copy,
    clone,
    top: root,
    mainTop: root,
    prefix: "",
    isInTree: true,
    plainFile: join(copy, GITIGNORE),
  };
}

/** Read by hand, since starting git would double the time of a `status`. */
function gitFoldersOf(top: string): GitFolders | undefined {
  const lineIn = (path: string): string => readTextIfAny(path)?.replace(/[\r\n]+$/, "") ?? "";
  const dotGit = join(top, ".git");
  const own = statIfAny(dotGit)?.isFile()
    ? resolve(top, lineIn(dotGit).replace(/^gitdir: /, ""))
    : dotGit;
  // As in a container, to which a submodule was copied without its repository.
  if (own === top || !statIfAny(join(own, "HEAD"))) return undefined;
  if (!statIfAny(join(own, "conta")) && !isWritable(own)) return undefined;
  const common = join(own, "commondir");
  return { own, common: statIfAny(common) ? resolve(own, lineIn(common)) : own };
}

export function isWritable(folder: string): boolean {
  return ignoring(UNWRITABLE, () => {
    accessSync(folder, constants.W_OK);
    return true;
  }) ?? false;
}

/** Each project has one, which its worktrees share. */
export function outboxFolder({ clone, prefix }: Pick<Places, "clone" | "prefix">): string {
  return join(clone, OUTBOXES, prefix ? folderNameFor(prefix) : TOP_OUTBOX);
}

/** All those of the clone, since a project's folder may have had another name. */
export function outboxesOf(root: string): string[] {
  const folder = join(placesOf(root).clone, OUTBOXES);
  return namesIn(folder).map((name) => join(folder, name));
}

function folderNameFor(prefix: string): string {
  const { createHash } = process.getBuiltinModule("node:crypto");
  return createHash("sha256").update(prefix).digest("hex").slice(0, 32);
}

/** Makes one of the two folders if need be, and gives its path. */
export function prepare(places: Places, which: "copy" | "clone"): string {
  writing(destinationOf(places[which]), () => {
    mkdirSync(places[which], { recursive: true });
    // It is empty if a run was killed while writing it.
    const isHidden = !places.isInTree || lstatIfAny(places.plainFile)?.size;
    if (!isHidden) writeFileSync(places.plainFile, "*\n");
  });
  return places[which];
}

export async function lock(
  places: Places,
  which: "copy" | "clone",
  reporter: Reporter,
): Promise<Disposable> {
  const { lockFolder } = await import("../../disk/lock.ts");
  return await lockFolder(
    prepare(places, which),
    () => reporter.note("waiting for another conta command in this project"),
  );
}
