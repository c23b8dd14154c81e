// Adds conta to git's hooks and merge drivers, beside whatever is there.
import { chmodSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { ContaError, ignoring } from "../../../base/errors.ts";
import { quote, shellWord } from "../../../base/text.ts";
import { removeFile } from "../../../disk/cleanup.ts";
import { isExecutable, lstatIfAny } from "../../../disk/open_file.ts";
import { relativeName, withoutLinks } from "../../../disk/paths.ts";
import { readBytesIfAny } from "../../../disk/read.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { destinationOf, NOT_KEPT, writing } from "../../../disk/write.ts";
import { isWindows } from "../../../platform/mod.ts";
import { escapeProblem, reservedProblem } from "../../../worktree/names.ts";
import { rawBytes, rawName } from "../../../worktree/raw_names.ts";
import { findGitTop, LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { git, gitIfAny, gitPath, requireGit, trackedFiles } from "../run.ts";
import { GITIGNORE, literalPattern } from "../gitignore.ts";
import { foldersAbove } from "../../pins/names.ts";

export const HOOKS = ["post-checkout", "post-merge", "post-rewrite", "post-commit", "pre-push"];
const SHEBANG = "#!/bin/sh\n";
const SHELL_SCRIPT = /^#!.*\b(sh|bash|dash|ksh|zsh)\b.*\n/;
/** Another program's hook that is no shell script gets this after its name, and is run from ours. */
const MOVED = ".before-conta";
const RUN_MOVED = `if [ -x "$0${MOVED}" ]; then exec "$0${MOVED}" "$@"; fi\n`;
const DRIVERS = {
  "merge.conta.driver": "conta hooks run merge-list . %O %A %B",
  "merge.conta-settings.driver": "conta hooks run merge-settings . %O %A %B",
};

/** Resolves to the folder of the hooks. */
export async function installHooks(root: string): Promise<string> {
  const { hooks, attributes, prefix } = locate(root);
  for (const name of HOOKS) {
    const path = join(hooks, name);
    const stats = lstatIfAny(path);
    let text = stats?.isFile() && (isWindows || isExecutable(stats)) ? readScript(path) : "";
    if (!SHELL_SCRIPT.test(text)) {
      if (stats) moveAside(path);
      text = SHEBANG + (stats ? RUN_MOVED : "");
    }
    // At the top, since the script may end with `exit` or `exec`.
    const edited = withoutBlock(text, prefix).replace(
      "\n",
      () => `\n${rawName(blockFor(name, prefix))}`,
    );
    await replaceFiles([[path, rawBytes(edited)]]);
    writing(
      destinationOf(path),
      () => ignoring(NOT_KEPT, () => chmodSync(path, statSync(path).mode | 0o111)),
    );
  }
  for (const [key, command] of Object.entries(DRIVERS)) {
    git(root, ["config", "--local", key, command]);
  }
  const others = withoutBlock(readScript(attributes), prefix).replace(/[^\n]$/, "$&\n");
  await replaceFiles([[attributes, rawBytes(others + rawName(attributesFor(prefix)))]]);
  return hooks;
}

export async function removeHooks(root: string): Promise<void> {
  const { hooks, attributes, prefix } = locate(root);
  for (const path of [...HOOKS.map((name) => join(hooks, name)), attributes]) {
    const before = readScript(path);
    const after = withoutBlock(before, prefix);
    if (after === before) continue;
    if (after === SHEBANG + RUN_MOVED && lstatIfAny(path + MOVED)) renameSync(path + MOVED, path);
    else if (["", SHEBANG, SHEBANG + RUN_MOVED].includes(after)) removeFile(path);
    else await replaceFiles([[path, rawBytes(after)]]);
  }
  // Another project in this repository may still need them.
  if (readScript(attributes).includes("merge=conta")) return;
  for (const key of Object.keys(DRIVERS)) gitIfAny(root, "config", "--local", "--unset", key);
}

/** `prefix` leads from git's top to the project. */
function locate(root: string): { hooks: string; attributes: string; prefix: string } {
  requireGit(root);
  const prefix = `./${git(root, ["rev-parse", "--show-prefix"]).toString().replace(/\n$/, "")}`;
  if (/[\r\n]/.test(prefix)) {
    throw new ContaError("the project's path has a line end in it: rename it");
  }
  const hooks = gitPath(root, "hooks");
  refuseCommittedLink(root, hooks);
  return { hooks, attributes: gitPath(root, "info/attributes"), prefix };
}

/** `core.hooksPath` may name a folder in the working tree, and a commit can make that lead anywhere. */
function refuseCommittedLink(root: string, hooks: string): void {
  const top = findGitTop(root) ?? root;
  const name = relativeName(top, hooks);
  const links = [...foldersAbove(name), name].filter((each) =>
    lstatIfAny(join(top, each))?.isSymbolicLink()
  );
  const real = relativeName(top, withoutLinks(hooks) ?? "/");
  if (links.length === 0 || !(escapeProblem(real) || reservedProblem(real))) return;
  const tracked = trackedFiles(top);
  const link = links.find((each) => tracked.has(each));
  if (link === undefined) return;
  throw new ContaError(
    `git's hooks lie behind ${
      quote(link)
    }, a committed link that leaves the working tree: make it a folder, or change core.hooksPath`,
  );
}

/** One character for each byte, so that an edit keeps any encoding. */
function readScript(path: string): string {
  return readBytesIfAny(path)?.toString("latin1") ?? "";
}

function moveAside(path: string): void {
  if (lstatIfAny(path + MOVED)) {
    throw new ContaError(
      `${quote(path)} and ${quote(path + MOVED)} both exist: remove the one that is out of date`,
    );
  }
  writing(destinationOf(path), () => renameSync(path, path + MOVED));
}

/** From the top of git's working tree, where the hooks run. */
export function hasPushHook(prefix: string): boolean {
  const script = readBytesIfAny(gitPath(".", "hooks/pre-push"))?.toString() ?? "";
  return script.includes(`# conta ${prefix} begin`);
}

function marked(prefix: string, lines: readonly string[]): string {
  return [`# conta ${prefix} begin`, ...lines, `# conta ${prefix} end`, ""].join("\n");
}

function withoutBlock(text: string, prefix: string): string {
  const mark = RegExp.escape(rawName(`# conta ${prefix} `));
  return text.replace(new RegExp(`^${mark}begin\\n.*?^${mark}end\\n`, "gms"), "");
}

function blockFor(hook: string, prefix: string): string {
  const run = `conta hooks run ${hook} ${shellWord(prefix)} -- "$@"`;
  // git has done its part by then, and the rest of the script must still run.
  if (hook !== "pre-push") return marked(prefix, [`${run} </dev/null || true`]);
  return marked(prefix, [
    "conta_refs=$(cat)",
    'if [ -n "$conta_refs" ]; then',
    `  printf '%s\\n' "$conta_refs" | ${run} || exit 1`,
    "  # The rest of this script gets the same input.",
    "  exec <<CONTA_REFS",
    "$conta_refs",
    "CONTA_REFS",
    "fi",
  ]);
}

/** In the repository's own file, so that they hold on every branch and need no commit. */
function attributesFor(prefix: string): string {
  const pattern = (name: string): string =>
    literalPattern(prefix.slice(2) + name).replaceAll(" ", "[[:space:]]");
  return marked(prefix, [
    `${pattern(LIST_FILE)} merge=conta`,
    `${pattern(SETTINGS_FILE)} merge=conta-settings`,
    `${pattern(GITIGNORE)} merge=union`,
  ]);
}
