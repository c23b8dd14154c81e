import { lstatSync, readdirSync, realpathSync } from "node:fs";
import { basename, isAbsolute, normalize } from "node:path";
import { bestEffort } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import type { Reporter } from "../base/reporter.ts";
import { compareCodePoints, quote } from "../base/text.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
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
  const own = written.map((path) => bestEffort(() => realpathSync(path)));

  function visit(path: string): void {
    if (!statIfAny(path)?.isDirectory()) {
      return findings.attempt(() => {
        using file = OpenFile.open(path);
        refuseLfsPointer(file);
        inputs.push({ path, description: describe(path), size: file.stats.size });
      });
    }
    for (const name of readdirSync(path).sort(compareCodePoints)) {
      const child = `${path.replace(/\/+$/, "")}/${name}`;
      const reason = reasonToSkip(child, own);
      if (reason) reporter.warn(`skipped ${quote(child)}: ${reason}`);
      else visit(child);
    }
  }

  paths.forEach(visit);
  if (inputs.length === 0 && findings.problems.size === 0) {
    findings.problems.add(`there is no file in ${paths.map(quote).join(", ")}`);
  }
  findings.throwIfAny(NOTHING_CHANGED);
  return inputs;
}

function reasonToSkip(path: string, own: readonly (string | undefined)[]): string | undefined {
  const stats = statIfAny(path);
  if (basename(path) === ".git") return "git's own files";
  if (!stats) return undefined;
  if (own.includes(realpathSync(path))) return "this command writes it";
  if (stats.isDirectory()) {
    return lstatSync(path).isSymbolicLink() ? "a link to a folder" : undefined;
  }
  return stats.isFile() ? undefined : "not a regular file";
}

/** A path that leads out of the working directory would publish the machine's layout. */
function describe(path: string): string {
  return isAbsolute(path) || path.split("/").includes("..") ? basename(path) : normalize(path);
}
