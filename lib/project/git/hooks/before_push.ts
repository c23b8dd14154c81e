import { resolve } from "node:path";
import { ContaError } from "../../../base/errors.ts";
import { indented, printable, quote, shellWord } from "../../../base/text.ts";
import { readCopy } from "../../clone/open.ts";
import { readConsent } from "../../clone/record.ts";
import type { Connection } from "../../connect.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { PinDocument } from "../../pins/document.ts";
import { type OwnFile, readOwnFile } from "../../pins/own_files.ts";
import { Project } from "../../project.ts";
import { push, type Pushed } from "../../push.ts";
import { type PinsByHash, pinsByHash, waitingVersions } from "../../pushing/plan.ts";
import { gitNames, ownFileIn, patchesOf, pinnedInCommits } from "../run.ts";
import { hasPushHook } from "./install.ts";

const NO_COMMIT = /^0+$/;
const NAMES_ONLY = ["--format=", "--name-only", "-z", "--no-renames", "--no-show-signature"];
const MOST_ARGUMENTS = 100;

/**
 * Uploads what the commits being pushed pin. `prefix` leads from the working directory, which is
 * git's top, to the project. After it come the hook's arguments, and git's line for each ref.
 */
export async function beforePush(
  prefix: string,
  [remote, address]: readonly string[],
  input: string,
  open: (project: Project) => Connection,
): Promise<Pushed[]> {
  const results: Pushed[] = [];
  const searched = new Map<string, string[]>();
  for (const line of input.split("\n").filter(Boolean)) {
    const [commit, , known] = line.split(" ").slice(-3);
    if (NO_COMMIT.test(commit)) continue;
    const fileIn = (name: OwnFile): string | undefined => ownFileIn(".", commit, name, prefix);
    // The commit's own settings, since those are what its readers will go by.
    const committed = fileIn(SETTINGS_FILE);
    const range = ["--ignore-missing", commit, "--not", known, `--remotes=${remote}`];
    if (committed === undefined) refuseUnhookedMove(prefix, commit, range);
    const settings = committed ?? readOwnFile(prefix, SETTINGS_FILE);
    if (settings === undefined) continue;
    const project = new Project(resolve(prefix), settings);
    const connection = open(project);
    const { reporter } = connection.services;
    await project.noteUse(reporter);

    const present = pinsByHash(PinDocument.parse(fileIn(LIST_FILE) ?? ""));
    // Many tags share one history, which is searched once.
    const before = searched.getOrInsert(settings, []);
    const history = [commit, "--not", ...before.slice(-MOST_ARGUMENTS)];
    before.push(commit);
    const pins = await duePins(project, connection, present, { prefix, history, range });
    const { own } = readConsent(project.places);
    const rechecks = new Map(present.entries().filter(([hash]) => own.has(hash)));
    if (pins.size === 0 && (rechecks.size === 0 || results.length > 0)) continue;
    try {
      const options = { present: new Set(present.keys()), rechecks, remote: address };
      results.push(await push(project, connection, pins, options));
    } catch (error) {
      // Commits that need nothing new do not depend on the store.
      if (pins.size > 0 || !(error instanceof ContaError)) throw error;
      reporter.warn(`could not confirm that the store still has your files: ${error.message}`);
    }
  }
  return results;
}

async function duePins(
  project: Project,
  { services, client }: Connection,
  present: PinsByHash,
  { prefix, history, range }: { prefix: string; history: string[]; range: string[] },
): Promise<PinsByHash> {
  const pins = pinnedInCommits(".", prefix + LIST_FILE, range);
  await readCopy(project, services);
  // The rest may have been committed and sent before the hook was there, or gone to another store.
  const isUnpushed = project.unpushedTest((await client.origins()).repositories.at(0));
  const isAllDue = project.settings.stores.length > 0 && dropsStore(prefix, range);
  for (const [hash, pin] of present) {
    if (isAllDue || isUnpushed(hash) || pins.has(hash)) pins.set(hash, pin);
  }
  const everPinned = (): PinsByHash => pinnedInCommits(".", prefix + LIST_FILE, history);
  return new Map([...await waitingVersions(project, services, pins, everPinned), ...pins]);
}

/** Whether the commits in `range` drop a store, so that readers will look for every pin elsewhere. */
function dropsStore(prefix: string, range: readonly string[]): boolean {
  const patches = patchesOf(".", range, `:(literal)${prefix}${SETTINGS_FILE}`);
  return /^ ?-+\s*(url|endpoint|store)\s*=/m.test(patches);
}

/** The hook goes by the project's folder, so after a rename it would pass for one with nothing to send. */
function refuseUnhookedMove(prefix: string, commit: string, range: readonly string[]): void {
  const listsWith = (changes: string, commits: readonly string[]): string[] =>
    gitNames(".", [
      "log",
      ...NAMES_ONLY,
      `--diff-filter=${changes}`,
      ...commits,
      "--",
      `:(glob)**/${LIST_FILE}`,
    ]);
  // The move itself may have reached the remote long ago.
  if (!listsWith("D", [commit]).includes(prefix.slice(2) + LIST_FILE)) return;
  for (const path of listsWith("AM", range)) {
    const folder = path.slice(0, -LIST_FILE.length);
    if (hasPushHook(`./${folder}`) || ownFileIn(".", commit, LIST_FILE, folder) === undefined) {
      continue;
    }
    const commands = ["store trust", "push --all", "hooks install"]
      .map((command) => `conta -C ${shellWord(`./${folder}`)} ${command}`);
    throw new ContaError(
      `the project has moved to ${quote(`./${folder}`)}, where nothing uploads its files. Run:${
        indented(commands.map(printable))
      }`,
    );
  }
}
