// git ignores pinned files, so it neither shows an edit to one nor minds destroying it. The filter on
// conta.toml makes it do both, and says nothing to a command that could store the result.
import { ContaError, ignoring } from "../../../base/errors.ts";
import { firstFew, printable } from "../../../base/text.ts";
import type { Services } from "../../../cache/services.ts";
import { readCopy } from "../../clone/open.ts";
import { placesOf } from "../../clone/places.ts";
import { surveyAll, unaddedFiles } from "../../files/changes.ts";
import { type Finding, isModified, type Workspace } from "../../files/survey.ts";
import { PinDocument } from "../../pins/document.ts";
import { foldersAbove, within } from "../../pins/names.ts";
import { NEW_SETTINGS } from "../../pins/settings_edit.ts";
import { Project } from "../../project.ts";
import type { GitCommand } from "../command.ts";
import { WITNESS_MARK } from "../hooks/dispatcher.ts";
import { pendingRevisions } from "../sequence.ts";
import { arrivalsOf, filesOf } from "./arrivals.ts";

export class WouldDestroyError extends ContaError {}

/** The lines to put before conta.toml. `here` is where the command was typed, from git's top. */
export async function testify(
  root: string,
  services: Services,
  command: GitCommand,
  here: string,
): Promise<string[]> {
  const { name, options } = command;
  const isAsking = name === "status" || name === "diff";
  const { git, top, prefix } = placesOf(root);
  const arrivals = isAsking || !git ? [] : arrivalsOf(command, pendingRevisions(git.own));
  if (!isAsking && name !== "sparse-checkout" && arrivals.length === 0) return [];
  const workspace = await lookEvenIfBroken(root, services);
  // That is how `git worktree remove` asks, and it deletes new files too.
  if (isAsking && options.join(" ") !== "--porcelain --ignore-submodules=none") {
    return (await surveyAll(workspace)).flatMap(noteOn);
  }
  const work = (await unaddedFiles(workspace)).map((each) => prefix + each);
  if (isAsking || work.length === 0) return work.map((path) => WITNESS_MARK + printable(path));

  const cleaning = name === "sparse-checkout" ? await import("./cleaning.ts") : undefined;
  const doomed = cleaning?.outsideCone(workspace, work, command, here) ??
    overwritten(work, arrivals.flatMap((args) => filesOf(top, args)));
  if (doomed.length === 0) return [];
  await cleaning?.undoNarrowing(workspace);
  throw new WouldDestroyError(
    `git ${name} would destroy these, which are changed and not added:${
      firstFew(doomed.map(printable))
    }\nKeep them with "conta add" and a commit, discard an edit with "conta restore", or move them away.`,
  );
}

/** Where the list cannot be read, what the copy last held still tells an edit. */
async function lookEvenIfBroken(root: string, services: Services): Promise<Workspace> {
  const project = ignoring(ContaError, () => Project.open(root)) ?? new Project(root, NEW_SETTINGS);
  const copy = await readCopy(project, services);
  const list = ignoring(ContaError, () => project.readList());
  if (list) return { project, list, copy, services };
  const remembered = new PinDocument();
  for (const [name, { hash }] of copy.held) remembered.set(name, { kind: "object", hex: hash });
  return { project, list: remembered, copy, services };
}

function noteOn(finding: Finding): string[] {
  const { name, state } = finding;
  if (isModified(finding)) return [`${WITNESS_MARK}edited and not added: ${printable(name)}`];
  return state === "outdated" ? [`${WITNESS_MARK}out of date: ${printable(name)}`] : [];
}

/** Those of `work` at, above or below which git brings a file of its own. */
function overwritten(work: readonly string[], arriving: readonly string[]): string[] {
  const [isCovered, folders] = [within(arriving), new Set(arriving.flatMap(foldersAbove))];
  return work.filter((path) => isCovered(path) || folders.has(path));
}
