// Adds conta to git's hooks, merge drivers and filters, beside whatever is there, and notices when it is gone.
import { join } from "node:path";
import { ContaError, ignoring } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { removeFile } from "../../../disk/cleanup.ts";
import { lstatIfAny, namesIn } from "../../../disk/open_file.ts";
import { isInside, relativeName, withoutLinks } from "../../../disk/paths.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { escapeProblem, reservedProblem } from "../../../worktree/names.ts";
import { rawBytes, rawName } from "../../../worktree/raw_names.ts";
import type { Places } from "../../clone/places.ts";
import { SETTINGS_FILE } from "../../find.ts";
import { foldersAbove } from "../../pins/names.ts";
import { literalPattern } from "../gitignore.ts";
import { git, gitIfAny, gitPath, requireGit, trackedFiles } from "../run.ts";
import { undateWitness } from "../witness/date.ts";
import { DISPATCHER, DISPATCHER_FILE, HOOKS } from "./dispatcher.ts";
import {
  addBlock,
  hasBlock,
  hasMarked,
  hookFileFor,
  OLD_BLOCKS,
  removeMarked,
} from "./hook_files.ts";
import { isLefthooks, lefthookFiles } from "./lefthook.ts";
import {
  ATTRIBUTES_FILE,
  CONFIG,
  CONFIG_FILE,
  hookedProjects,
  marked,
  readScript,
  withDeclined,
  withoutMarked,
  withoutProject,
  withProject,
} from "./setup.ts";

const HIDDEN = "conta hook";

/** One change that installing would make. */
export interface Step {
  path: string;
  run(): void | Promise<void>;
}

/** What `hooks install` has left to do. None means that the hooks are whole and current. */
export function installSteps(places: Places): Step[] {
  const { top } = places;
  const common = commonFolder(places);
  const config = join(common, "config");
  const include = (): void =>
    void git(top, ["config", "--local", "--add", "include.path", CONFIG_FILE]);
  return [
    ...writeStep(join(common, DISPATCHER_FILE), DISPATCHER),
    ...writeStep(join(common, CONFIG_FILE), CONFIG),
    ...readScript(config).includes(CONFIG_FILE) ? [] : [{ path: config, run: include }],
    ...oldDriverSteps(top, config),
    ...attributeSteps(places, places.prefix),
    ...hookFileSteps(places),
  ];
}

export async function runSteps(steps: readonly Step[]): Promise<void> {
  for (const step of steps) await step.run();
}

/** Makes the project at `prefix` one of those that the hooks serve. */
export function attributeSteps(places: Places, prefix: string): Step[] {
  if (/[\r\n]/.test(prefix)) {
    throw new ContaError("the project's path has a line end in it: rename it");
  }
  const path = join(commonFolder(places), ATTRIBUTES_FILE);
  const text = readScript(path);
  if (withProject(text, prefix, true) === text) return [];
  const filter = gitIfAny(places.top, "check-attr", "filter", "--", prefix + SETTINGS_FILE) ?? "";
  return writeStep(path, withProject(text, prefix, /: (unspecified|conta)$/.test(filter)));
}

export async function removeHooks(places: Places): Promise<void> {
  const { top, prefix } = places;
  const common = commonFolder(places);
  const folder = gitPath(top, "hooks");
  refuseCommittedLink(top, folder);
  const hookFiles = HOOKS.flatMap((event) => [
    hookFileFor(folder, event),
    { event, path: join(folder, event) },
  ]);
  for (const file of hookFiles) {
    await removeMarked(file, RegExp.escape(rawName(`conta ./${prefix}`)));
  }

  const attributes = join(common, ATTRIBUTES_FILE);
  const others = hookedProjects(common).filter((each) => each !== prefix);
  const isNeeded = others.some((each) => lstatIfAny(join(top, each, SETTINGS_FILE)));
  const rest = (isNeeded ? [] : others).reduce(withoutProject, readScript(attributes));
  await runSteps(writeStep(attributes, withDeclined(rest, prefix)));
  undateWitness(places);
  if (isNeeded) return;

  for (const file of hookFiles) await removeMarked(file, "conta");
  gitIfAny(top, "config", "--local", "--unset-all", "include.path", `^${CONFIG_FILE}$`);
  const exclude = join(common, "info/exclude");
  await runSteps([
    ...writeStep(exclude, withoutMarked(readScript(exclude), HIDDEN)),
    ...oldDriverSteps(top, join(common, "config")),
    ...ignoring(ContaError, () => lefthookSteps(places, [])) ?? [],
    ...[CONFIG_FILE, DISPATCHER_FILE].flatMap((name) => writeStep(join(common, name), "")),
  ]);
}

export function liesInRepository({ top, git }: Places, path: string): boolean {
  const real = withoutLinks(path) ?? "/";
  return [top, git?.common ?? top].some((folder) => isInside(real, folder));
}

function commonFolder(places: Places): string {
  requireGit(places.top);
  if (places.git) return places.git.common;
  throw new ContaError("git's folder cannot be written, so it can have no hooks");
}

/** `text` has a character for each byte. An empty file is removed. */
function writeStep(path: string, text: string): Step[] {
  if (readScript(path) === text) return [];
  const run = async (): Promise<void> => {
    if (text === "") removeFile(path);
    else await replaceFiles([[path, rawBytes(text)]]);
  };
  return [{ path, run }];
}

/** a642cc7 put them in git's own file, where they may come after the include. */
function oldDriverSteps(top: string, path: string): Step[] {
  return ["conta", "conta-settings"].filter((name) =>
    readScript(path).includes(`[merge "${name}"]`)
  )
    .map((name) => ({
      path,
      run: () => void git(top, ["config", "--local", "--remove-section", `merge.${name}`]),
    }));
}

function hasConfiguredHooks(top: string): boolean {
  const [major, minor] = git(top, ["version"]).toString().match(/\d+/g)?.map(Number) ?? [];
  return major > 2 || minor >= 54;
}

function hookFileSteps(places: Places): Step[] {
  const { top } = places;
  const folder = gitPath(top, "hooks");
  const files = HOOKS.map((event) => hookFileFor(folder, event));
  // In a folder that other repositories share, the old lines may be theirs.
  const old = HOOKS.map((event) => ({ event, path: join(folder, event) }))
    .filter((file) => hasMarked(file, OLD_BLOCKS) && liesInRepository(places, file.path))
    .map((file) => ({ path: file.path, run: () => removeMarked(file, OLD_BLOCKS) }));
  if (hasConfiguredHooks(top)) return old;

  refuseCommittedLink(top, folder);
  const taken = namesIn(folder).filter((name) =>
    !name.includes(".") && lstatIfAny(join(folder, name))?.isFile() && isLefthooks(folder, name)
  );
  const lacking = files.filter((file) => !taken.includes(file.event) && !hasBlock(file));
  // As in a new worktree, before `npm install`.
  const isHuskysToBe = /\.husky[\\/]_$/.test(folder) && !lstatIfAny(folder);
  return [
    ...old,
    ...isHuskysToBe ? writeStep(join(folder, ".gitignore"), "*") : [],
    ...hidingSteps(places, lacking.map(({ path }) => path).filter((path) => !lstatIfAny(path))),
    ...lacking.map((file) => ({ path: file.path, run: () => addBlock(file) })),
    ...taken.length > 0 ? lefthookSteps(places, taken) : [],
  ];
}

function lefthookSteps(places: Places, events: readonly string[]): Step[] {
  const { top } = places;
  const files = [...lefthookFiles(top, events)];
  const steps = files.flatMap(([name, text]) => writeStep(join(top, name), text));
  const linked = steps.find(({ path }) =>
    withoutLinks(path) !== join(withoutLinks(top) ?? top, relativeName(top, path))
  );
  if (linked) throw new ContaError(`${quote(linked.path)} is reached through a link: remove that`);
  if (steps.length === 0 || events.length === 0) return steps;
  const made = files.filter(([, text]) => text !== "").map(([name]) => join(top, name));
  return [...hidingSteps(places, made), ...steps];
}

/** What conta makes in the working tree stays out of commits, and so is there on every branch. */
function hidingSteps(places: Places, paths: readonly string[]): Step[] {
  const exclude = join(commonFolder(places), "info/exclude");
  const text = readScript(exclude);
  const lines = paths.map((path) => relativeName(places.top, path))
    .filter((name) => !escapeProblem(name) && !reservedProblem(name))
    .map((name) => marked(HIDDEN, [rawName(literalPattern(name))]))
    .filter((block) => !text.includes(block));
  if (lines.length === 0) return [];
  const run = (): Promise<void> =>
    runSteps(writeStep(exclude, readScript(exclude).replace(/[^\n]$/, "$&\n") + lines.join("")));
  return [{ path: exclude, run }];
}

/** `core.hooksPath` may name a folder in the working tree, and a commit can make that lead anywhere. */
function refuseCommittedLink(top: string, hooks: string): void {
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
