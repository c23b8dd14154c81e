// lefthook writes its hook files anew whenever its settings change. What lasts is its local settings.
import { join } from "node:path";
import { ContaError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { lstatIfAny } from "../../../disk/open_file.ts";
import { DISPATCHER_PATH, HOOKS } from "./dispatcher.ts";
import { marked, readScript, withoutMarked } from "./setup.ts";

const SCRIPTS = ".lefthook-local";
const OWN_SETTINGS = `${SCRIPTS}/conta.yml`;
const LOCAL_SETTINGS = ["lefthook-local", ".lefthook-local", ".config/lefthook-local"]
  .flatMap((name) => ["yml", "yaml", "toml", "json", "jsonc"].map((kind) => `${name}.${kind}`));

/** Losing these would lose data, so they are there before lefthook takes their files. */
const VITAL = ["pre-push", "post-checkout"];

export function isLefthooks(folder: string, event: string): boolean {
  return readScript(join(folder, event)).includes("call_lefthook");
}

/** By their names below `top`, the files that have lefthook call conta. An empty one is to go. */
export function lefthookFiles(top: string, events: readonly string[]): Map<string, string> {
  const isUsed = events.length > 0;
  const served = isUsed
    ? HOOKS.filter((each) => events.includes(each) || VITAL.includes(each))
    : [];
  // A script, since lefthook skips a command when it sees no file in the push.
  const script = (event: string): string =>
    `conta_sh=${DISPATCHER_PATH}\n[ ! -f "$conta_sh" ] || sh "$conta_sh" lefthook ${event} 0 "$@"\n`;
  const entry = (event: string): string =>
    `${event}:\n  scripts:\n    conta:\n      runner: sh\n      use_stdin: true\n`;
  const local = LOCAL_SETTINGS.find((name) => lstatIfAny(join(top, name))) ?? LOCAL_SETTINGS[0];
  return new Map([
    ...HOOKS.map((each) =>
      [`${SCRIPTS}/${each}/conta`, served.includes(each) ? script(each) : ""] as const
    ),
    [OWN_SETTINGS, served.map(entry).join("")],
    [local, localSettings(top, local, isUsed)],
  ]);
}

function localSettings(top: string, name: string, isUsed: boolean): string {
  const rest = withoutMarked(readScript(join(top, name)), "conta");
  if (!isUsed || rest.includes(OWN_SETTINGS)) return rest;
  if (!/\.ya?ml$/.test(name) || /^(["']?extends\b|\{|\.\.\.)/m.test(rest)) {
    throw new ContaError(
      `lefthook would drop conta's hooks: add "${OWN_SETTINGS}" to "extends" in ${quote(name)}, ` +
        'then run "conta hooks install"',
    );
  }
  return rest.replace(/[^\n]$/, "$&\n") + marked("conta", ["extends:", `  - ${OWN_SETTINGS}`]);
}
