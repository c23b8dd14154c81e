// How commands come by their project, and by the references that they are given.
import { ContaError, UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { looksLikeReference, parseReference, type Reference } from "../client/reference.ts";
import { lstatIfAny } from "../disk/open_file.ts";
import { SETTINGS_FILE } from "../project/find.ts";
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

/** Each is a reference or, in a project, a pinned path. */
export async function referencesOf(
  call: Invocation,
  texts: readonly string[],
): Promise<Reference[]> {
  const project = texts.every(looksLikeReference) ? undefined : await call.project();
  if (!project) return texts.map(parseReference);
  const { pins } = project.readList();
  return texts.map((text) => {
    if (looksLikeReference(text)) return parseReference(text);
    const name = nameMeantBy(text, project, pins);
    const pin = pins.get(name);
    if (pin) return { ...pin.reference, name };
    if (/^[0-9a-f]{8,}$/i.test(text)) return parseReference(text);
    throw new UsageError(
      `${quote(text)} is neither a hash nor a pinned path: "conta ls" lists the pins`,
    );
  });
}

/** A path from the project's root is taken too, as the list and `ls` show it, unless it means something here. */
function nameMeantBy(text: string, project: Project, pins: ReadonlyMap<string, unknown>): string {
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
