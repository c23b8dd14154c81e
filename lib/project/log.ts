// `conta log`: the commits that gave one path its versions. git sees only the list, which most commits change.
import type { Reference } from "../client/reference.ts";
import { type Change, changesBetween } from "./diff.ts";
import { LIST_FILE } from "./find.ts";
import { earlierPrefixes, pinOnLine, PLAIN_PATCH } from "./git/history.ts";
import { git } from "./git/run.ts";
import { commitIfAny, type Whereabouts } from "./pins/committed.ts";

export interface Commit {
  commit: string;
  author: string;
  /** The author's, in ISO 8601. */
  date: string;
  subject: string;
  /** The nearest that changed the list. */
  parents: string[];
  /** Against the first parent, by path. A rename also counts as the removal of its earlier name. */
  changes: Map<string, Change>;
}

export type Version = Pick<Commit, "commit" | "author" | "date" | "subject"> & Change;

/** Newest first, from HEAD. */
export function log(where: Whereabouts, name: string): Version[] {
  if (!commitIfAny(where, "HEAD")) return [];
  const lists = [...earlierPrefixes(where.top, where.prefix)].map((each) =>
    `:(literal)${each}${LIST_FILE}`
  );
  const format = "--format=%x00%H%x00%P%x00%aN%x00%aI%x00%s%x00";
  const order = ["--date-order", "--parents", "--diff-merges=first-parent", "--encoding=UTF-8"];
  const text = git(where.top, ["log", format, ...PLAIN_PATCH, ...order, "HEAD", "--", ...lists]);
  return versionsOf(parseCommits(text.toString()), name);
}

function parseCommits(text: string): Commit[] {
  const fields = text.split("\0");
  const commits: Commit[] = [];
  for (let at = 1; at + 5 < fields.length; at += 6) {
    const [commit, parents, author, date, subject, patch] = fields.slice(at, at + 6);
    const pinsOn = (mark: string): Map<string, Reference> =>
      new Map(
        patch.split("\n").filter((line) => line.startsWith(mark)).flatMap((line) => {
          const reference = pinOnLine(line.slice(1));
          return reference?.name === undefined ? [] : [[reference.name, reference] as const];
        }),
      );
    const changes = new Map<string, Change>();
    for (const change of changesBetween(pinsOn("-"), pinsOn("+"))) {
      changes.set(change.path, change);
      const { from: path, before } = change;
      if (path !== undefined) changes.set(path, { change: "removed", path, before });
    }
    commits.push({ commit, parents: parents.match(/\w+/g) ?? [], author, date, subject, changes });
  }
  return commits;
}

/**
 * `commits` has each before its parents. As in git, a merge that took one side's version leads only
 * to that side. A renamed file is followed under its earlier name.
 */
export function versionsOf(commits: readonly Commit[], name: string): Version[] {
  const byId = new Map(commits.map((each) => [each.commit, each]));
  function hashAt(id: string, path: string): string | undefined {
    for (let at = byId.get(id); at; at = byId.get(at.parents[0])) {
      if (at.changes.has(path)) return at.changes.get(path)?.after?.hex;
    }
  }
  const versions: Version[] = [];
  /** The commits that are still to be looked at, each with the file's name there. */
  const pending = new Map([[commits[0]?.commit, name]]);
  for (const { parents, changes, ...about } of commits) {
    const path = pending.get(about.commit);
    if (path === undefined) continue;
    const change = changes.get(path);
    const source = change
      ? parents.slice(1).find((parent) => hashAt(parent, path) === change.after?.hex)
      : parents[0];
    if (source !== undefined) pending.set(source, path);
    if (source !== undefined || !change) continue;
    versions.push({ ...about, ...change });
    for (const parent of parents) pending.set(parent, change.from ?? path);
  }
  return versions;
}
