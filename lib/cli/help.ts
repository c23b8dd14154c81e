import { commandsIn } from "./arguments.ts";
import { type Command, GLOBAL_OPTIONS, type Option } from "./command.ts";
import { ALL_COMMANDS, COMMANDS, SECTIONS } from "./table.ts";

const VARIABLES: [string, string][] = [
  ["CONTA_INDEX", "meta.json URLs or paths, comma-separated"],
  ["CONTA_CACHE", "the cache folder (default ~/.cache/conta)"],
  ["CONTA_AUTH_TOKENS", "token@host;... for private hosts (or HF_TOKEN)"],
  ["CONTA_TIMEOUT", "seconds of silence to put up with (default 15)"],
  ["CONTA_OBJECTS", "object repositories, comma-separated"],
];

function section(title: string, rows: readonly [string, string][], least = 0): string {
  const width = Math.max(least, ...rows.map(([left]) => left.length));
  return [`${title}:`, ...rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`)].join(
    "\n",
  );
}

function optionRows(options: readonly Option[]): [string, string][] {
  return options.map(({ name, short, value, help }) => [
    `${short ? `-${short}, ` : "    "}--${name}${value ? ` ${value}` : ""}`,
    help,
  ]);
}

function commandRows(commands: readonly Command[]): [string, string][] {
  return commands.map(({ name, summary }) => [name, summary]);
}

export function commandHelp(
  { name, operands, summary, details, options, example }: Command,
): string {
  return [
    ["Usage: conta", name, "[options]", ...operands].join(" "),
    `${summary[0].toUpperCase()}${summary.slice(1)}.${details ? `\n${details}` : ""}`,
    ...options ? [section("Options", optionRows(options))] : [],
    section("Options for all commands", optionRows(GLOBAL_OPTIONS)),
    `Example:\n  ${example}`,
  ].join("\n\n");
}

/** The help for a group of commands, or for all of them. */
export function overview(group: readonly string[]): string {
  const commands = commandsIn(group, group[0] === "index" ? ALL_COMMANDS : COMMANDS);
  const usage = ["conta", ...group, "<command>"].join(" ");
  return [
    `Usage: ${usage} [options]`,
    ...group.length > 0 ? [section("Commands", commandRows(commands))] : [
      "conta turns a hash into verified bytes.",
      ...Object.entries(SECTIONS).map(([title, each]) => section(title, commandRows(each), 13)),
      'As in the Python tools: "conta <ref>..." is path, and "conta index VERB <index> ..." runs there.',
      section("Options", optionRows(GLOBAL_OPTIONS)),
      section("Environment", VARIABLES),
      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 no source has the reference.",
    ],
    `Example:\n  ${commands[0].example}`,
    `Run "${usage} --help" for more.`,
  ].join("\n\n");
}
