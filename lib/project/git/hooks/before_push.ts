// Before git pushes commits: uploads what they pin.
import { resolve } from "node:path";
import { ContaError, ignore } from "../../../base/errors.ts";
import { inheritFromMoved } from "../../clone/moved.ts";
import { lookAt, readCopy } from "../../clone/open.ts";
import { placesOf } from "../../clone/places.ts";
import { readConsent } from "../../clone/record.ts";
import type { Connection } from "../../connect.ts";
import { warnOfEdits } from "../../files/changes.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { PinDocument } from "../../pins/document.ts";
import { readOwnFile } from "../../pins/own_files.ts";
import { Project } from "../../project.ts";
import { push, type Pushed } from "../../push.ts";
import { type PinsByHash, pinsByHash, waitingVersions } from "../../pushing/plan.ts";
import { earlierPrefixes, patchesOf, pinnedInCommits } from "../history.ts";
import { gitNames, ownFileIn } from "../run.ts";
import { refuseLinkedRoot, unservedAmong, wasMoved } from "./served.ts";

const NO_COMMIT = /^0+$/;
const NAMES_ONLY = ["--format=", "--name-only", "-z", "--no-renames", "--no-show-signature"];
const MOST_ARGUMENTS = 100;

/** One project in one pushed commit. */
interface Subject {
  prefix: string;
  /** The hooked projects that the commit lacks. It may have been one of them. */
  absent: string[];
  /** For `git log`: the commits that the remote lacks, and all those not yet searched. */
  range: string[];
  history: string[];
}

/**
 * `hooked` leads from the working directory, which is git's top, to each project. After it come the
 * hook's arguments, and git's line for each ref.
 */
export async function beforePush(
  hooked: readonly string[],
  [remote, address]: readonly string[],
  input: string,
  open: (project: Project) => Connection,
): Promise<Pushed[]> {
  const results: Pushed[] = [];
  const searched = new Map<string, string[]>();
  const checked = new Set<string>();
  for (const line of input.split("\n").filter(Boolean)) {
    const [commit, , known] = line.split(" ").slice(-3);
    if (NO_COMMIT.test(commit)) continue;
    const range = ["--ignore-missing", commit, "--not", known, `--remotes=${remote}`];
    for (const { prefix, absent, settings } of projectsIn(commit, hooked, range)) {
      refuseLinkedRoot(prefix);
      const project = new Project(resolve(prefix), settings);
      const connection = open(project);
      const { reporter } = connection.services;
      await project.noteUse(reporter);
      if (absent.length > 0) await inheritFromMoved(project, reporter);

      const list = ownFileIn(".", commit, LIST_FILE, prefix) ?? "";
      const present = pinsByHash(PinDocument.parse(list));
      // Many tags share one history, which is searched once.
      const before = searched.getOrInsert(`${prefix}\n${settings}`, []);
      const history = [commit, "--not", ...before.slice(-MOST_ARGUMENTS)];
      before.push(commit);
      const pins = await duePins(project, connection, present, { prefix, absent, history, range });
      const { own } = readConsent(project.places);
      const rechecks = new Map(present.entries().filter(([hash]) => own.has(hash)));
      if (pins.size === 0 && (rechecks.size === 0 || checked.has(prefix))) continue;
      try {
        const options = { present: new Set(present.keys()), rechecks, remote: address };
        results.push(await push(project, connection, pins, options));
        checked.add(prefix);
      } catch (error) {
        // Commits that need nothing new do not depend on the store.
        if (pins.size > 0 || !(error instanceof ContaError)) throw error;
        reporter.warn(`could not confirm that the store still has your files: ${error.message}`);
      }
    }
  }
  for (const prefix of hooked) await mentionEdits(resolve(prefix), open).catch(ignore(ContaError));
  return results;
}

/** Each with the commit's own settings, since those are what its readers will go by. */
function projectsIn(
  commit: string,
  hooked: readonly string[],
  range: readonly string[],
): { prefix: string; absent: string[]; settings: string }[] {
  const settingsAt = (prefix: string): string | undefined =>
    ownFileIn(".", commit, SETTINGS_FILE, prefix);
  const committed = new Map(hooked.map((prefix) => [prefix, settingsAt(prefix)]));
  const absent = hooked.filter((prefix) => committed.get(prefix) === undefined);
  if (absent.length > 0) {
    const lists = gitNames(".", ["log", ...NAMES_ONLY, ...range, "--", `:(glob)**/${LIST_FILE}`]);
    const prefixes = lists.map((path) => path.slice(0, -LIST_FILE.length));
    for (const prefix of unservedAmong(placesOf(resolve()), prefixes)) {
      if (wasMoved(".", prefix, hooked)) committed.set(prefix, settingsAt(prefix));
    }
  }
  return [...committed].flatMap(([prefix, text]) => {
    const settings = text ?? readOwnFile(resolve(prefix), SETTINGS_FILE);
    return settings === undefined ? [] : [{ prefix, absent, settings }];
  });
}

async function duePins(
  project: Project,
  { services, client }: Connection,
  present: PinsByHash,
  { prefix, absent, history, range }: Subject,
): Promise<PinsByHash> {
  function pinnedIn(commits: readonly string[]): PinsByHash {
    const at = (folder: string): PinsByHash => pinnedInCommits(".", folder + LIST_FILE, commits);
    const before = absent.filter((other) => other !== prefix).flatMap((other) => {
      const pins = at(other);
      // Asked last, since it reads the whole history.
      return pins.size > 0 && earlierPrefixes(".", prefix).has(other) ? [...pins] : [];
    });
    return new Map([...before, ...at(prefix)]);
  }
  const pins = pinnedIn(range);
  await readCopy(project, services);
  // The rest may have been committed and sent before the hook was there, or gone to another store.
  const isUnpushed = project.unpushedTest((await client.origins()).repositories.at(0));
  const isAllDue = project.settings.stores.length > 0 && dropsStore(prefix, range);
  for (const [hash, pin] of present) {
    if (isAllDue || isUnpushed(hash) || pins.has(hash)) pins.set(hash, pin);
  }
  const waiting = await waitingVersions(project, services, pins, () => pinnedIn(history));
  return new Map([...waiting, ...pins]);
}

/** Whether the commits in `range` drop a store, so that readers will look for every pin elsewhere. */
function dropsStore(prefix: string, range: readonly string[]): boolean {
  const patches = patchesOf(".", range, `:(literal)${prefix}${SETTINGS_FILE}`);
  return /^ ?-+\s*(url|endpoint|store)\s*=/m.test(patches);
}

async function mentionEdits(root: string, open: (project: Project) => Connection): Promise<void> {
  const project = Project.open(root);
  await warnOfEdits(await lookAt(project, open(project).services));
}
