// Whether `add` takes a file that it has found.
import { foldersAbove } from "../pins/names.ts";
import type { State } from "../files/survey.ts";

export interface Facts {
  /** Undefined for a file that is neither pinned nor held. */
  state: State | undefined;
  /** The user gave this very file. */
  isNamed: boolean;
  isTracked: boolean;
  /** git has left two pins for it. */
  isUnmerged?: boolean;
  /**
   * Whether a folder, a pattern or a pin says that it is conta's. That is "asked" if the user gave
   * it or this copy watches it, and "unasked" if only a commit says so.
   */
  claim: "asked" | "unasked" | undefined;
  /** It lies in one of the project's folders, where git does not look. */
  isHidden: boolean;
}

export type Verdict =
  | "pin"
  /** Left to git. */
  | "git's"
  /** Named, though git has it. */
  | "tracked"
  /** Pinning it would undo a change that came with a pull or a switch. */
  | "stale"
  /** The same for an edit, so the user must choose. */
  | "conflict"
  | "unasked"
  /** It could be data or source code, and git does not see it either. */
  | "ambiguous";

export function verdictOn(facts: Facts): Verdict {
  const { state, isNamed, isTracked, isUnmerged, claim, isHidden } = facts;
  if (isTracked) return isNamed ? "tracked" : "git's";
  // As with `git add`, naming it settles a conflict that git has shown.
  if (isUnmerged ? !isNamed : state === "conflicted") return "conflict";
  if (isNamed || state === "edited") return "pin";
  if (state === "outdated" || state === "leftover") return "stale";
  if (claim) return claim === "asked" ? "pin" : "unasked";
  return isHidden ? "ambiguous" : "git's";
}

/** What a data folder may keep in git without becoming a folder of source code. */
export function isNote(name: string): boolean {
  return /(^|\/)((README|LICEN[CS]E|COPYING|NOTICE|CITATION)(-[\w-]+)?(\.(md|txt|rst|adoc|html|pdf|cff|bib))?|\.(git\w+|keep|contaignore))$/i
    .test(name);
}

/**
 * A test for a new file in the data folder `home`, where git also tracks `sources`. The nearest folder
 * that has files of either kind of its own decides, and one with both kinds says yes.
 */
export function amongSources(
  sources: Iterable<string>,
  pins: Iterable<string>,
): (name: string, home: string) => boolean {
  const parentsOf = (names: Iterable<string>): Set<string> =>
    new Set(Iterator.from(names).map((name) => name.slice(0, Math.max(0, name.lastIndexOf("/")))));
  const [withSources, withPins] = [parentsOf(sources), parentsOf(pins)];
  return (name, home) => {
    const nearest = foldersAbove(name).findLast((folder) =>
      withSources.has(folder) || withPins.has(folder)
    );
    return nearest !== undefined && nearest.length >= home.length && withSources.has(nearest);
  };
}
