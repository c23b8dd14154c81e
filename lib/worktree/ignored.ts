// What a walk for publishing leaves out.
import { isAbsolute } from "node:path";
import ignoreRules from "ignore";
import { FOLDER_LOCK } from "../disk/lock.ts";
import { relativeName } from "../disk/paths.ts";
import { readOwnText } from "../disk/read.ts";
import { isTemporaryName } from "../disk/temporaries.ts";
import { escapeProblem } from "./names.ts";
import { rawBytes, textOf } from "./raw_names.ts";
import type { WalkEntry } from "./walk.ts";

export const IGNORE_FILE = ".contaignore";
/** Of a file in the syntax of .gitignore. */
export const RULES_LIMIT = 64 * 1024 * 1024;

/** conta's own records and leftovers, which are never the user's content. */
const OWN_NAMES = [IGNORE_FILE, ".conta", ".conta-checkout.json", FOLDER_LOCK];

/** A `skip` for a walk of `root`, which obeys `verdictsBelow`. */
export function ignoredBelow(
  root: string,
  top = root,
): (entry: Omit<WalkEntry, "full">) => boolean {
  const verdictOn = verdictsBelow(root, top);
  return ({ name, path, stats }) =>
    isOwnName(name) ||
    verdictOn(textOf(path) ?? rawBytes(path).toString(), stats.isDirectory()) === "ignored";
}

export function isOwnName(name: string): boolean {
  return OWN_NAMES.includes(name) || isTemporaryName(name);
}

/**
 * What each `.contaignore` on the way says of a path below `root`, read as git reads `.gitignore`.
 * Those above `root` count too, up to `top`, if `root` lies in that. "wanted" comes from a "!" line.
 */
export function verdictsBelow(
  root: string,
  top = root,
): (path: string, isFolder: boolean) => "ignored" | "wanted" | undefined {
  const isBelowTop = !escapeProblem(relativeName(top, root)) &&
    !isAbsolute(relativeName(top, root));
  const base = isBelowTop ? top : root;
  const prefix = isBelowTop ? `${relativeName(top, root)}/` : "";
  type Rules = { folder: string; patterns: ReturnType<typeof ignoreRules> };
  const known = new Map<string, Rules[]>();

  /** The files that apply in `folder`, which is "" or ends in a slash. The nearest comes first. */
  function rulesFor(folder: string): Rules[] {
    return known.getOrInsertComputed(folder, () => {
      const outer = folder ? rulesFor(folder.replace(/[^/]*\/$/, "")) : [];
      const text = readOwnText(`${base}/${folder}${IGNORE_FILE}`, RULES_LIMIT);
      if (!text) return outer;
      const lines = text.replace(/^\ufeff/, "").split(/\r\n|[\r\n]/);
      const patterns = ignoreRules({ ignorecase: false, allowRelativePaths: true }).add(lines);
      return [{ folder, patterns }, ...outer];
    });
  }

  return (path, isFolder) => {
    const whole = prefix + path;
    // The nearest file that has a word to say decides.
    for (const { folder, patterns } of rulesFor(whole.slice(0, whole.lastIndexOf("/") + 1))) {
      const verdict = patterns.test(whole.slice(folder.length) + (isFolder ? "/" : ""));
      if (verdict.ignored || verdict.unignored) return verdict.ignored ? "ignored" : "wanted";
    }
  };
}
