// What a sparse checkout includes.
import { join, posix } from "node:path";
import { readBytesIfAny } from "../../disk/read.ts";
import { type Places, SPARSE_FILE } from "../clone/places.ts";
import { foldersAbove, within } from "../pins/names.ts";
import { matcherFor } from "../pins/selection.ts";
import type { GitCommand } from "./command.ts";
import { ruleLines } from "./rules.ts";
import { gitIfAny } from "./run.ts";

/** Tells the paths from git's top that the checkout includes. Undefined if it is not sparse. */
export function sparseTest({ top, git }: Places): ((path: string) => boolean) | undefined {
  const text = git && readBytesIfAny(join(git.own, SPARSE_FILE))?.toString();
  if (text === undefined || gitIfAny(top, "config", "--bool", "core.sparseCheckout") !== "true") {
    return undefined;
  }
  return includedBy(text);
}

/** Unlike in .gitignore, a "!" also takes back what lies in a folder that an earlier line matches. */
export function includedBy(patterns: string): (path: string) => boolean {
  const rules = ruleLines(patterns).map((line) => ({
    includes: !line.startsWith("!"),
    matches: matcherFor([line.replace(/^!/, "")]),
  }));
  return (path) => rules.findLast(({ matches }) => matches(path))?.includes ?? false;
}

/** Those that a `git sparse-checkout` names, from git's top. `here` is where it was typed. */
export function foldersNamedBy({ operands, paths }: GitCommand, here: string): string[] {
  if (operands[0] === "disable") return [""];
  return [...operands.slice(1), ...paths].map((folder) =>
    posix.join(here, folder).replace(/^\.$|^\/|\/$/g, "")
  );
}

/** Whether it gives patterns that `foldersNamedBy` cannot tell. */
export function hasOtherPatterns({ options, operands, paths }: GitCommand): boolean {
  return options.includes("--stdin") || options.includes("--no-cone") ||
    [...operands, ...paths].some((pattern) => /[*?[!]/.test(pattern));
}

/** Tells what that command will include. git saves its patterns only after the filter and the hook. */
export function coneAfter(
  places: Places,
  command: GitCommand,
  here: string,
): (path: string) => boolean {
  const named = foldersNamedBy(command, here);
  const [isNamed, onTheWay] = [within(named), new Set(named.flatMap(foldersAbove))];
  const stays = command.operands[0] === "set" ? undefined : sparseTest(places);
  const isCone = gitIfAny(places.top, "config", "--bool", "core.sparseCheckoutCone") === "true";
  const isOnTheWay = (path: string): boolean =>
    foldersAbove(path).every((folder) => onTheWay.has(folder));
  return (path) => isNamed(path) || (isCone && isOnTheWay(path)) || Boolean(stays?.(path));
}
