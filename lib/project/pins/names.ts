// A project's files go by their paths below its root, with "/" between folders.
import { posix } from "node:path";
import type { Reporter } from "../../base/reporter.ts";
import { firstFew, quote } from "../../base/text.ts";
import { isWindows } from "../../platform/mod.ts";
import {
  escapeProblem,
  reservedProblem,
  systemProblem,
  windowsProblem,
} from "../../worktree/names.ts";

const ESCAPES = {
  absolute: "leaves the list's folder",
  parent: "leaves the list's folder",
  root: "names the list's folder itself",
  nul: "has a NUL character",
};

/** Why a pin list may not write to `name`. The list may come from a stranger's pull request. */
export function pinNameProblem(name: string): string | undefined {
  // Nearly every name is this plain, and a list may have a hundred thousand.
  if (!isWindows && /^\w[\w.-]*(\/\w[\w.-]*)*$/.test(name)) return undefined;
  // Read as Windows would, so that a list that is safe here is safe for a teammate there.
  const slashed = name.replaceAll("\\", "/");
  const escape = escapeProblem(name) ?? (slashed.split("/").includes("..") ? "parent" : undefined);
  if (escape) return ESCAPES[escape];
  return reservedProblem(name) ?? systemProblem(name);
}

export function projectNameProblem(name: string): string | undefined {
  const isOwn = /^conta\.(toml|sha256)$/i.test(canonicalName(name));
  return pinNameProblem(name) ?? (isOwn ? "is one of the project's own files" : undefined);
}

/** Without "./", or a slash that is doubled or at the end. */
export function canonicalName(name: string): string {
  return /(^|\/)\.?(\/|$)/.test(name) ? posix.normalize(name).replace(/\/$/, "") : name;
}

/** Whether `name` is `folder` or lies in it. The root is "". */
export function isAtOrBelow(name: string, folder: string): boolean {
  return folder === "" || name === folder || name.startsWith(`${folder}/`);
}

/** The folders that hold `name`, outermost first. */
export function foldersAbove(name: string): string[] {
  const folders: string[] = [];
  for (let at = name.indexOf("/"); at >= 0; at = name.indexOf("/", at + 1)) {
    folders.push(name.slice(0, at));
  }
  return folders;
}

/** A test for being at or below any of `roots`, whose cost does not grow with their number. */
export function within(roots: Iterable<string>): (name: string) => boolean {
  const all = new Set(roots);
  return (name) =>
    all.has("") || all.has(name) || foldersAbove(name).some((folder) => all.has(folder));
}

/** The same for names that are one file on a disk that ignores letter case and Unicode form. */
export function foldedName(name: string): string {
  return name.normalize().toLowerCase().replace(/[. ]+(?=\/|$)/g, "");
}

export function warnOfCollisions(names: Iterable<string>, reporter: Reporter): void {
  const seen = new Map<string, string>();
  const pairs: string[] = [];
  for (const name of names) {
    const first = seen.getOrInsert(foldedName(name), name);
    if (first !== name) pairs.push(`${quote(first)} and ${quote(name)}`);
  }
  if (pairs.length === 0) return;
  reporter.warn(
    `these pins would collide on macOS or Windows, so rename one of each:${firstFew(pairs)}`,
  );
}

/** For whoever makes the pins, and can still rename them. */
export function warnOfWindowsNames(names: readonly string[], reporter: Reporter): void {
  const lines = names.filter(windowsProblem).map((name) =>
    `${quote(name)} ${windowsProblem(name)}`
  );
  if (lines.length > 0) reporter.warn(`these pins cannot be synced on Windows:${firstFew(lines)}`);
}
