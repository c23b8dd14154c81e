// `conta push`: uploads the pinned content that a store lacks.
import { ContaError, DataError, ignore, ignoring } from "../base/errors.ts";
import { counted, formatSize, quote } from "../base/text.ts";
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
import { openStore } from "../stores/open.ts";
import { missingFrom, type Parcel, sendAll } from "../stores/send.ts";
import type { Store, Upload } from "../stores/store.ts";
import { surveyFolder } from "../worktree/survey.ts";
import type { Connection } from "./connect.ts";
import { PinFailures } from "./failures.ts";
import { LIST_FILE } from "./find.ts";
import { GitError, isInGit, pinnedInCommits } from "./git.ts";
import { projectNameProblem, STATE_FOLDER } from "./names.ts";
import type { PinDocument } from "./pin_document.ts";
import type { Project } from "./project.ts";
import { WorkingCopy } from "./working_copy.ts";

export interface Pushed {
  store: URL;
  files: number;
  bytes: number;
}

export function describePush({ store, files, bytes }: Pushed): string {
  if (files === 0) return `${showUrl(store)} has every pinned file`;
  return `pushed ${counted(files, "file")} (${formatSize(bytes)}) to ${showUrl(store)}`;
}

/** The first store, which is the one that is written to. */
export async function homeStore({ client }: Connection): Promise<URL> {
  const [url] = (await client.origins()).repositories;
  if (url) return url;
  throw new ContaError('the project has no store: name one with "conta store add <location>"');
}

export async function lackedBy(
  store: Store,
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

/** By hash, each with one of its names. */
export function referencesIn({ pins }: PinDocument): Map<string, Reference> {
  return new Map(
    pins.entries().map(([name, { reference }]) => [reference.hex, { ...reference, name }]),
  );
}

/** What this machine has added and not pushed, in this project or another. */
export function unpushedHashes(project: Project, cache: Cache): Set<string> {
  return new WorkingCopy(project.root).unpushed.union(new Set(namesIn(cache.path("unpushed"))));
}

/** The list's pins, and the unpushed versions that earlier commits of this branch pin. */
export function referencesToPush(project: Project, cache: Cache): Map<string, Reference> {
  const references = referencesIn(project.readList());
  const earlier = unpushedHashes(project, cache).difference(references);
  if (earlier.size === 0 || !isInGit(project.root)) return references;
  const committed = ignoring(GitError, () => pinnedInCommits(project.root, LIST_FILE, ["HEAD"]));
  for (const [hash, reference] of committed ?? []) {
    if (earlier.has(hash)) references.set(hash, reference);
  }
  return references;
}

/** Sends to `mirror` if there is one. Content that is not on this machine is fetched first. */
export async function push(
  project: Project,
  connection: Connection,
  references: ReadonlyMap<string, Reference>,
  mirror?: URL,
): Promise<Pushed> {
  const { settings: { jobs }, services, client } = connection;
  const url = mirror ?? await homeStore(connection);
  const store = await openStore(url, services);
  const isHome = url.href === (await client.origins()).repositories.at(0)?.href;
  const stored = new Set<string>();
  const failures = new PinFailures();
  const pushed = { store: url, files: 0, bytes: 0 };
  try {
    const missing = await lackedBy(store, [...references.keys()], jobs);
    for (const hash of references.keys()) if (!missing.has(hash)) stored.add(hash);
    const parcels = [...references.values()].filter(({ hex }) => missing.has(hex))
      .map((reference) => parcelFor(reference, project, connection));
    await sendAll(store, parcels, filesAtOnce(2 * jobs), services.reporter, {
      onSent({ reference }, size) {
        stored.add(reference.hex);
        pushed.files++;
        pushed.bytes += size;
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

async function notePushed(
  project: Project,
  { cache, reporter }: Services,
  hashes: ReadonlySet<string>,
): Promise<void> {
  for (const hash of namesIn(cache.path("unpushed"))) if (hashes.has(hash)) cache.markPushed(hash);
  if (!statIfAny(project.path(STATE_FOLDER))) return;
  using _lock = await WorkingCopy.lock(project.root, reporter);
  const copy = new WorkingCopy(project.root);
  for (const hash of hashes) copy.unpushed.delete(hash);
  for (const held of copy.held.values()) held.isPushed ||= hashes.has(held.hash);
  if (!copy.isNew) await copy.save();
}

function parcelFor(
  reference: Reference,
  project: Project,
  { services: { cache }, client }: Connection,
): Parcel & { reference: Reference } {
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
