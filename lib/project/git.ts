// What a project asks of git. It works without git too.
import { dirname, join } from "node:path";
import { causeOf, ContaError, ignoring } from "../base/errors.ts";
import type { Reference } from "../client/reference.ts";
import { statIfAny } from "../disk/open_file.ts";
import { canonicalName } from "./names.ts";
import { parsePinLine } from "./pin_line.ts";

/** Loaded on demand, since most runs of `status` never call git. */
function childProcess(): typeof import("node:child_process") {
  return process.getBuiltinModule("node:child_process");
}

function optionsFor(folder: string): { cwd: string; env: typeof process.env; maxBuffer: number } {
  // In a linked worktree a hook is given GIT_DIR alone, which makes any folder the top of the tree.
  // Leaving it out of `env` is not enough: Deno's `spawnSync` adds this process's variables.
  if (!process.env.GIT_WORK_TREE) delete process.env.GIT_DIR;
  return { cwd: folder, env: process.env, maxBuffer: Infinity };
}

function failureOf(args: readonly string[], stderr: string): GitError {
  return new GitError(`git ${args[0]} failed: ${stderr.trim()}`);
}

export function git(folder: string, args: readonly string[]): Buffer {
  const { status, stdout, stderr, error } = childProcess().spawnSync(
    "git",
    args,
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
    const { stdin } = childProcess().execFile("git", args, options, (error, stdout, stderr) => {
      if (error) reject(failureOf(args, stderr.toString() || causeOf(error)));
      else resolve(stdout);
    });
    // If git stops reading, its exit status tells why.
    stdin?.on("error", () => {}).end(input);
  });
}

export class GitError extends ContaError {}

/** The output without its line end, or undefined if git says no. */
export function gitIfAny(folder: string, ...args: string[]): string | undefined {
  return ignoring(GitError, () => git(folder, args).toString().replace(/\n$/, ""));
}

export function gitNames(folder: string, args: readonly string[]): string[] {
  return git(folder, args).toString().split("\0").filter(Boolean);
}

export function isInGit(folder: string): boolean {
  if (statIfAny(join(folder, ".git"))) return true;
  return dirname(folder) !== folder && isInGit(dirname(folder));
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

/** The objects that the commits in `range` newly pin in the list at `path`, each with its name. */
export function pinnedInCommits(
  folder: string,
  path: string,
  range: readonly string[],
): Map<string, Reference> {
  const options = "--format= --patch --unified=0 --text --root --full-history --cc --no-color " +
    "--no-ext-diff --no-textconv --no-renames --no-show-signature";
  const patch = git(folder, ["log", ...options.split(" "), ...range, "--", `:(literal)${path}`]);
  const pinned = new Map<string, Reference>();
  // A merge marks with "++" what neither parent had.
  for (const [, line] of patch.toString().matchAll(/^\+\+?([^+ #].*)$/gm)) {
    const pin = ignoring(ContaError, () => parsePinLine(line));
    if (!pin || pin.reference.kind === "sha1") continue;
    pinned.getOrInsert(pin.reference.hex, { ...pin.reference, name: canonicalName(pin.name) });
  }
  return pinned;
}
