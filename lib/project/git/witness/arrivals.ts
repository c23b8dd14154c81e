// Which files a git command may write over the working tree, judged before it has begun.
import { ignoring } from "../../../base/errors.ts";
import type { GitCommand } from "../command.ts";
import { GitError, gitIfAny, gitNames } from "../run.ts";

/**
 * The arguments of each `git diff` or `git log` that shows them. `pending` are the revisions that a
 * stopped command has yet to apply. A forced command has none: it was told to discard.
 */
export function arrivalsOf(
  { name, options, operands, paths }: GitCommand,
  pending: readonly string[],
): string[][] {
  const has = (pattern: RegExp): boolean => options.some((option) => pattern.test(option));
  const inFull = (commit: string): string => commit === "-" ? "@{-1}" : commit;
  const commits = operands.map(inFull);
  const how = [
    ...name === "revert" ? ["-R"] : [],
    ...has(/^(-[a-z]*m|--mainline)=?1$/) ? ["--diff-merges=first-parent"] : [],
  ];
  const picks = (revisions: readonly string[]): string[][] =>
    revisions.map((each) => ["log", "--no-walk", ...how, each]);
  if (has(/^--(abort|quit)/)) return [];
  if (has(/^--(continue|skip)/)) return picks(pending);

  if (name === "merge") {
    const heads = commits.length > 0 ? commits : ["@{upstream}"];
    return heads.map((commit) => ["diff", `HEAD...${commit}`]);
  }
  if (name === "rebase") {
    const onto = options.flatMap((option) => /^--onto=(.*)/.exec(option)?.[1] ?? []).map(inFull);
    const [upstream = "@{upstream}", tip = "HEAD"] = has(/^--root/) ? ["", ...commits] : commits;
    return [
      ...[onto.at(-1) ?? upstream, tip].filter(Boolean).map((commit) => ["diff", "HEAD", commit]),
      ["log", upstream ? `${upstream}..${tip}` : tip],
      // Where only `ps` tells the arguments, the words of a command to run look like more of them.
      ...has(/^--from-ps$/) && has(/^(-[a-z]*x|--exec)/)
        ? [...commits, "@{upstream}"].flatMap((
          commit,
        ) => [["diff", "HEAD", commit], ["log", `${commit}...HEAD`]])
        : [],
    ];
  }
  if (name === "cherry-pick" || name === "revert") {
    // These name commits that the arguments do not show.
    const isOpen = has(/^--(stdin|all|branches|tags|remotes|glob|not)/) ||
      commits.some((commit) => commit.startsWith("^"));
    return isOpen ? [["log", "--all"]] : picks(commits);
  }
  const takesPaths = paths.length > 0 || commits.length > 1;
  // What follows -b in the same word is the branch's name.
  const isForced = has(/^(-[^-bBcC]*f|--force$|--discard-changes)/);
  const isSwitch = (name === "checkout" || name === "switch") && !takesPaths && !isForced;
  // A reset writes before it runs the filter, so a refusal would only leave it half done.
  return isSwitch ? commits.map((commit) => ["diff", "HEAD", commit]) : [];
}

/** The paths, from git's `top`, that one of `arrivalsOf` shows. */
export function filesOf(top: string, args: readonly string[]): string[] {
  // A file that is only changed comes too, as one side of a conflict.
  const options = "-z --name-only --no-renames --no-relative --diff-filter=AMT".split(" ");
  const forLog = ["--format=", "--root", "--diff-merges=separate", "--no-show-signature"];
  const shown = (verb: string, ...revisions: string[]): string[] | undefined =>
    ignoring(
      GitError,
      () => gitNames(top, [verb, ...options, ...verb === "log" ? forLog : [], ...revisions, "--"]),
    );
  const [verb, ...revisions] = args;
  const meansBase = verb === "diff" && revisions[1]?.includes("...");
  return (meansBase ? undefined : shown(verb, ...revisions)) ??
    guesses(top, revisions.at(-1) ?? "").flatMap((commit) => shown("diff", "HEAD", commit) ?? []);
}

/** For what `git diff` does not understand: a branch that just a remote has, and A...B as one commit. */
function guesses(top: string, target: string): string[] {
  const ends = target.split("...").map((end) => end || "HEAD");
  const commits = ends.length > 1
    // Unrelated histories have no base, and a merge of them brings all of the second.
    ? gitIfAny(top, "merge-base", "--", ...ends) ?? ends[1]
    : gitIfAny(top, "for-each-ref", "--format=%(refname)", `refs/remotes/*/${target}`);
  return commits?.match(/.+/g) ?? [];
}
