// Content by hash from stores and object repositories, which may hold it in bundles or as one object.
import { isNotFound } from "../backends/remote.ts";
import { DataError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import type { Services } from "../cache/services.ts";
import type { CachedObject } from "../formats/objects/cached.ts";
import { fetchObject } from "../formats/objects/fetch_object.ts";
import { objectName } from "../formats/objects/hash.ts";
import { urlBelow } from "../net/location.ts";
import { SourcesFailedError } from "../net/sources.ts";
import { DamagedCopyError, SourceError } from "../net/transport.ts";
import type { BundledFile } from "../store/bundled_file.ts";
import type { Finder, Remote, Use } from "../store/finder.ts";
import { isBareFolder } from "../store/marker.ts";
import { unpackToCache } from "../store/unpack.ts";
import { noteFetched, type Origins } from "./origins.ts";
import type { Reference } from "./reference.ts";

/** Runs `use` on the first copy that it accepts in the bundles of `repositories`. */
export async function useStored<T>(
  finder: Finder,
  origins: Origins,
  hash: string,
  use: Use<T>,
  { repositories = origins.repositories, keeps = true } = {},
): Promise<{ result: T; from: URL } | undefined> {
  for (const from of repositories) {
    const result = await finder.useStored(from, hash, use, keeps);
    if (result === undefined) continue;
    // False says that it was left unread.
    if (result !== false) noteFetched(origins, from, hash);
    return { result, from };
  }
}

/** The object, or why each repository did not give it. */
export async function fromRepositories(
  services: Services,
  finder: Finder,
  origins: Origins,
  { hex: hash, name }: Reference,
): Promise<CachedObject | SourceError[]> {
  const unpack = (file: BundledFile): Promise<CachedObject> => unpackToCache(services.cache, file);
  const remotes = await Promise.all(origins.repositories.map((url) => finder.remote(url)));
  let attempts: readonly SourceError[] = [];
  const attemptsAt = ({ url }: Remote): SourceError[] =>
    attempts.filter((each) => each.url.href === urlBelow(url, objectName(hash)).href);
  // A host that cannot be reached is not waited for a second time.
  const answering = (): URL[] =>
    remotes.filter((remote) => {
      const last = remote.failures.get(hash) ?? attemptsAt(remote).at(-1);
      return !last || last.kind === "permanent";
    }).map(({ url }) => url);

  async function fromBundles(): Promise<CachedObject | undefined> {
    const found = await useStored(finder, origins, hash, unpack, {
      repositories: answering(),
      keeps: false,
    });
    if (!found) return undefined;
    const label = printable(name ?? `object:${hash}`);
    services.reporter[name ? "detail" : "note"](
      `fetched ${label} from ${found.from.host || "a local repository"}`,
    );
    return found.result;
  }
  async function fromObjects(): Promise<CachedObject | undefined> {
    if (answering().length === 0) return undefined;
    try {
      return await fetchObject(
        services,
        answering(),
        hash,
        name,
        (url) => noteFetched(origins, url, hash),
      );
    } catch (error) {
      if (!(error instanceof SourcesFailedError)) throw error;
      attempts = error.attempts;
    }
  }
  // The order only saves requests: a project's store has bundles, and other repositories mostly none.
  const isProject = origins.sourceOf !== undefined;
  const found = isProject || finder.isExpected(hash)
    ? await fromBundles() ?? await fromObjects()
    : await fromObjects() ?? await fromBundles();
  return found ??
    remotes.flatMap((remote) => reasonsOf(remote, attemptsAt(remote), hash, isProject));
}

/** `attempts` are those for the single object. */
function reasonsOf(
  { url, reader, failures }: Remote,
  attempts: SourceError[],
  hash: string,
  isProject: boolean,
): SourceError[] {
  const inBundles = failures.get(hash);
  if (inBundles) return [inBundles];
  const last = attempts.at(-1);
  if (!last) return attempts;
  const because = (reason: string): SourceError[] => [new SourceError(url, "permanent", reason)];
  if (isProject && isBareFolder(url)) {
    return because("there is no store here; is its disk mounted?");
  }
  if (last.reason.includes("NoSuchBucket")) return because("there is no such bucket");
  if (!reader.isKnown) {
    // The refusal may hide bundles.
    const isHidden = isProject && isNotFound(last) && reader.refusal !== undefined;
    return isHidden && reader.refusal ? [reader.refusal] : attempts;
  }
  if (isProject && last.cause instanceof DataError) {
    return [new DamagedCopyError(last.url, "permanent", `it is damaged: ${last.reason}`)];
  }
  if (!isNotFound(last) && last.status !== 403) return attempts;
  if (reader.hasDamage) {
    return [
      new DamagedCopyError(url, "permanent", "a catalogue that may name it is damaged or missing"),
    ];
  }
  // Keys that may read the catalogues, but not list, are denied what is missing.
  return isProject || last.status === 403
    ? [new SourceError(url, "permanent", "not found", { status: 404 })]
    : attempts;
}
