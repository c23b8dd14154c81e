// `conta push`: uploads the pinned content that a store lacks.
import { ContaError, DiskError, ignore } from "../base/errors.ts";
import { counted, firstFew, formatSize, printable } from "../base/text.ts";
import type { Services } from "../cache/services.ts";
import { isSamePlace, showUrl } from "../net/location.ts";
import { SourceError } from "../net/transport.ts";
import type { Scrutiny } from "../store/checks.ts";
import { send } from "../store/send.ts";
import type { Store } from "../store/store.ts";
import { readCopy } from "./clone/open.ts";
import { outboxOf } from "./clone/outbox.ts";
import type { Connection } from "./connect.ts";
import type { Project } from "./project.ts";
import { expireOutbox } from "./pushing/expiry.ts";
import { acceptedHomeStore } from "./pushing/home_store.ts";
import {
  type KnownStore,
  markStore,
  openStore,
  remember,
  requireStore,
} from "./pushing/open_store.ts";
import { notAddedHere, type PinsByHash } from "./pushing/plan.ts";
import { repositoryId } from "./pushing/repository_id.ts";
import { findSources, type Wanted } from "./pushing/sources.ts";
import { NotAddedHereError, settleUnsent } from "./pushing/unsent.ts";

export interface Pushed {
  store: URL;
  files: number;
  bytes: number;
  /** How many earlier versions the store still lacks. */
  leftOut: number;
  /** The names of those that went only because the user asked for what was not added here. */
  foreign: string[];
}

export function describePush(
  { store, files, bytes, foreign, leftOut }: Pushed,
  scope = "every pinned file",
): string {
  if (files === 0) {
    return `${showUrl(store)} has ${scope}${
      leftOut > 0 ? `, but for ${counted(leftOut, "earlier version")}` : ""
    }`;
  }
  const others = foreign.length > 0
    ? `. Not added in this clone:${firstFew(foreign.toSorted().map(printable))}`
    : "";
  return `pushed ${counted(files, "file")} (${formatSize(bytes)}) to ${showUrl(store)}${others}`;
}

export interface PushOptions {
  /** The hashes that the list being pushed has. Any other is an earlier version. */
  present: ReadonlySet<string>;
  /** In place of the first store. */
  mirror?: URL;
  /** Whether the user has asked for this hash, even if it was not added in this clone. */
  isAskedFor?(hash: string): boolean;
  /** Read the store's copies through, as when the user has named their paths. */
  readsAll?: boolean;
  /** Pins that were pushed before. They are looked at too, where that takes few requests. */
  rechecks?: PinsByHash;
  /** Go on without the earlier versions that cannot be had. */
  skipsLost?: boolean;
  /** The URL that git is pushing to, if it is. */
  remote?: string;
}

/** Content that is not on this machine is fetched first. */
export async function push(
  project: Project,
  connection: Connection,
  due: PinsByHash,
  options: PushOptions,
): Promise<Pushed> {
  const { services, services: { reporter } } = connection;
  const { mirror, rechecks = [], isAskedFor = () => false } = options;
  const url = mirror ?? await acceptedHomeStore(project, connection);
  try {
    const opened = await openStore(project, url, services);
    const { store } = opened;
    const pins = new Map([...store.canList ? rechecks : [], ...due]);
    project.useSourcesOf(pins.values());
    const scrutinyOf = await scrutinyFor(project, services, opened, options);
    const lacking = await store.lacking(new Set(pins.keys()), scrutinyOf);
    if (lacking.size > 0 || mirror) {
      await requireStore(project, opened, mirror !== undefined);
      await markStore(project, store, reporter);
    }

    // The cache is shared by all projects, and a commit can pin any hash that is in it.
    const foreign = await notAddedHere(project, services, lacking);
    const isBarred = (hash: string): boolean => foreign.has(hash) && !isAskedFor(hash);
    const errors = await sendLacking(
      project,
      connection,
      store,
      { pins, lacking, isBarred },
      options,
    );
    await expireOutbox(project, services);
    await settleUnsent(project, pins, errors, options, reporter);

    const sent = lacking.difference(errors);
    const nameOf = (hash: string): string =>
      `${pins.get(hash)?.reference.name}${
        options.present.has(hash) ? "" : ` (${hash.slice(0, 8)})`
      }`;
    const others = [...sent.intersection(foreign)].filter(isAskedFor).map(nameOf);
    return {
      store: url,
      files: sent.size,
      bytes: store.sentBytes,
      leftOut: errors.size,
      foreign: others,
    };
  } catch (cause) {
    if (!(cause instanceof SourceError)) throw cause;
    const next = 'Run "conta push" again to send the rest.';
    throw new ContaError(`cannot push: ${cause.message}\n${next}`, { cause });
  }
}

async function scrutinyFor(
  project: Project,
  services: Services,
  { store, known }: KnownStore,
  { readsAll, isAskedFor }: PushOptions,
): Promise<(hash: string) => Scrutiny> {
  const { held } = await readCopy(project, services);
  const waiting = await outboxOf(project.places, services).hashes();
  const here = waiting.union(new Set(held.values().map(({ hash }) => hash)));
  return (hash) => {
    // The outbox is about to give up its copy for one that this clone has never seen.
    const isSeen = known.id === store.id && known.hashes.has(hash);
    if (readsAll || (waiting.has(hash) && !isSeen)) return "read";
    return here.has(hash) || isAskedFor?.(hash) ? "rely" : "glance";
  };
}

interface Work {
  pins: PinsByHash;
  lacking: ReadonlySet<string>;
  /** Whether this may be sent only from its URL, if it has one. */
  isBarred(hash: string): boolean;
}

/** Resolves to the reason for each that could not be sent. What has arrived is recorded in any case. */
async function sendLacking(
  project: Project,
  connection: Connection,
  store: Store,
  { pins, lacking, isBarred }: Work,
  { mirror, remote }: PushOptions,
): Promise<Map<string, ContaError>> {
  const { services, services: { reporter } } = connection;
  const errors = new Map<string, ContaError>();
  const wanted = new Map<string, Wanted>();
  for (const [hash, { reference, url }] of pins) {
    if (!lacking.has(hash)) continue;
    if (!isBarred(hash)) wanted.set(hash, { reference });
    else if (url) wanted.set(hash, { reference, onlyFrom: url });
    else errors.set(hash, new NotAddedHereError());
  }

  // A mirror may be a stick in a drawer, and CONTA_OBJECTS a trial, so the outbox keeps its copies.
  const [first] = project.settings.stores;
  const isHome = first ? isSamePlace(first.url, store.backend.url) : !mirror;
  if (!isHome && !mirror && wanted.size > 0) {
    reporter.warn(
      "CONTA_OBJECTS replaces the project's store, so other clones will not find these files",
    );
  }
  const outbox = outboxOf(project.places, services);
  const stored = new Set<string>();
  try {
    await send(store, {
      hashes: new Set(wanted.keys()),
      outbox,
      isForwarded: (hash) => !isBarred(hash),
      fillsCache: isHome,
      sourcesFor: (hashes) =>
        findSources(project, connection, hashes.flatMap((hash) => wanted.get(hash) ?? []), errors),
      onListed: () =>
        pins.keys().filter((hash) => !lacking.has(hash)).forEach((hash) => stored.add(hash)),
      onStored: (hashes) => hashes.forEach((hash) => stored.add(hash)),
    }, services);
    // Someone whose keys may only read can still ask whether all is there.
    const onRefusal = store.sentBytes > 0 && store.canList ? undefined : ignore(ContaError);
    if (store.id) await store.note(await repositoryId(project, remote)).catch(onRefusal);
    return errors;
  } finally {
    await remember(project, store, { held: stored, lacking }, reporter);
    const isInStore = (path: string): boolean => store.checks.sightings.has(path);
    if (isHome) await outbox.release(stored, isInStore).catch(ignore(DiskError));
  }
}
