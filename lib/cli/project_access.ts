// How commands come by their project, and by the references that they are given.
import { ContaError, UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { looksLikeReference, parseReference, type Reference } from "../client/reference.ts";
import { lstatIfAny } from "../disk/open_file.ts";
import { SETTINGS_FILE } from "../project/find.ts";
import type { PinDocument } from "../project/pins/document.ts";
import type { Project } from "../project/project.ts";
import type { Invocation } from "./command.ts";

export async function requireProject(call: Invocation): Promise<Project> {
  const project = await call.project();
  if (project) return project;
  throw new ContaError(
    `there is no ${SETTINGS_FILE} here or above. Start a project with "conta store add" or "conta add".`,
  );
}

/** The project, or else one that starts in the working directory once something is saved. */
export async function projectOrNew(call: Invocation): Promise<Project> {
  return await call.project() ??
    (await import("../project/project.ts")).Project.open(process.cwd());
}

/** Each is a reference or, in a project, a pinned path, or REV:PATH for one as it was. */
export async function referencesOf(
  call: Invocation,
  texts: readonly string[],
): Promise<Reference[]> {
  const project = texts.every(looksLikeReference) ? undefined : await call.project();
  if (!project) return texts.map(parseReference);
  const { pins } = project.readList();
  const earlier = new Map<string, PinDocument>();
  const references: Reference[] = [];
  for (const text of texts) {
    const name = looksLikeReference(text) ? undefined : nameMeantBy(text, project, pins);
    const pin = name === undefined ? undefined : pins.get(name);
    if (pin) references.push({ ...pin.reference, name });
    else if (name === undefined || /^[0-9a-f]{8,}$/i.test(text)) {
      references.push(parseReference(text));
    } else references.push(await earlierReference(text, project, earlier));
  }
  if (earlier.size > 0) {
    project.useSourcesOf(
      [...earlier.values(), { pins }].flatMap((list) => [...list.pins.values()]),
    );
  }
  return references;
}

/** `lists` keeps those that were read, by revision. */
async function earlierReference(
  text: string,
  project: Project,
  lists: Map<string, PinDocument>,
): Promise<Reference> {
  // A time in braces has colons of its own.
  const [, revision, path] = /^((?:\{[^}]*\}|[^:{])+):(.+)$/s.exec(text) ?? [];
  if (!revision) {
    throw new UsageError(
      `${quote(text)} is neither a hash nor a pinned path: "conta ls" lists the pins`,
    );
  }
  const { listAt } = await import("../project/pins/committed.ts");
  const { pins } = lists.getOrInsertComputed(revision, () => listAt(project.places, revision));
  const meant = nameMeantBy(path, project, pins);
  // git's own REV:PATH starts at the top of the repository.
  const { prefix } = project.places;
  const name = !pins.has(meant) && path.startsWith(prefix) ? path.slice(prefix.length) : meant;
  const pin = pins.get(name);
  if (pin) return { ...pin.reference, name };
  throw new UsageError(
    `${quote(path)} is not pinned at ${
      quote(revision)
    }: "conta log" with the path shows its versions`,
  );
}

/** A path from the project's root is taken too, as the list and `ls` show it, unless it means something here. */
export function nameMeantBy(
  text: string,
  project: Project,
  pins: ReadonlyMap<string, unknown>,
): string {
  const here = project.nameIfAny(text) ?? "";
  if (pins.has(here) || !pins.has(text)) return here;
  const isInPlay = (pin: string): boolean =>
    pin.startsWith(`${here}/`) || here.startsWith(`${pin}/`);
  if (!lstatIfAny(text) && !pins.keys().some(isInPlay)) return text;
  throw new UsageError(
    `${quote(text)} here is ${
      quote(here)
    }, which is not a pin. For the one from the project's root, ` +
      `run the command there, or write the way to it with "../"`,
  );
}
