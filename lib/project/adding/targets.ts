// What the operands of `conta add` stand for.
import { isAbsolute, relative } from "node:path";
import { ContaError, UsageError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { relativeName, withSlashes } from "../../disk/paths.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import { LIST_FILE, SETTINGS_FILE } from "../find.ts";
import { GITIGNORE } from "../git/gitignore.ts";
import { foldersAbove, isAtOrBelow } from "../pins/names.ts";
import { refuseNested } from "../files/nested.ts";
import { isGlob, patternFrom } from "../pins/patterns.ts";
import type { Project } from "../project.ts";
import { matcherFor } from "../pins/selection.ts";
import { parsePattern } from "../pins/settings.ts";
import { TreeView, type Workspace } from "../files/survey.ts";

export interface Targets {
  /** With no operand, or with the project's root. */
  isAll: boolean;
  /** The names of files and folders. */
  paths: Set<string>;
  patterns: string[];
}

export function targetsOf(workspace: Workspace, operands: readonly string[]): Targets {
  const { project, list } = workspace;
  const targets: Targets = { isAll: operands.length === 0, paths: new Set(), patterns: [] };
  const tree = new TreeView(project);
  const isKnown = (name: string): boolean =>
    tree.stat(name) !== undefined || list.pins.has(name) ||
    list.pins.keys().some((pin) => isAtOrBelow(pin, name));
  for (const operand of operands) {
    // Windows allows no "*" in a name, so there a pattern is not even a path.
    const name = isGlob(operand) ? project.nameIfAny(operand) : project.nameOf(operand);
    const whole = name ? folderPinAround(workspace, name) : undefined;
    if (name === "") targets.isAll = true;
    else if (whole !== undefined) targets.paths.add(whole);
    else if (name !== undefined && isKnown(name)) {
      targets.paths.add(name);
    } else if (isGlob(operand)) targets.patterns.push(checkedPattern(project, operand));
    else throw new ContaError(`there is no file or folder ${quote(operand)}, and no pin there`);
  }
  const isFolder = (name: string): boolean =>
    !list.pins.has(name) && tree.stat(name)?.isDirectory() === true;
  refuseNested(project, [...targets.paths].map((name) => isFolder(name) ? `${name}/` : name));
  const { folders, patterns } = project.settings;
  const known = [list.pins.size, folders.length, patterns.length];
  if (targets.paths.size + targets.patterns.length === 0 && !known.some(Boolean)) {
    throw new UsageError('name the folders or files to pin, as in "conta add data"');
  }
  return targets;
}

/** A path inside a folder that is pinned as one object stands for that folder. */
function folderPinAround({ list, copy }: Workspace, name: string): string | undefined {
  return foldersAbove(name).find((folder) =>
    list.pins.has(folder) && copy.held.get(folder)?.isFolder
  );
}

/** A glob as typed in the working directory. */
export function typedPattern(project: Project, glob: string): string {
  const typed = isAbsolute(glob) ? `./${relative(".", glob)}` : glob;
  return patternFrom(withSlashes(typed), relativeName(project.root, "."));
}

function checkedPattern(project: Project, glob: string): string {
  const pattern = parsePattern(typedPattern(project, glob));
  const own = [SETTINGS_FILE, LIST_FILE, GITIGNORE, IGNORE_FILE].find(matcherFor([pattern]));
  if (own === undefined) return pattern;
  throw new ContaError(
    `the pattern ${quote(pattern)} would hide ${own} from git: make it narrower, or name a folder`,
  );
}
