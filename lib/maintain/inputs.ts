import { realpathSync } from "node:fs";
import { basename, isAbsolute, join, normalize } from "node:path";
import { Findings } from "../base/findings.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { realPathIfAny, withSlashes } from "../disk/paths.ts";
import { ignoredBelow } from "../worktree/ignored.ts";
import { refuseLfsPointer } from "../worktree/lfs_pointer.ts";
import { requireText } from "../worktree/raw_names.ts";
import { SecretGuard } from "../worktree/secrets.ts";
import { walk, type WalkEntry } from "../worktree/walk.ts";
import { dataPath } from "./checkout.ts";
import { NOTHING_CHANGED } from "./repository.ts";

export interface Input {
  /** As given, or as found below a folder that was. */
  path: string;
  description: string;
  size: number;
}

export interface InputOptions {
  repository: string;
  checkout: string;
  /** The pin list that `ingest` will write, if any. */
  pins: string | undefined;
  allowSecrets: boolean;
}

/** The files that the arguments of `ingest` name, all checked before any is copied. */
export function listInputs(
  paths: readonly string[],
  options: InputOptions,
  reporter: Reporter,
): Input[] {
  const findings = new Findings();
  const guard = new SecretGuard(options.allowSecrets);
  const inputs: Input[] = [];
  const add = (path: string): void =>
    findings.attempt(() => {
      using file = OpenFile.open(path);
      refuseLfsPointer(file);
      inputs.push({ path, description: describe(path), size: file.stats.size });
    });
  const isWritten = writtenBy(options);
  const warnIfSkipped = (path: string, reason: string | undefined): boolean => {
    if (reason) reporter.warn(`skipped ${quote(path)}: ${reason}`);
    return reason !== undefined;
  };

  for (const path of paths) {
    const real = realPathIfAny(path);
    if (
      real && real !== realPathIfAny(".") &&
      warnIfSkipped(path, isWritten(real) ? WRITTEN : undefined)
    ) continue;
    if (!guard.checkNamed(path)) continue;
    if (!statIfAny(path)?.isDirectory()) {
      add(path);
      continue;
    }
    const isIgnored = ignoredBelow(path, ".");
    const skip = (entry: WalkEntry): boolean =>
      isIgnored(entry) || warnIfSkipped(requireText(entry.full), reasonToSkip(entry, isWritten)) ||
      !guard.check(entry, path, true);
    for (const { full, stats } of walk(path, skip)) {
      if (!stats.isDirectory()) add(requireText(full));
    }
  }
  guard.throwIfAny();
  if (inputs.length === 0 && findings.problems.size === 0) {
    findings.problems.add(`there is no file in ${paths.map(quote).join(", ")}`);
  }
  findings.throwIfAny(NOTHING_CHANGED);
  return inputs;
}

const WRITTEN = "this command writes it";

/** Whether a real path is one that `ingest` changes, and so could only pin as it no longer is. */
function writtenBy({ repository, checkout, pins }: InputOptions): (real: string) => boolean {
  const realPaths = (paths: string[]): string[] =>
    paths.flatMap((path) => realPathIfAny(path) ?? []);
  const exactly = realPaths([
    checkout,
    dataPath(checkout),
    join(checkout, "metadata.json"),
    ...pins ? [pins] : [],
  ]);
  const sources = realPaths([join(repository, "shards"), join(repository, "version")]);
  return (real) =>
    exactly.includes(real) ||
    sources.some((folder) => join(real, "/").startsWith(join(folder, "/")));
}

function reasonToSkip(entry: WalkEntry, isWritten: (real: string) => boolean): string | undefined {
  if (entry.name === ".git") return "git's own files";
  const path = requireText(entry.full);
  const stats = statIfAny(path);
  // A link that leads nowhere is reported as a file that cannot be read.
  if (!stats) return undefined;
  if (isWritten(realpathSync(path))) return WRITTEN;
  if (stats.isDirectory()) return entry.stats.isSymbolicLink() ? "a link to a folder" : undefined;
  return stats.isFile() ? undefined : "not a regular file";
}

/** A path that leads out of the working directory would publish the machine's layout. */
function describe(path: string): string {
  const leaves = isAbsolute(path) || withSlashes(path).split("/").includes("..");
  return leaves ? basename(path) : withSlashes(normalize(path));
}
