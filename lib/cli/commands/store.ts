import { isAbsolute } from "node:path";
import { ContaError, UsageError } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { printable, quote } from "../../base/text.ts";
import { relativeName } from "../../disk/paths.ts";
import { replaceFiles } from "../../disk/replace.ts";
import { isUrl, parseLocation, urlBelow } from "../../net/location.ts";
import { SETTINGS_FILE } from "../../project/find.ts";
import { ownFileChange } from "../../project/own_files.ts";
import type { Project } from "../../project/project.ts";
import { parsePublicLocation, storeField } from "../../project/settings.ts";
import { withoutStore, withStore } from "../../project/settings_edit.ts";
import { WorkingCopy } from "../../project/working_copy.ts";
import type { Invocation } from "../command.ts";
import { projectOrNew, requireProject } from "../project_access.ts";
import { printLines } from "../stdout.ts";

export async function add(call: Invocation): Promise<void> {
  const { operands: [typed], value, reporter } = call;
  const project = await projectOrNew(call);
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
  // The file is read from the project's root, wherever the command runs.
  const location = isUrl(typed) || isAbsolute(typed)
    ? typed
    : relativeName(project.root, typed) || ".";

  await editSettings(project, reporter, (text) => {
    const existing = project.settings.stores.find((store) => isSameStore(store.url, url));
    if (!existing) return withStore(text, { url: location, ...options });
    const { endpoint, region, profile } = existing;
    if (JSON.stringify({ endpoint, region, profile }) === JSON.stringify(options)) return text;
    throw new ContaError(
      `${quote(typed)} is a store already, with other options: edit ${SETTINGS_FILE}`,
    );
  });
  const isFirst = isSameStore(project.settings.stores[0].url, url);
  const role = isFirst ? '"conta push" writes to it' : "it is read after those before it";
  reporter.note(`${quote(project.path(SETTINGS_FILE))} has the store ${quote(location)}: ${role}`);
}

export async function list(call: Invocation): Promise<void> {
  const { stores } = (await requireProject(call)).settings;
  printLines(stores.map(({ location, endpoint, region, profile }) => {
    const options = Object.entries({ endpoint, region, profile }).filter(([, text]) => text);
    return printable([location, ...options.map(([key, text]) => `--${key} ${text}`)].join(" "));
  }));
}

export async function remove(call: Invocation): Promise<void> {
  const [typed] = call.operands;
  const project = await requireProject(call);
  const url = parseLocation(typed, "<location>");
  await editSettings(project, call.reporter, (text) => {
    const nth = project.settings.stores.findIndex((store) =>
      store.location === typed || isSameStore(store.url, url)
    );
    if (nth < 0) {
      throw new ContaError(`${quote(typed)} is not a store here: see "conta store list"`);
    }
    return withoutStore(text, nth);
  });
  call.reporter.note(
    `removed ${quote(typed)} from ${SETTINGS_FILE}; its files stay where they are`,
  );
}

function isSameStore(a: URL, b: URL): boolean {
  return urlBelow(a, "").href === urlBelow(b, "").href;
}

async function editSettings(
  project: Project,
  reporter: Reporter,
  change: (text: string) => string,
): Promise<void> {
  using _lock = await WorkingCopy.lock(project.root, reporter);
  project.reload();
  project.editSettings(change(project.settingsText));
  await replaceFiles([ownFileChange(project.root, SETTINGS_FILE, project.settingsText)]);
}
