import { realpathSync } from "node:fs";
import { basename, isAbsolute, normalize } from "node:path";
import { Findings } from "../base/findings.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { realPathIfAny } from "../disk/paths.ts";
import { quoteRaw, requireText } from "../worktree/raw_names.ts";
import { walk, type WalkEntry } from "../worktree/walk.ts";
import { refuseLfsPointer } from "./checkout.ts";
import { NOTHING_CHANGED } from "./repository.ts";

export interface Input {
  /** As given, or as found below a folder that was. */
  path: string;
  description: string;
  size: number;
}

/**
 * The files that the arguments of `ingest` name, all checked before any is copied. What `ingest`
 * itself has `written` is left out of the folders that hold it.
 */
export function listInputs(
  paths: readonly string[],
  written: readonly string[],
  reporter: Reporter,
): Input[] {
  const findings = new Findings();
  const inputs: Input[] = [];
  const own = written.map(realPathIfAny);
  const add = (path: string): void =>
    findings.attempt(() => {
      using file = OpenFile.open(path);
      refuseLfsPointer(file);
      inputs.push({ path, description: describe(path), size: file.stats.size });
    });
  const skip = (entry: WalkEntry): boolean => {
    const reason = reasonToSkip(entry, own);
    if (reason) reporter.warn(`skipped ${quoteRaw(entry.full)}: ${reason}`);
    return reason !== undefined;
  };

  for (const path of paths) {
    if (!statIfAny(path)?.isDirectory()) {
      add(path);
      continue;
    }
    for (const { full, stats } of walk(path, skip)) {
      if (!stats.isDirectory()) add(requireText(full));
    }
  }
  if (inputs.length === 0 && findings.problems.size === 0) {
    findings.problems.add(`there is no file in ${paths.map(quote).join(", ")}`);
  }
  findings.throwIfAny(NOTHING_CHANGED);
  return inputs;
}

function reasonToSkip(entry: WalkEntry, own: readonly (string | undefined)[]): string | undefined {
  if (entry.name === ".git") return "git's own files";
  const path = requireText(entry.full);
  const stats = statIfAny(path);
  // A link that leads nowhere is reported as a file that cannot be read.
  if (!stats) return undefined;
  if (own.includes(realpathSync(path))) return "this command writes it";
  if (stats.isDirectory()) return entry.stats.isSymbolicLink() ? "a link to a folder" : undefined;
  return stats.isFile() ? undefined : "not a regular file";
}

/** A path that leads out of the working directory would publish the machine's layout. */
function describe(path: string): string {
  return isAbsolute(path) || path.split("/").includes("..") ? basename(path) : normalize(path);
}
