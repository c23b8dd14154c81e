// What a walk for publishing leaves out.
import { isAbsolute, join } from "node:path";
import ignoreRules from "ignore";
import { FOLDER_LOCK } from "../disk/lock.ts";
import { relativeName } from "../disk/paths.ts";
import { readTextIfAny } from "../disk/read.ts";
import { isTemporaryName } from "../disk/temporaries.ts";
import { escapeProblem } from "./names.ts";
import { rawBytes } from "./raw_names.ts";
import type { WalkEntry } from "./walk.ts";

export const IGNORE_FILE = ".contaignore";

/** conta's own records and leftovers, which are never the user's content. */
const OWN_NAMES = [IGNORE_FILE, ".conta", ".conta-checkout.json", FOLDER_LOCK];

/**
 * A `skip` for a walk of `root`. It obeys each `.contaignore` on the way, as git does `.gitignore`.
 * Those above `root` count too, up to `top`, if `root` lies in that.
 */
export function ignoredBelow(
  root: string,
  top = root,
): (entry: Omit<WalkEntry, "full">) => boolean {
  const isBelowTop = !escapeProblem(relativeName(top, root)) &&
    !isAbsolute(relativeName(top, root));
  const base = isBelowTop ? top : root;
  const prefix = isBelowTop ? `${relativeName(top, root)}/` : "";
  const rulesByFolder = new Map<string, ReturnType<typeof ignoreRules> | undefined>();
  const rulesIn = (folder: string): ReturnType<typeof ignoreRules> | undefined =>
    rulesByFolder.getOrInsertComputed(folder, () => {
      const text = readTextIfAny(join(base, folder, IGNORE_FILE));
      if (text === undefined) return undefined;
      const lines = text.replace(/^\ufeff/, "").split(/\r\n|[\r\n]/);
      return ignoreRules({ ignorecase: false, allowRelativePaths: true }).add(lines);
    });

  return ({ name, path, stats }) => {
    if (OWN_NAMES.includes(name) || isTemporaryName(name)) return true;
    const parts = (prefix + rawBytes(path).toString()).split("/");
    // The nearest file that has a word to say decides.
    for (let depth = parts.length - 1; depth >= 0; depth--) {
      const below = parts.slice(depth).join("/") + (stats.isDirectory() ? "/" : "");
      const verdict = rulesIn(parts.slice(0, depth).join("/"))?.test(below);
      if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
    }
    return false;
  };
}
