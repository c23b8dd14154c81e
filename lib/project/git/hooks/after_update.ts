// After git may have changed the list: applies the pins that changed.
import { join } from "node:path";
import { once } from "../../../base/concurrency.ts";
import { ContaError, ignoring, ManyErrors } from "../../../base/errors.ts";
import { fingerprint, lstatIfAny, statIfAny } from "../../../disk/open_file.ts";
import { lockCopy } from "../../clone/open.ts";
import { type Places, placesOf, SPARSE_FILE, STATE_FOLDER } from "../../clone/places.ts";
import { readConsent } from "../../clone/record.ts";
import { hasState } from "../../clone/working_copy.ts";
import type { Connection } from "../../connect.ts";
import { remember, survey, type Workspace } from "../../files/survey.ts";
import { takeStock } from "../../files/take_stock.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { PinDocument } from "../../pins/document.ts";
import { Project } from "../../project.ts";
import { applyPins, noteApplied } from "../../sync.ts";
import type { HookOptions } from "../../syncing/plan.ts";
import type { GitCommand } from "../command.ts";
import { ownFileIn } from "../run.ts";
import { rebaseStart } from "../sequence.ts";
import { dateWitness } from "../witness/date.ts";
import { mayHaveMoved, noteMove, recall } from "./recall.ts";
import { isLastWord, isPassing } from "./timing.ts";

export interface HookCall {
  event: string;
  args: readonly string[];
  command: GitCommand;
  /** Where the command was typed, from git's top. */
  here: string;
}

/** These may come right after another hook has done the work, or failed to. */
const ECHOES = ["post-index-change", "post-merge", "post-rewrite", "post-applypatch"];

export async function afterUpdate(
  root: string,
  call: HookCall,
  open: (project: Project) => Connection,
): Promise<void> {
  const { event, command } = call;
  const places = placesOf(root);
  // The new commit may have no project, and its predecessor's files must go all the same.
  const signs = [SETTINGS_FILE, STATE_FOLDER].map((name) => join(root, name));
  if ((!signs.some(lstatIfAny) && !hasState(places)) || isPassing(places, event, command)) return;
  if (isLastWord(places, command)) dateWitness(places);

  if (command.name === "mv" && !mayHaveMoved(root, places)) return;

  const project = Project.open(root);
  const connection = open(project);
  const { services } = connection;
  const previous = previousCommit(places, call);
  await project.noteUse(services.reporter, /^0+$/.test(previous) ? undefined : previous);
  using locked = await lockCopy(project, services);
  const { copy } = locked;
  const isSparse = command.name === "sparse-checkout";
  const isMove = command.name === "mv";
  const isEcho = ECHOES.includes(event) || command.name === "rebase";
  const isDone = isEcho && !isSparse && !isMove && copy.followed === fingerprintOf(root);
  if (isDone && event === "post-index-change") return;

  const list = statIfAny(project.path(SETTINGS_FILE)) ? project.readList() : new PinDocument();
  const workspace = { project, list, copy, services };
  if (isMove) return await noteMove(workspace);
  const earlierPins = once(() => pinsIn(root, previous));
  if (!copy.format) await recall(workspace, earlierPins());
  // A commit of the user's own changes no pin of a copy that was never synced.
  if (isDone || (event === "post-commit" && copy.held.size + copy.changing.size === 0)) {
    return void await takeStock(workspace, { previous });
  }
  const named = isSparse
    ? (await import("../sparse.ts")).coneAfter(places, command, call.here)
    : undefined;
  // The old patterns still tell which files an earlier one has deleted.
  if (isSparse) {
    remember(
      copy,
      (await survey(workspace)).filter(({ state }) => state === "missing"),
    );
  }
  const hook: HookOptions = {
    previous,
    fingerprint: fingerprintOf(root),
    isWanted: await wantedTest(workspace, named),
    hasChanged: (name) =>
      earlierPins().get(name)?.reference.hex !== list.pins.get(name)?.reference.hex,
  };
  try {
    noteApplied(await applyPins(workspace, connection, { hook }), services.reporter);
  } catch (error) {
    if (!(error instanceof ContaError)) throw error;
    const next = new ContaError(
      'git has done its part, but those files have not followed: run "conta sync"',
    );
    throw new ManyErrors([error, next]);
  } finally {
    if (named) {
      await (await import("../witness/cleaning.ts")).expectCleaning(workspace, command, call.here);
    }
  }
  if (event === "post-checkout") warnIfAllGone(workspace);
  if (event === "post-commit" && !(places.git && rebaseStart(places.git.own))) {
    await (await import("../../files/changes.ts")).warnOfEdits(workspace);
  }
}

/** As after `git submodule deinit`, which takes the files and leaves what the clone knows of them. */
function warnIfAllGone({ project, copy: { held }, services: { reporter } }: Workspace): void {
  if (held.size === 0 || held.keys().some((name) => lstatIfAny(project.path(name)))) return;
  reporter.warn('none of the pinned files is here: "conta sync" brings them');
}

function previousCommit({ git }: Places, { event, args }: HookCall): string {
  const start = git && rebaseStart(git.own);
  if (start) return start;
  if (event === "post-checkout") return args[0];
  if (event === "post-applypatch") return "HEAD^";
  // git writes the index before it moves HEAD.
  return event === "post-merge" || event === "post-rewrite" ? "ORIG_HEAD" : "HEAD";
}

function fingerprintOf(root: string): string {
  return [SETTINGS_FILE, LIST_FILE].map((name) => lstatIfAny(join(root, name)))
    .map((stats) => stats && fingerprint(stats)).join();
}

function pinsIn(root: string, commit: string): PinDocument["pins"] {
  const read = (): PinDocument => PinDocument.parse(ownFileIn(root, commit, LIST_FILE) ?? "");
  return ignoring(ContaError, read)?.pins ?? new Map();
}

/** `named` tells the paths that a `git sparse-checkout` asks for, whose patterns are not yet saved. */
async function wantedTest(
  { project: { places }, list, copy: { only } }: Workspace,
  named?: (path: string) => boolean,
): Promise<(name: string) => boolean> {
  const isSparse = places.git && lstatIfAny(join(places.git.own, SPARSE_FILE));
  const isIncluded = named ??
    (isSparse ? (await import("../sparse.ts")).sparseTest(places) : undefined);
  const isSelected = only?.length
    ? (await import("../../pins/selection.ts")).matcherFor(only)
    : undefined;
  // What was added here was asked for, in a partial copy too.
  const own = once(() => readConsent(places).own);
  const isOwn = (name: string): boolean => own().has(list.pins.get(name)?.reference.hex ?? "");
  return (name) =>
    (!isSelected || isSelected(name) || isOwn(name)) &&
    (isIncluded?.(places.prefix + name) ?? true);
}
