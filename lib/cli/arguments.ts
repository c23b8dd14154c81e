import { UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { looksLikeReference } from "../client/reference.ts";
import { type Command, GLOBAL_OPTIONS, type Option } from "./command.ts";
import { ALL_COMMANDS, COMMANDS } from "./table.ts";

export interface Arguments {
  /** Undefined if the words name a group of commands, or nothing. */
  command: Command | undefined;
  words: string[];
  operands: string[];
  /** A flag has an empty string for each time it was given. */
  options: Map<string, string[]>;
}

export async function parseArguments(args: readonly string[]): Promise<Arguments> {
  const rest = [...args];
  const words: string[] = [];
  let command: Command | undefined;
  // Only global options may come before the command's words.
  for (let at = 0; at < rest.length && !command;) {
    const arg = rest[at];
    if (arg.startsWith("-")) {
      at += isFollowedByValue(arg) ? 2 : 1;
    } else if (arg === "help" && words.length === 0) {
      rest[at] = "--help";
    } else if (words.length === 0 && looksLikeReference(arg)) {
      // As in the Python client.
      command = COMMANDS.find(({ name }) => name === "path");
    } else {
      words.push(...rest.splice(at, 1));
      command = ALL_COMMANDS.find(({ name }) => name === words.join(" "));
      if (!command && commandsIn(words).length === 0) throw await unknownCommand(words);
    }
  }
  // Loading the parser would add a sixth to the time of a hit.
  if (!rest.some((arg) => arg.startsWith("-"))) {
    return { command, words, operands: rest, options: new Map() };
  }
  return { command, words, ...await parseOptions(rest, command) };
}

/** In a cluster such as -qC, the first letter that takes a value takes the rest, if there is any. */
function isFollowedByValue(arg: string): boolean {
  const valued = GLOBAL_OPTIONS.filter(({ value }) => value);
  if (arg.startsWith("--")) return valued.some(({ name }) => arg === `--${name}`);
  const first = [...arg].findIndex((letter) => valued.some(({ short }) => short === letter));
  return first === arg.length - 1;
}

export function commandsIn(group: readonly string[], among = ALL_COMMANDS): Command[] {
  return among.filter(({ name }) => name.startsWith(group.map((word) => `${word} `).join("")));
}

export function checkOperands(command: Command, operands: readonly string[]): void {
  const needed = command.operands.filter((operand) => operand.startsWith("<"));
  const most = command.operands.at(-1)?.endsWith("...") ? Infinity : command.operands.length;
  const wrong = (problem: string): UsageError =>
    new UsageError(`${command.name} ${problem}\n${helpHint(command)}`);
  if (operands.length < needed.length) {
    throw wrong(`needs ${needed.slice(operands.length).join(" ")}`);
  }
  if (operands.length > most) {
    throw wrong(
      `takes ${command.operands.join(" ") || "no arguments"}, but got ${operands.length}`,
    );
  }
  if (operands.includes("")) throw wrong("got an empty argument; is a variable unset?");
}

async function parseOptions(
  args: string[],
  command: Command | undefined,
): Promise<Pick<Arguments, "operands" | "options">> {
  const { parseArgs } = await import("node:util");
  const known: Option[] = [...command?.options ?? [], ...GLOBAL_OPTIONS];
  const { tokens, positionals } = parseArgs({
    args,
    options: Object.fromEntries(known.map(({ name, short, value }) => [
      name,
      { type: value ? "string" as const : "boolean" as const, ...(short && { short }) },
    ])),
    // The mistakes are reported below, in words that fit conta.
    strict: false,
    tokens: true,
  });
  const options = new Map<string, string[]>();
  for (const token of tokens.filter((token) => token.kind === "option")) {
    const option = known.find(({ name }) => name === token.name);
    const forgotten = !token.value ||
      (!token.inlineValue && /^--?[a-z][a-z-]*$/i.test(token.value));
    const wrong = (problem: string): UsageError =>
      new UsageError(`${quote(token.rawName)} ${problem}\n${helpHint(command)}`);
    if (!option) {
      const hint = await suggestion(token.rawName, known.map(({ name }) => `--${name}`));
      throw wrong(`is not an option.${hint}`);
    }
    if (option.value && forgotten) throw wrong(`needs a value (${option.value}).`);
    if (!option.value && token.value !== undefined) throw wrong("takes no value.");
    options.getOrInsert(token.name, []).push(token.value ?? "");
  }
  return { operands: positionals, options };
}

function helpHint(command: Command | undefined): string {
  return `See "conta ${command ? `${command.name} ` : ""}--help".`;
}

async function unknownCommand(words: readonly string[]): Promise<UsageError> {
  const typed = words.join(" ");
  const names = ALL_COMMANDS.map(({ name }) => name.split(" ").slice(0, words.length).join(" "));
  const inGroup = COMMANDS.find(({ name }) => name.endsWith(` ${typed}`))?.name;
  const hint = inGroup ? ` Did you mean ${quote(inGroup)}?` : await suggestion(typed, names);
  return new UsageError(`${quote(typed)} is not a command.${hint}\n${helpHint(undefined)}`);
}

async function suggestion(typed: string, names: readonly string[]): Promise<string> {
  const { default: distance } = await import("leven");
  const lower = typed.toLowerCase();
  const letters = (text: string): string => [...text].sort().join("");
  // Swapped letters count as two edits, though they are the commonest slip.
  const cost = (name: string): number =>
    letters(name) === letters(lower) || (lower.length > 2 && name.startsWith(lower))
      ? 0
      : distance(lower, name);
  const [best] = names.toSorted((a, b) => cost(a) - cost(b));
  return cost(best) <= 2 ? ` Did you mean ${quote(best)}?` : "";
}
