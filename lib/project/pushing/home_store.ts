// Where a push writes.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ContaError, ignoring } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { quote } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { isInside, relativeName, withoutLinks } from "../../disk/paths.ts";
import { destinationOf, writing } from "../../disk/write.ts";
import { refuseMistakenFolder } from "../../net/destination.ts";
import { OBJECTS, OWN } from "../../store/layout.ts";
import type { Connection } from "../connect.ts";
import { findGitTop, SETTINGS_FILE } from "../find.ts";
import { gitIfAny } from "../git/run.ts";
import { GITIGNORE } from "../git/gitignore.ts";
import type { Project } from "../project.ts";
import { describeStore } from "../pins/settings.ts";

export const NO_STORE = 'the project has no store: name one with "conta store add <location>"';

/** The first store, which is the one that is written to. */
export async function homeStore({ client }: Connection): Promise<URL> {
  const [url] = (await client.origins()).repositories;
  if (url) return url;
  throw new ContaError(NO_STORE);
}

/** The same, if the user has named it in `CONTA_OBJECTS`, or accepted it. */
export async function acceptedHomeStore(project: Project, connection: Connection): Promise<URL> {
  const url = await homeStore(connection);
  const [named] = connection.settings.objectRepositories;
  if (named !== undefined) {
    refuseMistakenFolder(named);
    return url;
  }
  const [first] = project.storesWithTrust();
  refuseMistakenFolder(first.location, project.root);
  if (first.trust !== "none") return url;
  throw new ContaError(
    `${SETTINGS_FILE} sends content to ${
      describeStore(first)
    }, which this clone has not accepted. ` +
      `Nothing was sent.\nIf that store is yours, run "conta store trust" on the branch that names it.`,
  );
}

/** The top of the working tree of this repository that `url` lies in, if any. */
export function worktreeAround({ root, places }: Project, url: URL): string | undefined {
  const top = url.protocol === "file:" ? findGitTop(root) : undefined;
  return top && [top, places.mainTop].find((each) => isInside(fileURLToPath(url), each));
}

/** Keeps `git add -A` from staging a store or mirror in the working tree, unless git has it already. */
export function hideFromGit(project: Project, url: URL, reporter: Reporter): void {
  const top = worktreeAround(project, url);
  if (!top) return;
  const folders = [OWN, OBJECTS].map((name) => join(fileURLToPath(url), name));
  const [name, ...others] = folders.map((each) => relativeName(top, withoutLinks(each) ?? each));
  const path = join(folders[0], GITIGNORE);
  const patterns = [name, ...others].map((each) => `:(literal)${each}`);
  if (lstatIfAny(path) || gitIfAny(top, "ls-files", "--", ...patterns)) return;
  writing(destinationOf(path), () => {
    mkdirSync(dirname(path), { recursive: true });
    ignoring(["EEXIST"], () => writeFileSync(path, "*\n", { flag: "wx" }));
  });
  reporter.note(`${quote(name)} lies in this repository, so git now ignores it`);
}
