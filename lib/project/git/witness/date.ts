// git compares a file by content, through its filter, whenever the file is not older than the index.
// So a conta.toml that is dated in the future lets conta look at the pinned files before git acts.
import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ContaError, ignoring, UNWRITABLE } from "../../../base/errors.ts";
import { lstatIfAny } from "../../../disk/open_file.ts";
import type { Places } from "../../clone/places.ts";
import { SETTINGS_FILE } from "../../find.ts";
import { REFRESH_FILE } from "../hooks/dispatcher.ts";
import { hookedProjects } from "../hooks/setup.ts";
import { gitIfAny } from "../run.ts";

const YEAR_MS = 365 * 24 * 3600 * 1000;

/** Needed again each time that anyone writes the file. */
export function dateWitness({ top, prefix, git }: Places): void {
  const path = join(top, prefix, SETTINGS_FILE);
  const stats = lstatIfAny(path);
  if (!git || !stats?.isFile() || stats.mtimeMs > Date.now() + YEAR_MS) return;
  if (!hookedProjects(git.common).includes(prefix)) return;
  const ask = (...args: string[]): string | undefined =>
    ignoring(ContaError, () => gitIfAny(join(top, prefix), ...args));
  if (ask("config", "--bool", "conta.witness") === "false") return;
  ignoring(UNWRITABLE, () => {
    utimesSync(path, new Date(), new Date(Date.now() + 5 * YEAR_MS));
    mkdirSync(dirname(join(git.own, REFRESH_FILE)), { recursive: true });
    writeFileSync(join(git.own, REFRESH_FILE), "");
  });
  // Until then, git's plumbing would call it changed.
  ask("add", "--refresh", "--", SETTINGS_FILE);
  // git skips the filter for a file whose size has changed, unless its index has no size for it.
  const [, mode, id] =
    /^:(\d+) \d+ (\w+) \w+ M\t/.exec(ask("diff-files", "--", SETTINGS_FILE) ?? "") ?? [];
  if (id) ask("update-index", "--cacheinfo", `${mode},${id},${prefix}${SETTINGS_FILE}`);
}

export function undateWitness({ top, prefix }: Places): void {
  const path = join(top, prefix, SETTINGS_FILE);
  const stats = lstatIfAny(path);
  if (!stats?.isFile() || stats.mtimeMs < Date.now()) return;
  ignoring(UNWRITABLE, () => utimesSync(path, new Date(), new Date()));
}
