// Without the hooks, `git push` sends pins and no content, and says nothing. So commands look after them.
import { basename, join } from "node:path";
import { ContaError, DiskError, ignore, ignoring } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { firstFew, printable, quote } from "../../../base/text.ts";
import { lstatIfAny } from "../../../disk/open_file.ts";
import { isInside, relativeName } from "../../../disk/paths.ts";
import { type Places, placesOf } from "../../clone/places.ts";
import { readConsent } from "../../clone/record.ts";
import { WorkingCopy } from "../../clone/working_copy.ts";
import type { Workspace } from "../../files/survey.ts";
import { trackedProjects } from "../run.ts";
import { dateWitness } from "../witness/date.ts";
import { attributeSteps, installSteps, liesInRepository, runSteps, type Step } from "./install.ts";
import { unservedAmong } from "./served.ts";
import { expectsHooks, hasDeclined, hookedProjects } from "./setup.ts";

const AT_STAKE = '"git push" may upload nothing';
const NOTHING_MORE = "!*";

export async function installHooks(places: Places, reporter: Reporter): Promise<void> {
  await install(places, installSteps(places), reporter, "installed git's hooks");
}

/** After pins were made. It installs or mends the hooks, unless they were removed on purpose. */
export async function ensureHooks(workspace: Workspace): Promise<void> {
  const { project: { places }, services: { reporter } } = workspace;
  if (!places.git || hasDeclined(places.git.common, places.prefix)) return;
  const isFirst = !hookedProjects(places.git.common).includes(places.prefix);
  try {
    const steps = installSteps(places);
    const outside = steps.find(({ path }) => !liesInRepository(places, path));
    if (outside) {
      throw new ContaError(
        `${
          quote(outside.path)
        } lies outside this repository, and only "conta hooks install" writes there`,
      );
    }
    if (steps.length === 0) return dateWitness(places);
    if (isFirst) await stayPartial(workspace);
    const done = isFirst ? "installed git's hooks" : "renewed git's hooks, which were gone or old";
    await install(places, steps, reporter, done);
  } catch (error) {
    if (!(error instanceof ContaError)) throw error;
    reporter.warn(`git's hooks are not in place, so ${AT_STAKE}: ${error.message}`);
  }
}

/** Has the hooks that serve another project of the clone serve this one too. */
export async function extendHooks(places: Places, reporter: Reporter): Promise<void> {
  const steps = ignoring(ContaError, () => attributeSteps(places, places.prefix));
  if (!steps) return;
  await install(places, steps, reporter, "git's hooks now serve this project too")
    .catch(ignore(DiskError));
}

export function checkHooks(places: Places, reporter: Reporter): void {
  if (!places.git || !expectsHooks(places.git.common, places.prefix)) return;
  // Where git is not installed, no hook matters.
  if (ignoring(ContaError, () => installSteps(places))?.length) {
    reporter.warn(`git's hooks are gone or old, so ${AT_STAKE}: run "conta hooks install"`);
  }
  dateWitness(places);
}

/** The clone's other projects that were synced or added to here, which would otherwise go out of date unseen. */
function neighboursInUse(places: Places): Places[] {
  return unservedAmong(places, trackedProjects(places.top))
    .map((prefix) => placesOf(join(places.top, prefix))).filter((each) =>
      new WorkingCopy(each).only || readConsent(each).own.size > 0
    );
}

async function install(
  places: Places,
  steps: readonly Step[],
  reporter: Reporter,
  done: string,
): Promise<void> {
  await runSteps(steps);
  dateWitness(places);
  for (const neighbour of neighboursInUse(places)) {
    await runSteps(attributeSteps(places, neighbour.prefix));
    dateWitness(neighbour);
  }
  const seen = steps.map(({ path }) => path).filter((path) =>
    !isInside(path, places.git?.common ?? places.top) && basename(path) !== ".gitignore"
  ).map((path) => printable(relativeName(".", path)));
  reporter.note(
    `${done}: files follow git, and a push uploads them. "conta hooks remove" undoes it.` +
      (seen.length > 0 ? ` It changed:${firstFew([...new Set(seen)])}` : ""),
  );
}

/** Hooks that nobody asked for must not start to download a project that was never synced. */
async function stayPartial({ project, list, copy, services }: Workspace): Promise<void> {
  if (copy.only || list.pins.keys().every((name) => lstatIfAny(project.path(name)))) return;
  copy.only = [NOTHING_MORE];
  await copy.save();
  services.reporter.note('the hooks fetch none of the files that are not here until "conta sync"');
}
