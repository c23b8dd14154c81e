// Where a pin list may write. It may come from a stranger's pull request.
import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import { printable, quote } from "../../base/text.ts";
import { formatReference } from "../../client/reference.ts";
import { realPathIfAny, relativeName, withoutLinks } from "../../disk/paths.ts";
import { pinNameProblem } from "./names.ts";
import { NOTHING_WRITTEN, type Pin } from "./text.ts";

export interface LocatedPin extends Pin {
  /** Absolute, with every link resolved. */
  path: string;
}

/** Gives each pin its place below `folder`, or refuses the list by line number. */
export function locatePins(pins: readonly Pin[], folder: string, file: string): LocatedPin[] {
  const root = realpathSync(folder);
  const list = realPathIfAny(file);
  const findings = new Findings(false);
  const refuse = ({ line, name }: Pin, problem: string): void =>
    void findings.problems.add(`${printable(file)}:${line}: ${quote(name)} ${problem}`);

  const located = new Map<string, LocatedPin>();
  for (const pin of pins) {
    const written = pinNameProblem(pin.name);
    const path = written ? undefined : withoutLinks(resolve(root, pin.name));
    const followed = path === undefined
      ? "leads nowhere"
      : pinNameProblem(relativeName(root, path));
    const earlier = located.get(path ?? "");
    if (path === undefined || followed) refuse(pin, written ?? `${followed}, through a symlink`);
    else if (path === list) refuse(pin, "is the list itself");
    else if (!earlier) located.set(path, { ...pin, path });
    else if (formatReference(earlier.reference) !== formatReference(pin.reference)) {
      refuse(pin, `is pinned to another hash on line ${earlier.line}`);
    }
  }
  for (const pin of located.values()) {
    for (const start of new Set([pin.path, resolve(root, pin.name)])) {
      for (let parent = dirname(start); parent.length > root.length; parent = dirname(parent)) {
        const outer = located.get(parent);
        if (outer) refuse(pin, `lies under ${quote(outer.name)}, which line ${outer.line} pins`);
      }
    }
  }
  findings.throwIfAny(NOTHING_WRITTEN);
  return [...located.values()];
}

/** The names under which the pin list `list` holds these files. */
export function pinNamesFor(paths: readonly string[], list: string): string[] {
  const root = withoutLinks(dirname(list)) ?? "";
  return paths.map((path) => {
    const name = relativeName(root, join(realpathSync(dirname(path)), basename(path)));
    const problem = pinNameProblem(name) ?? pinNameProblem(relativeName(root, realpathSync(path)));
    if (!problem) return name;
    throw new ContaError(
      `${quote(path)} cannot be pinned in ${
        quote(list)
      }: it ${problem}. Keep the list in a folder above the files.`,
    );
  });
}
