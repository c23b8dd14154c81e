// `patterns`: files among source code that are conta's. Each is a line of .gitignore, from the project's root.
import { posix } from "node:path";
import { escapeProblem, reservedProblem } from "../../worktree/names.ts";

export function isGlob(text: string): boolean {
  return /[*?[]/.test(text);
}

/** What `glob` means when it is typed in `folder`. As in git, one with no slash matches at any depth. */
export function patternFrom(glob: string, folder: string): string {
  const base = folder.replace(/[\\*?[]/g, "\\$&");
  // One at the end does not count: it says that only folders match.
  const hasSlash = (text: string): boolean => /\/./s.test(text);
  if (!hasSlash(glob)) return base ? `${base}/**/${glob}` : glob;
  const pattern = posix.join(base, glob);
  return hasSlash(pattern) ? pattern : `/${pattern}`;
}

export function patternProblem(pattern: string): string | undefined {
  if (/^[!#]/.test(pattern)) return 'starts with "!" or "#": leave files out in .contaignore';
  if (/^\s|\s$|\p{Cc}/u.test(pattern)) return "has a line end, or a space at one end";
  if (/\\([^\\*?[]|$)/.test(pattern.replaceAll("\\\\", ""))) return 'has a backslash: write "/"';
  if (/(^|\/)\.\/|\/\//.test(pattern)) return 'has "./" or "//", and so matches nothing';
  if (escapeProblem(pattern.replace(/^\//, ""))) return "must name files below the project's root";
  return reservedProblem(pattern);
}

/** The folder below which all its matches lie. */
export function baseOf(pattern: string): string {
  const folders = pattern.replace(/^\//, "").replace(/\/$/, "").split("/").slice(0, -1);
  const firstGlob = folders.findIndex((folder) => /[*?[\\]/.test(folder));
  return folders.slice(0, firstGlob < 0 ? undefined : firstGlob).join("/");
}

/** No file has this name, so a rule that matches it matches any. */
export const ANY_NAME = "\x01";

/** A path that matches, and has nothing particular about it. */
export function sampleOf(pattern: string): string {
  return pattern.replace(/^\//, "").replace(/\/$/, "/*").replace(
    /\\(.)|\[([^\]])[^\]]*\]|\*+|\?/g,
    (_all, escaped?: string, first?: string) => escaped ?? first ?? ANY_NAME,
  );
}
