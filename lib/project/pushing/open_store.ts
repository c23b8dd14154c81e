// A project's store, with what this clone remembers of it. Only `store add` and `--to` make a new one.
import { FolderBackend } from "../../backends/folder.ts";
import { openBackend, openBackendToRead } from "../../backends/open.ts";
import { ContaError, DiskError, ignore } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { printable, shellWord } from "../../base/text.ts";
import type { Services } from "../../cache/services.ts";
import { isSamePlace, showUrl } from "../../net/location.ts";
import { SourceError } from "../../net/transport.ts";
import { OBJECTS } from "../../store/layout.ts";
import { readMarker, refuseLinksIn, writeMarker } from "../../store/marker.ts";
import { Store } from "../../store/store.ts";
import { outboxOf } from "../clone/outbox.ts";
import { changePushed, readPushed, type StoreRecord } from "../clone/pushed.ts";
import type { Connection } from "../connect.ts";
import type { Workspace } from "../files/survey.ts";
import { describeStore } from "../pins/settings.ts";
import type { Project } from "../project.ts";
import { hideFromGit, homeStore } from "./home_store.ts";

export interface KnownStore {
  store: Store;
  known: StoreRecord;
}

export async function openStore(
  project: Project,
  url: URL,
  services: Services,
  open = openBackend,
): Promise<KnownStore> {
  refuseLinksIn(url);
  const known = project.storeIn(readPushed(project.places), url);
  return {
    store: await Store.open(await open(url, services), services, known.sightings),
    known,
  };
}

export interface Signs {
  hasMarker: boolean;
  /** This clone has seen a marker there before. */
  hadMarker: boolean;
  /** By `store add` or `--to`. */
  isAskedFor: boolean;
  /** Undefined where the host cannot list, so that an earlier release's store cannot be told from none. */
  hasContent: boolean | undefined;
}

export function countsAsStore({ hasMarker, hadMarker, isAskedFor, hasContent }: Signs): boolean {
  return hasMarker || isAskedFor || (!hadMarker && hasContent !== false);
}

export async function requireStore(
  project: Project,
  { store, known }: KnownStore,
  isMirror = false,
): Promise<void> {
  const { hasMarker, backend: { url } } = store;
  const isAskedFor = isMirror || known.mayCreate;
  const hasContent = hasMarker || isAskedFor || await store.hasContent();
  if (countsAsStore({ hasMarker, hadMarker: known.id !== undefined, isAskedFor, hasContent })) {
    return;
  }
  const named = project.settings.stores.find((each) => isSamePlace(each.url, url));
  const command = named
    ? `conta store add ${describeStore({ ...named, location: shellWord(named.location) })}`
    : "conta push --to LOCATION";
  const check = url.protocol === "file:"
    ? "If it is on a disk or share, mount that"
    : "Check the address";
  throw new ContaError(
    `there is no store at ${showUrl(url)}. ${check}. To start a new store there, run: ${
      printable(command)
    }`,
  );
}

/** Before the first write. A host that cannot list may take objects and nothing else. */
export async function markStore(project: Project, store: Store, reporter: Reporter): Promise<void> {
  hideFromGit(project, store.backend.url, reporter);
  await store.mark().catch(store.canList ? undefined : ignore(SourceError));
}

/** Notes what a look at the store, or a push, has shown. */
export async function remember(
  project: Project,
  store: Store,
  { held, lacking }: { held: ReadonlySet<string>; lacking: ReadonlySet<string> },
  reporter: Reporter,
): Promise<void> {
  await changePushed(project.places, reporter, (record) => {
    const known = project.storeIn(record, store.backend.url);
    const isAnother = known.id !== undefined && store.id !== undefined && known.id !== store.id;
    known.hashes = (isAnother ? new Set<string>() : known.hashes).difference(lacking).union(held);
    known.sightings = new Map([...known.sightings, ...store.checks.sightings]);
    known.id = store.id ?? known.id;
    known.mayCreate &&= store.id === undefined;
    // A clone that cannot be written can still ask, and push what it has.
  }).catch(ignore(DiskError));
}

/** For `status --remote`: the pins of which the first store has no good copy. */
export async function lackedByHome(
  { project, list, copy, services }: Workspace,
  connection: Connection,
): Promise<Set<string>> {
  const opened = await openStore(project, await homeStore(connection), services, openBackendToRead);
  const hashes = new Set(list.pins.values().map(({ reference }) => reference.hex));
  const here = new Set(copy.held.values().map(({ hash }) => hash));
  const { store } = opened;
  const absent = await store.lacking(hashes, (hash) => here.has(hash) ? "rely" : "glance");
  if (absent.size > 0) await requireStore(project, opened);
  const lacking = absent.union(await store.unlisted(hashes));
  // A push must still read those before the outbox gives them up.
  const waiting = await outboxOf(project.places, services).hashes();
  await remember(
    project,
    store,
    { held: hashes.difference(lacking).difference(waiting), lacking },
    services.reporter,
  );
  return lacking;
}

/** For `store add`. It opens no connection, so a store on a host is made by the first push. */
export async function establishStore(
  project: Project,
  url: URL,
  reporter: Reporter,
): Promise<void> {
  const isFolder = url.protocol === "file:";
  async function markFolder(): Promise<string | undefined> {
    refuseLinksIn(url);
    const backend = new FolderBackend(url, reporter);
    const marker = await readMarker(backend);
    // A repository of objects may be someone else's, and only to be read.
    if (marker || (await backend.list(OBJECTS, true)).size > 0) return marker?.id;
    hideFromGit(project, url, reporter);
    return await writeMarker(backend, false);
  }
  const id = !isFolder ? undefined : await markFolder().catch((error: unknown) => {
    if (!(error instanceof ContaError)) throw error;
    reporter.warn(`${error.message}. Run the command again before you push there`);
    return undefined;
  });
  await changePushed(project.places, reporter, (record) => {
    const known = project.storeIn(record, url);
    known.mayCreate = !isFolder;
    if (!isFolder || known.id === id) return;
    if (known.id !== undefined) known.hashes.clear();
    known.id = id;
  });
}
