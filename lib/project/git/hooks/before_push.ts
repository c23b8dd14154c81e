import { resolve } from "node:path";
import type { Connection } from "../../connect.ts";
import { LIST_FILE, SETTINGS_FILE } from "../../find.ts";
import { ownFileIn, pinnedInCommits } from "../run.ts";
import { type OwnFile, readOwnFile } from "../../pins/own_files.ts";
import { PinDocument } from "../../pins/document.ts";
import { Project } from "../../project.ts";
import { push, type Pushed } from "../../push.ts";
import { pinsByHash, unpushedHashes } from "../../pushing/plan.ts";

const NO_COMMIT = /^0+$/;

/**
 * Uploads what the commits being pushed pin. `input` has git's line for each ref, and `prefix` leads
 * from the working directory, which is git's top, to the project.
 */
export async function beforePush(
  prefix: string,
  remote: string,
  input: string,
  open: (project: Project) => Connection,
): Promise<Pushed[]> {
  const results: Pushed[] = [];
  for (const line of input.split("\n").filter(Boolean)) {
    const [commit, , known] = line.split(" ").slice(-3);
    if (NO_COMMIT.test(commit)) continue;
    const fileIn = (name: OwnFile): string | undefined => ownFileIn(".", commit, name, prefix);
    // The commit's own settings, since those are what its readers will go by.
    const settings = fileIn(SETTINGS_FILE) ?? readOwnFile(prefix, SETTINGS_FILE);
    if (settings === undefined) continue;
    const project = new Project(resolve(prefix), settings);
    const connection = open(project);
    await project.noteUse(connection.services.reporter);
    const list = PinDocument.parse(fileIn(LIST_FILE) ?? "");

    const range = ["--ignore-missing", commit, "--not", known, `--remotes=${remote}`];
    const pins = pinnedInCommits(".", prefix + LIST_FILE, range);
    // These may have been committed and sent before the hook was there.
    const unpushed = await unpushedHashes(project, connection.services);
    for (const [hash, pin] of pinsByHash(list)) {
      if (unpushed.has(hash) || pins.has(hash)) pins.set(hash, pin);
    }
    if (pins.size > 0) results.push(await push(project, connection, pins));
  }
  return results;
}
