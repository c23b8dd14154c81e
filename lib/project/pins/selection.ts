// `--only`: paths and globs, kept as gitignore patterns from the list's folder.
import { posix } from "node:path";
import ignoreRules from "ignore";
import { ContaError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { withSlashes } from "../../disk/paths.ts";
import { literalPattern } from "../git/gitignore.ts";
import { canonicalName, isAtOrBelow } from "./names.ts";
import { isGlob, patternFrom } from "./patterns.ts";

/** Each of `texts` starts from `folder`, and must match one of `names`. */
export function selectionOf(
  texts: readonly string[],
  folder: string,
  names: readonly string[],
): string[] {
  return texts.map(withSlashes).map((text) => {
    const name = canonicalName(posix.join(folder, text)).replace(/^\.$/, "");
    if (name === "") return "*";
    if (names.some((each) => isAtOrBelow(each, name))) return literalPattern(name);
    const pattern = isGlob(text) && !text.includes("/") ? patternFrom(text, folder) : `/${name}`;
    if (names.some(matcherFor([pattern]))) return pattern;
    throw new ContaError(`--only ${quote(text)} matches no pin`);
  });
}

export function matcherFor(patterns: readonly string[]): (name: string) => boolean {
  if (patterns.length === 0) return () => false;
  const rules = ignoreRules({ ignorecase: false, allowRelativePaths: true }).add(patterns);
  return (name) => rules.ignores(name);
}
