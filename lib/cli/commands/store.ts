import { isAbsolute } from "node:path";
import { ContaError, UsageError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import { isInside, relativeName } from "../../disk/paths.ts";
import { otherMeaningOf, refuseMistakenFolder } from "../../net/destination.ts";
import { isUrl, parseLocation } from "../../net/location.ts";
import { mainRoot } from "../../project/clone/main_worktree.ts";
import type { Project } from "../../project/project.ts";
import { NO_STORE, worktreeAround } from "../../project/pushing/home_store.ts";
import { SETTINGS_FILE } from "../../project/find.ts";
import { describeStore, parsePublicLocation, storeField } from "../../project/pins/settings.ts";
import { addStore, removeStore, trustStores } from "../../project/store.ts";
import type { Invocation } from "../command.ts";
import { projectOrNew, requireProject } from "../project_access.ts";
import { printLines } from "../stdout.ts";

export async function add(call: Invocation): Promise<void> {
  const { operands: [typed], value, reporter } = call;
  const project = await projectOrNew(call);
  refuseMistakenFolder(typed);
  const url = parsePublicLocation(typed, ".");
  const options = {
    endpoint: value("endpoint"),
    region: value("region"),
    profile: value("profile"),
  };
  for (const [key, text] of Object.entries(options)) {
    if (text !== undefined && url.protocol !== "s3:") {
      throw new UsageError(`--${key} is for an s3:// location`);
    }
    storeField(key, text);
  }
  const location = isUrl(typed) || isAbsolute(typed) ? typed : fromRoot(project, typed);
  const isFirst = await addStore(project, { url, location, ...options }, reporter);
  const role = isFirst ? '"conta push" writes to it' : "it is read after those before it";
  reporter.note(`${quote(project.path(SETTINGS_FILE))} has the store ${quote(location)}: ${role}`);
  if (!worktreeAround(project, url)) return;
  reporter.warn(
    `that folder lies in this repository: no other clone can read it, and "git clean -x" deletes it`,
  );
}

/** conta.toml is read from the project's root, wherever the command runs. */
function fromRoot({ root, places }: Project, path: string): string {
  const name = relativeName(isInside(path, places.top) ? root : mainRoot(places), path) || ".";
  return otherMeaningOf(name) ? `./${name}` : name;
}

export async function list(call: Invocation): Promise<void> {
  const stores = (await requireProject(call)).storesWithTrust();
  printLines(stores.map(describeStore));
  for (const store of stores) {
    if (store.trust === "full" || (store.trust === "first use" && !store.endpoint)) continue;
    const what = store.trust === "none" ? "does not write" : "sends no session token or profile";
    call.reporter.note(`this clone ${what} to ${describeStore(store)} until "conta store trust"`);
  }
}

export async function trust(call: Invocation): Promise<void> {
  const project = await requireProject(call);
  const stores = project.storesWithTrust();
  if (stores.length === 0) {
    throw new ContaError(NO_STORE);
  }
  await trustStores(project, stores, call.reporter);
  printLines(
    stores.map((store) => describeStore(store) + (store.trust === "none" ? "  (new)" : "")),
  );
  call.reporter.note(
    `this clone now trusts ${counted(stores.length, "store")}. "conta store remove" takes one back`,
  );
}

export async function remove(call: Invocation): Promise<void> {
  const [location] = call.operands;
  const url = parseLocation(location, "<location>");
  await removeStore(await requireProject(call), { url, location }, call.reporter);
  call.reporter.note(
    `removed ${quote(location)} from ${SETTINGS_FILE}; its files stay where they are`,
  );
}
