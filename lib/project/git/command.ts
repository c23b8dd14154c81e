// The git command that has started a hook or the filter, as the dispatcher has read it.

export interface GitCommand {
  /** "" where the system does not tell. */
  name: string;
  options: string[];
  operands: string[];
  /** Those after "--". */
  paths: string[];
}

/** The options whose value could be taken for the commit that a command goes to. */
const TAKES_VALUE = new Map([
  ["checkout", /^(-[^-bB]*[bB]|--orphan|--conflict)$/],
  ["switch", /^(-[^-cC]*[cC]|--(force-)?create|--orphan|--conflict)$/],
  ["cherry-pick", /^(-[^-mX]*[mX]|--mainline)$/],
  ["revert", /^(-[^-mX]*[mX]|--mainline)$/],
  ["merge", /^(-[^-mFsX]*[mFsX]|--(message|file|strategy(-option)?))$/],
  ["rebase", /^(-[^-xsXC]*[xsXC]|--(onto|exec|strategy(-option)?|empty|whitespace))$/],
]);

/** `words` has one on each line. Such a value is joined to its option by "=". */
export function parseGitCommand(words = ""): GitCommand {
  const [name, ...args] = words.split("\n");
  const command: GitCommand = { name, options: [], operands: [], paths: [] };
  for (let at = 0; at < args.length; at++) {
    const arg = args[at];
    if (arg === "--") return { ...command, paths: args.slice(at + 1) };
    if (TAKES_VALUE.get(name)?.test(arg)) command.options.push(`${arg}=${args[++at]}`);
    else command[/^-./.test(arg) ? "options" : "operands"].push(arg);
  }
  return command;
}
