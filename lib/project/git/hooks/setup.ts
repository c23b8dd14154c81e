// What conta keeps in git's shared folder: which projects have hooks, and the settings that call them.
import { join } from "node:path";
import { readBytesIfAny } from "../../../disk/read.ts";
import { rawBytes, rawName } from "../../../worktree/raw_names.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { GITIGNORE, literalPattern } from "../gitignore.ts";
import { DISPATCHER_PATH, HOOKS } from "./dispatcher.ts";

/** In the repository's own file, so that they hold on every branch and need no commit. */
export const ATTRIBUTES_FILE = "info/attributes";
/** git's own configuration includes it. */
export const CONFIG_FILE = "info/conta.gitconfig";

/** One character for each byte, so that an edit keeps any encoding. */
export function readScript(path: string): string {
  return readBytesIfAny(path)?.toString("latin1") ?? "";
}

export function marked(label: string, lines: readonly string[]): string {
  return [`# ${label} begin`, ...lines, `# ${label} end`, ""].join("\n");
}

/** `label` is a regular expression. */
export function withoutMarked(text: string, label: string): string {
  return text.replace(new RegExp(`^# (${label}) begin\\r?\\n[^]*?^# \\1 end\\r?\\n`, "gm"), "");
}

/** The prefixes of the projects that have hooks in the clone whose shared folder is `common`. */
export function hookedProjects(common: string): string[] {
  const marks = readScript(join(common, ATTRIBUTES_FILE)).matchAll(/^# conta \.\/(.*) begin$/gm);
  return Array.from(marks, ([, prefix]) => rawBytes(prefix).toString());
}

function declineLine(prefix: string): string {
  return rawName(`# conta ./${prefix} has no hooks, since "conta hooks remove"\n`);
}

export function hasDeclined(common: string, prefix: string): boolean {
  return readScript(join(common, ATTRIBUTES_FILE)).includes(declineLine(prefix));
}

/** Whether the clone has hooks, and nobody has taken the project at `prefix` out of them. */
export function expectsHooks(common: string, prefix: string): boolean {
  return hookedProjects(common).length > 0 && !hasDeclined(common, prefix);
}

export function withoutProject(attributes: string, prefix: string): string {
  return withoutMarked(attributes, RegExp.escape(rawName(`conta ./${prefix}`)))
    .replace(declineLine(prefix), "").replace(/[^\n]$/, "$&\n");
}

export function withDeclined(attributes: string, prefix: string): string {
  return withoutProject(attributes, prefix) + declineLine(prefix);
}

/** The filter is left out where conta.toml has another, such as one that encrypts it. */
export function withProject(attributes: string, prefix: string, hasFilter: boolean): string {
  const pattern = (name: string): string =>
    literalPattern(prefix + name).replaceAll(" ", "[[:space:]]");
  const block = rawName(marked(`conta ./${prefix}`, [
    // So rerere sees no markers. It would settle a pin after the last hook, and the file not follow.
    `${pattern(LIST_FILE)} merge=conta conflict-marker-size=8`,
    `${pattern(SETTINGS_FILE)} merge=conta-settings${hasFilter ? " filter=conta" : ""}`,
    `${pattern(GITIGNORE)} merge=union`,
  ]));
  return attributes.includes(block) ? attributes : withoutProject(attributes, prefix) + block;
}

/** Where conta cannot run, git would leave "ours" with no markers, and so drop the other side. */
function driver(name: string): string {
  return `conta hooks run ${name} . %O %A %B || ` +
    "{ ! grep -q '^<<<<<<<' %A && git merge-file -L ours -L base -L theirs %A %O %B; }";
}

function section(heading: string, values: Record<string, string>): string {
  const lines = Object.entries(values).map(([key, value]) =>
    `\t${key} = ${JSON.stringify(value)}\n`
  );
  return `[${heading}]\n${lines.join("")}`;
}

/** A git before 2.54 passes over the hooks. */
export const CONFIG = [
  '# Written by "conta hooks install".\n',
  section('merge "conta"', { driver: driver("merge-list") }),
  section('merge "conta-settings"', { driver: driver("merge-settings") }),
  section('filter "conta"', {
    clean: `sh ${DISPATCHER_PATH} config filter $PPID %f`,
    smudge: "cat",
    required: "true",
  }),
  ...HOOKS.map((event) =>
    section(`hook "conta-${event}"`, {
      event,
      command: `sh ${DISPATCHER_PATH} config ${event} $PPID`,
    })
  ),
].join("");
