// Commands that other programs call, so the help's list and the completions leave them out.
import type { Command, Option } from "./command.ts";
import { ALLOW_SECRETS, NO_GZIP } from "./table_options.ts";

const NO_PROGRESS: Option = { name: "no-progress", help: "show no progress line" };

/** The Python index tool also installs as `conta`, and its users' scripts must keep working. */
function indexAlias(
  verb: "ingest" | "scan" | "build" | "check",
  operands: string[],
  options: Option[],
): Command {
  return {
    name: `index ${verb}`,
    operands: ["<index>", ...operands],
    summary: `run ${verb} on the index repository <index>, as the Python tool does`,
    options,
    example: ["conta index", verb, "my-index", ...operands].join(" "),
    load: async () => (await import("./commands/index_tool.ts"))[verb],
  };
}

export const UNLISTED_COMMANDS: Command[] = [
  indexAlias("ingest", ["<shard>", "<checkout>", "<file>..."], [
    NO_PROGRESS,
    NO_GZIP,
    ALLOW_SECRETS,
  ]),
  indexAlias("scan", ["<shard>", "<checkout>"], [NO_PROGRESS]),
  indexAlias("build", [], [NO_PROGRESS]),
  indexAlias("check", [], [NO_PROGRESS]),
  {
    name: "hooks run",
    operands: ["<hook>", "<project>", "[ARGUMENT]..."],
    summary: "do the work of a git hook or merge driver",
    example: "conta hooks run post-merge all -- 0",
    load: async () => (await import("./commands/hooks.ts")).run,
  },
  {
    name: "hooks witness",
    operands: ["<settings>", "<command>"],
    summary: "tell a git command of the edits to pinned files",
    example: "conta hooks witness conta.toml status",
    load: async () => (await import("./commands/hooks.ts")).witness,
  },
];
