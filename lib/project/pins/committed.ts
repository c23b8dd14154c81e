// The one reader of a project at any revision.
import { ContaError, messageOf } from "../../base/errors.ts";
import { printable, quote } from "../../base/text.ts";
import { LIST_FILE } from "../find.ts";
import { earlierPrefixes } from "../git/history.ts";
import { gitIfAny, ownFileIn, requireGit } from "../git/run.ts";
import { PinDocument } from "./document.ts";

/** Where a project lies in git's working tree. */
export interface Whereabouts {
  top: string;
  prefix: string;
}

export function commitIfAny({ top }: Whereabouts, revision: string): string | undefined {
  requireGit(top);
  const id = (name: string): string | undefined =>
    gitIfAny(top, "rev-parse", "--quiet", "--verify", "--end-of-options", name);
  // In two steps, since a search such as ":/text" would take the suffix for part of itself.
  const object = id(revision);
  return object && id(`${object}^{commit}`);
}

export function commitOf(where: Whereabouts, revision: string): string {
  const commit = commitIfAny(where, revision);
  if (commit) return commit;
  throw new ContaError(`git knows no commit ${quote(revision)} here: check the name, or fetch it`);
}

/** Empty where the commit has no list. It follows the project's folder back through moves. */
export function listAt(where: Whereabouts, revision: string): PinDocument {
  const { top, prefix } = where;
  const commit = commitOf(where, revision);
  const read = (folder: string): string | undefined => ownFileIn(top, commit, LIST_FILE, folder);
  const text = read(prefix) ?? earlierPrefixes(top, prefix).values().map(read).find(Boolean);
  try {
    return PinDocument.parse(text ?? "");
  } catch (error) {
    throw new ContaError(`the list at ${printable(revision)} cannot be read: ${messageOf(error)}`);
  }
}
