// What a sync will do. Planning changes nothing, so it is also the dry run.
import { compareCodePoints } from "../../base/text.ts";
import { nestedRootsAmong } from "../files/nested.ts";
import { type Finding, stateOf, survey, TreeView, type Workspace } from "../files/survey.ts";
import { misspeltTest } from "../files/twins.ts";
import { trackedFiles } from "../git/run.ts";
import { foldedName, within } from "../pins/names.ts";

export interface SyncOptions {
  force?: boolean;
  /** Patterns from `selectionOf`. The copy remembers them. */
  only?: readonly string[];
  /** Just these, just this once. */
  names?: ReadonlySet<string>;
  /** As git does after a switch: apply the pins that changed, and leave other edits and deletions. */
  hook?: HookOptions;
}

export interface HookOptions {
  /** The commit that git has come from. */
  previous: string;
  /** For `WorkingCopy.followed`. */
  fingerprint: string;
  /** Whether to fetch a pin of which nothing is here. */
  isWanted(name: string): boolean;
  /** Whether `previous` had another pin there, or none. */
  hasChanged(name: string): boolean;
}

export interface Step extends Finding {
  /** "skip" is for a pin in another project or repository. */
  action: "remove" | "write" | "keep" | "skip";
  /** The file is there under another spelling, which a plain replacement would keep. */
  isRespelt: boolean;
}

export interface SyncPlan {
  findings: Finding[];
  steps: Step[];
}

export async function planSync(workspace: Workspace, options: SyncOptions): Promise<SyncPlan> {
  const { force, hook } = options;
  const findings = await survey(workspace, withTwins(workspace, await scopeOf(workspace, options)));
  const hasUnpinned = findings.some(({ pin, found }) => found && !pin);
  // Another branch may keep the same file in git.
  const tracked = hasUnpinned ? trackedFiles(workspace.project.root) : new Set();
  const respelt = followRespelling(workspace, findings);
  const due = findings.filter(({ state }) => state !== "right").map(({ name }) => name);
  const isNested = within(force ? [] : nestedRootsAmong(workspace.project, due));
  const steps: Step[] = [];
  for (const finding of findings) {
    const { name } = finding;
    if (!finding.pin && (tracked.has(name) || isNested(name))) {
      [finding.state, finding.found] = ["released", undefined];
    }
    const { state } = finding;
    if (state === "right" || state === "released" || (hook && isLeftAlone(finding, hook))) continue;
    let action: Step["action"] = state === "leftover" ? "remove" : "write";
    if (isNested(name)) action = "skip";
    else if ((state === "edited" || state === "conflicted") && !force) action = "keep";
    steps.push({ ...finding, action, isRespelt: respelt.has(name) });
  }
  return { findings, steps: steps.sort((a, b) => compareCodePoints(a.name, b.name)) };
}

function isLeftAlone({ name, state, found, held }: Finding, hook: HookOptions): boolean {
  if (state === "different") return !hook.hasChanged(name);
  return state === "edited" || (!found && !held && !hook.isWanted(name));
}

/** Widens `isInScope` to the pins that may be one file with a name that is about to go. */
function withTwins(
  { list, copy }: Workspace,
  isInScope: (name: string) => boolean,
): (name: string) => boolean {
  const unpinned = copy.held.keys().filter((name) => !list.pins.has(name) && isInScope(name));
  const going = new Set(unpinned.map(foldedName));
  return going.size > 0 ? (name) => isInScope(name) || going.has(foldedName(name)) : isInScope;
}

/**
 * On a disk that ignores case, a pin's old name and its new one are one file, which must not go as a
 * leftover. Its record moves to the new name. Gives those that are to be written with the new spelling.
 */
function followRespelling({ project }: Workspace, findings: readonly Finding[]): Set<string> {
  const going = new Map(
    findings.filter(({ pin, found }) => found && !pin).map((each) => [foldedName(each.name), each]),
  );
  const isMisspelt = misspeltTest(project);
  const respelt = new Set<string>();
  for (const finding of going.size > 0 ? findings : []) {
    const old = finding.pin && finding.found && going.get(foldedName(finding.name));
    if (!old || !(isMisspelt(old.name) || isMisspelt(finding.name))) continue;
    finding.held = old.held;
    finding.state = stateOf(finding);
    [old.state, old.found] = ["released", undefined];
    if (old.held?.hash !== finding.found?.hash || !isMisspelt(finding.name)) continue;
    finding.state = "outdated";
    respelt.add(finding.name);
  }
  return respelt;
}

async function scopeOf(
  { project, list, copy }: Workspace,
  { only = [], names, hook }: SyncOptions,
): Promise<(name: string) => boolean> {
  if (names) return (name) => names.has(name);
  if (only.length > 0) return (await import("../pins/selection.ts")).matcherFor(only);
  if (!hook) return () => true;
  const tree = new TreeView(project);
  return (name) => {
    const held = copy.held.get(name);
    if (copy.changing.has(name)) return true;
    if (held) return held.hash !== list.pins.get(name)?.reference.hex;
    // Wanted or not, what is here must not go out of date.
    return hook.isWanted(name) || tree.stat(name) !== undefined;
  };
}
