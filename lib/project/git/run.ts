// What a project asks of git. It works without git too.
import { resolve } from "node:path";
import { causeOf, ContaError, ignoring } from "../../base/errors.ts";
import { requireSize } from "../../disk/read.ts";
import { findGitTop, SETTINGS_FILE } from "../find.ts";
import { LIMITS, type OwnFile } from "../pins/own_files.ts";

/** Loaded on demand, since most runs of `status` never call git. */
function childProcess(): typeof import("node:child_process") {
  return process.getBuiltinModule("node:child_process");
}

/** A hook inherits these from whatever ran git, and they change what conta's own arguments mean. */
const PATHSPEC_MODES = ["LITERAL", "GLOB", "NOGLOB", "ICASE"].map((mode) =>
  `GIT_${mode}_PATHSPECS`
);

function optionsFor(folder: string): { cwd: string; env: typeof process.env; maxBuffer: number } {
  // In a linked worktree a hook is given GIT_DIR alone, which makes any folder the top of the tree.
  // Leaving it out of `env` is not enough: Deno's `spawnSync` adds this process's variables.
  if (!process.env.GIT_WORK_TREE) delete process.env.GIT_DIR;
  for (const name of PATHSPEC_MODES) delete process.env[name];
  // Tells conta's own hooks and filter to stand aside.
  process.env.CONTA_IN_GIT = "1";
  return { cwd: folder, env: process.env, maxBuffer: Infinity };
}

/**
 * A commit can make a project's folder look like a bare repository, whose config git would obey.
 * "." is where git itself has started a hook, which may really be one.
 */
function guarded(folder: string, args: readonly string[]): string[] {
  return [...folder === "." ? [] : ["-c", "safe.bareRepository=explicit"], ...args];
}

function failureOf(args: readonly string[], stderr: string): GitError {
  return new GitError(`git ${args[0]} failed: ${stderr.trim()}`);
}

export function git(folder: string, args: readonly string[]): Buffer {
  const { status, stdout, stderr, error } = childProcess().spawnSync(
    "git",
    guarded(folder, args),
    optionsFor(folder),
  );
  if (error) throw new ContaError(`this needs git, which did not start: ${causeOf(error)}`);
  if (status === 0) return stdout;
  throw failureOf(args, stderr.toString());
}

/** Deno's `spawnSync` writes all the input before it reads, and so hangs once both pipes are full. */
export function gitWithInput(
  folder: string,
  args: readonly string[],
  input: string,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const options = { ...optionsFor(folder), encoding: "buffer" } as const;
    const { stdin } = childProcess().execFile(
      "git",
      guarded(folder, args),
      options,
      (error, stdout, stderr) => {
        if (error) reject(failureOf(args, stderr.toString() || causeOf(error)));
        else resolve(stdout);
      },
    );
    // If git stops reading, its exit status tells why.
    stdin?.on("error", () => {}).end(input);
  });
}

export class GitError extends ContaError {}

/** The output without its line end, or undefined if git says no. */
export function gitIfAny(folder: string, ...args: string[]): string | undefined {
  return ignoring(GitError, () => git(folder, args).toString().replace(/\n$/, ""));
}

/** Where git keeps `name`. It knows about linked worktrees and `core.hooksPath`. */
export function gitPath(folder: string, name: string): string {
  return resolve(
    folder,
    git(folder, ["rev-parse", "--git-path", name]).toString().replace(/\n$/, ""),
  );
}

export function gitNames(folder: string, args: readonly string[]): string[] {
  return git(folder, args).toString().split("\0").filter(Boolean);
}

export function isInGit(folder: string): boolean {
  return findGitTop(folder) !== undefined;
}

export function requireGit(folder: string): void {
  if (!isInGit(folder)) {
    throw new ContaError('this is not in a git repository: run "git init" first');
  }
}

/** The files and submodules below `root` that git tracks. */
export function trackedFiles(root: string): Set<string> {
  return new Set(isInGit(root) ? gitNames(root, ["ls-files", "-z"]) : []);
}

/** One of a project's files as `commit` has it, or the index if that is "". `prefix` leads to it from `folder`. */
export function ownFileIn(
  folder: string,
  commit: string,
  name: OwnFile,
  prefix = "./",
): string | undefined {
  return blobOf(folder, `${commit}:${prefix}${name}`, name);
}

function blobOf(folder: string, object: string, name: OwnFile): string | undefined {
  const size = gitIfAny(folder, "cat-file", "-s", object);
  if (size === undefined) return undefined;
  requireSize(object, Number(size), LIMITS[name]);
  return gitIfAny(folder, "cat-file", "blob", object);
}

/** The top of each of the clone's working trees. */
export function worktreesOf(folder: string): string[] {
  const listing = git(folder, ["worktree", "list", "--porcelain"]).toString();
  return Array.from(listing.matchAll(/^worktree (.*)$/gm), ([, top]) => top);
}

/**
 * The common ancestor of a file that git has left in conflict, which may be empty. Undefined if it has
 * not. git remembers a conflict after `git add`, which anyone may run too early.
 */
export function mergeBaseOf(root: string, name: OwnFile): string | undefined {
  const stagesIn = (record: string): string | undefined =>
    ignoring(ContaError, () => gitIfAny(root, "ls-files", record, "--", name));
  const stages = isInGit(root) && (stagesIn("--unmerged") || stagesIn("--resolve-undo"));
  if (!stages) return undefined;
  const id = /^\d+ (\w+) 1\t/m.exec(stages)?.[1];
  return id ? blobOf(root, id, name) : "";
}

/** The ways from `folder` to the projects that git tracks below it: "" or a name that ends in "/". */
export function trackedProjects(folder: string, ...options: string[]): string[] {
  const args = ["ls-files", "-z", ...options, "--", `:(glob)**/${SETTINGS_FILE}`];
  // `sync` and `get` work where git is not installed.
  const files = ignoring(ContaError, () => gitNames(folder, args)) ?? [];
  return files.map((name) => name.slice(0, -SETTINGS_FILE.length));
}
