// `conta push`: uploads the pinned content that a store lacks.
import { join } from "node:path";
import { ContaError, DataError, ignore } from "../base/errors.ts";
import { counted, firstFew, formatSize, printable, quote } from "../base/text.ts";
import type { Cache } from "../cache/cache.ts";
import type { Services } from "../cache/services.ts";
import type { Reference } from "../client/reference.ts";
import { filesAtOnce } from "../disk/limits.ts";
import { isExecutable, namesIn, OpenFile, statIfAny } from "../disk/open_file.ts";
import { encodeObject, type Payload } from "../formats/objects/encode.ts";
import { objectName } from "../formats/objects/hash.ts";
import { entriesIn } from "../formats/objects/local_tree.ts";
import { writeTar } from "../formats/objects/tar.ts";
import { showUrl } from "../net/location.ts";
import { SourceError } from "../net/transport.ts";
import { isWindows } from "../platform/mod.ts";
import { openBackend } from "../backends/open.ts";
import { missingFrom, type Parcel, sendAll } from "../backends/send.ts";
import type { Backend, Upload } from "../backends/backend.ts";
import { surveyFolder } from "../worktree/survey.ts";
import { lockCopy } from "./clone/open.ts";
import { STATE_FILE } from "./clone/working_copy.ts";
import type { Connection } from "./connect.ts";
import { acceptedHomeStore, hideFromGit } from "./pushing/home_store.ts";
import { PinFailures } from "./failures.ts";
import { projectNameProblem } from "./pins/names.ts";
import type { Project } from "./project.ts";
import { notAddedHere, type PinsByHash } from "./pushing/plan.ts";

export interface Pushed {
  store: URL;
  files: number;
  bytes: number;
  /** The names of those that went only because the user asked for what was not added here. */
  foreign: string[];
}

export function describePush(
  { store, files, bytes, foreign }: Pushed,
  scope = "every pinned file",
): string {
  if (files === 0) return `${showUrl(store)} has ${scope}`;
  const others = foreign.length > 0
    ? `. Not added in this clone:${firstFew(foreign.toSorted().map(printable))}`
    : "";
  return `pushed ${counted(files, "file")} (${formatSize(bytes)}) to ${showUrl(store)}${others}`;
}

export async function lackedBy(
  store: Backend,
  hashes: readonly string[],
  jobs: number,
): Promise<Set<string>> {
  const missing = await missingFrom(
    store,
    hashes.map((hash) => ({ hash, name: objectName(hash) })),
    jobs,
  );
  return new Set(missing.map(({ hash }) => hash));
}

export interface PushOptions {
  /** In place of the first store. */
  mirror?: URL;
  /** Whether the user has asked for this hash, even if it was not added in this clone. */
  isAskedFor?(hash: string): boolean;
}

/** Content that is not on this machine is fetched first. */
export async function push(
  project: Project,
  connection: Connection,
  pins: PinsByHash,
  { mirror, isAskedFor = () => false }: PushOptions = {},
): Promise<Pushed> {
  const { settings: { jobs }, services, client } = connection;
  project.useSourcesOf(pins.values());
  const url = mirror ?? await acceptedHomeStore(project, connection);
  hideFromGit(project, url, services.reporter);
  const store = await openBackend(url, services);
  const isHome = url.href === (await client.origins()).repositories.at(0)?.href;
  const stored = new Set<string>();
  const failures = new PinFailures();
  const pushed: Pushed = { store: url, files: 0, bytes: 0, foreign: [] };
  try {
    const missing = await lackedBy(store, [...pins.keys()], jobs);
    for (const hash of pins.keys()) if (!missing.has(hash)) stored.add(hash);
    // The cache is shared by all projects, and a commit can pin any hash that is in it.
    const foreign = await notAddedHere(project, services, missing);
    const parcels = [...pins.values()].flatMap(({ reference, url }) => {
      if (!missing.has(reference.hex)) return [];
      if (isAskedFor(reference.hex) || !foreign.has(reference.hex)) {
        return [parcelFor(reference, project, connection)];
      }
      if (url) return [parcelFor(reference, project, connection, url)];
      failures.add(reference.name ?? reference.hex, new ContaError(NOT_ADDED_HERE));
      return [];
    });
    await sendAll(store, parcels, filesAtOnce(2 * jobs), services.reporter, {
      onSent({ reference }, size) {
        stored.add(reference.hex);
        pushed.files++;
        pushed.bytes += size;
        if (isAskedFor(reference.hex) && foreign.has(reference.hex)) {
          pushed.foreign.push(reference.name ?? reference.hex);
        }
      },
      onFault: ({ reference }, error) => failures.add(reference.name ?? reference.hex, error),
    });
  } catch (cause) {
    if (!(cause instanceof SourceError)) throw cause;
    throw new ContaError(
      `cannot push: ${cause.message}\nRun "conta push" again to send the rest.`,
      { cause },
    );
  } finally {
    // A mirror may be a stick in a drawer, so it does not make the cache's copy expendable.
    if (isHome) await notePushed(project, services, stored);
  }
  failures.throwIfAny();
  return pushed;
}

const NOT_ADDED_HERE =
  "is not in the store, and was not added in this clone, so it was not sent. " +
  'Ask whoever pinned it to push. If it belongs in that store, "conta push" with its path sends its present version, and "conta push --all" any other.';

async function notePushed(
  project: Project,
  services: Services,
  hashes: ReadonlySet<string>,
): Promise<void> {
  const { cache } = services;
  for (const hash of namesIn(cache.path("unpushed"))) if (hashes.has(hash)) cache.markPushed(hash);
  if (!statIfAny(join(project.places.copy, STATE_FILE))) return;
  using locked = await lockCopy(project, services);
  const { copy } = locked;
  for (const hash of hashes) copy.unpushed.delete(hash);
  for (const held of copy.held.values()) held.isPushed ||= hashes.has(held.hash);
  if (copy.format) await copy.save();
}

/** With `onlyFrom`, the content must come from that URL, and not from a cache that other projects fill. */
function parcelFor(
  reference: Reference,
  project: Project,
  { settings, services, client }: Connection,
  onlyFrom?: string,
): Parcel & { reference: Reference } {
  const { cache } = services;
  const { hex: hash, name = "" } = reference;
  const inCache = cache.path("objects", hash);
  const inProject = projectNameProblem(name) ? inCache : project.path(name);

  async function encode(path: string): Promise<Upload & Disposable> {
    const payload = payloadAt(path, reference, cache);
    return await encodeObject(payload, hash, () => cache.prepare("tmp"), { isHurried: true });
  }
  return {
    reference,
    name: objectName(hash),
    size: (statIfAny(inCache) ?? statIfAny(inProject))?.size ?? 0,
    async open() {
      if (onlyFrom) {
        const { downloadPinned } = await import("../client/download_once.ts");
        return await encode((await downloadPinned(settings, services, onlyFrom, hash)).path);
      }
      for (const path of [inCache, inProject]) {
        const upload = await encode(path).catch(ignore(DataError));
        if (upload) return upload;
      }
      const [fetched] = await client.paths([reference]);
      return await encode(fetched);
    },
  };
}

/** A copy in the cache or the project. Whether it is the pinned content shows when it is encoded. */
function payloadAt(path: string, reference: Reference, cache: Cache): Payload {
  const stats = statIfAny(path);
  if (stats?.isDirectory() && reference.kind === "object") {
    const { size } = surveyFolder(path);
    return {
      kind: "directory",
      executable: false,
      size,
      stream: () => writeTar(entriesIn(cache, path)),
    };
  }
  if (!stats?.isFile()) throw new DataError(`${quote(path)} is not a file`);
  async function* chunks(): AsyncGenerator<Uint8Array> {
    using file = OpenFile.open(path);
    yield* file.stream();
  }
  const executable = reference.kind === "object" && (isExecutable(stats) || isWindows);
  return {
    kind: "file",
    executable,
    size: stats.size,
    stream: chunks,
  };
}
