// Puts the settings and the project together. A hit by hash reads neither of the project's files.
import { lazy } from "../base/concurrency.ts";
import type { Reporter } from "../base/reporter.ts";
import { createServices, type Services } from "../cache/services.ts";
import { Client, type ClientSettings } from "../client/client.ts";
import { BUILT_IN_ENTRY_POINTS } from "../client/entry_points.ts";
import type { Origins } from "../client/origins.ts";
import type { NetworkSettings } from "../net/network.ts";
import type { StoreSettings } from "../net/s3/access.ts";
import { findRoot } from "./find.ts";
import type { Project } from "./project.ts";

export interface ConnectSettings extends ClientSettings, NetworkSettings {
  cache: string;
  entryPoints: readonly string[];
  objectRepositories: readonly string[];
}

export interface Connection {
  settings: ConnectSettings;
  services: Services;
  client: Client;
}

export async function findProject(reporter: Reporter): Promise<Project | undefined> {
  const root = findRoot();
  if (root === undefined) return undefined;
  const project = (await import("./project.ts")).Project.open(root);
  await project.noteUse(reporter);
  return project;
}

export function connect(
  settings: ConnectSettings,
  reporter: Reporter,
  project: () => Promise<Project | undefined> = lazy(() => findProject(reporter)),
  root: () => string | undefined = findRoot,
): Connection {
  async function buckets(): Promise<StoreSettings[]> {
    const found = await project();
    const hasAny = found?.settings.stores.some(({ url }) => url.protocol === "s3:");
    return found && hasAny ? found.storesWithTrust() : [];
  }
  const services = createServices(settings, reporter, buckets);
  const origins = lazy(async () => originsOf(settings, await project()));
  async function outboxes(): Promise<string[]> {
    const found = root();
    return found === undefined ? [] : (await import("./clone/places.ts")).outboxesOf(found);
  }
  return { settings, services, client: new Client(settings, services, origins, outboxes) };
}

/** `CONTA_OBJECTS` and `CONTA_INDEX` replace what the project says. */
async function originsOf(
  settings: ConnectSettings,
  project: Project | undefined,
): Promise<Origins> {
  const { parseLocation } = await import("../net/location.ts");
  const named = settings.objectRepositories.map((text) => parseLocation(text, "CONTA_OBJECTS"));
  if (!project) return { repositories: named, entryPoints: settings.entryPoints };
  const namesIndex = settings.entryPoints !== BUILT_IN_ENTRY_POINTS;
  return {
    repositories: named.length > 0 ? named : project.settings.stores.map(({ url }) => url),
    entryPoints: namesIndex ? settings.entryPoints : project.settings.entryPoints,
    sourceOf: (sha256) => project.sourceOf(sha256),
    fetched: { fromUrl: new Set(), fromStore: new Map() },
  };
}
