// The on-disk form of the shared cache. conta adds no file and no key of its own to it.
import { mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ContaError, DiskError, ignoring } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { isHex, quote } from "../../base/text.ts";
import type { Cache } from "../../cache/cache.ts";
import { removeFile } from "../../disk/cleanup.ts";
import type { Lock } from "../../disk/lock.ts";
import { namesIn, OpenFile, statIfAny } from "../../disk/open_file.ts";
import { type Destination, writing } from "../../disk/write.ts";
import { type Manifest, parseManifest } from "./manifest.ts";

const SCRATCH = "/scratch.local";

/** The other tracks show no sign of progress, so a holder is simply given this long. */
const LOCK_PATIENCE_MS = 10 * 60 * 1000;

export interface RootSettings {
  urlCacheRoot: string | undefined;
  userName: string;
}

export function rootFor(
  { urlCacheRoot, userName }: RootSettings,
  cache: Cache,
  scratch = SCRATCH,
): string {
  if (urlCacheRoot) return resolve(urlCacheRoot);
  return statIfAny(scratch) ? join(scratch, userName, "earthsci-cache") : cache.path("urls");
}

export function useKey(key: string): string {
  return `url-${key}`;
}

export class UrlStore {
  readonly staging: Destination;

  constructor(readonly root: string) {
    this.staging = {
      folder: join(root, "v1/tmp"),
      label: `to the URL cache ${quote(root)}`,
      advice: "Free some space, mend its permissions, or set EARTHSCIDATADIR",
    };
  }

  manifestPath(key: string): string {
    return join(this.root, "v1/meta", `${key}.json`);
  }

  lockPath(key: string): string {
    return join(this.root, "v1/locks", `${key}.lock`);
  }

  blobPath(key: string, extension: string): string {
    return join(this.root, "v1/blobs", key.slice(0, 2), extension ? `${key}.${extension}` : key);
  }

  /** Under any extension, since the tracks choose it in different ways. */
  blobPaths(key: string): string[] {
    const folder = dirname(this.blobPath(key, ""));
    return namesIn(folder).filter((name) => name === key || name.startsWith(`${key}.`)).map((
      name,
    ) => join(folder, name));
  }

  /** Every key that has a manifest or a blob, with its blobs. Each folder is listed once. */
  entries(): Map<string, string[]> {
    const keyOf = (name: string): string => name.split(".")[0];
    const entries = new Map(
      namesIn(join(this.root, "v1/meta")).map((name): [string, string[]] => [keyOf(name), []]),
    );
    const blobs = join(this.root, "v1/blobs");
    for (const folder of namesIn(blobs)) {
      for (
        const name of namesIn(join(blobs, folder)).filter((name) => name.slice(0, 2) === folder)
      ) {
        entries.getOrInsert(keyOf(name), []).push(join(blobs, folder, name));
      }
    }
    return new Map(entries.entries().filter(([key]) => isHex(key, 64)));
  }

  /** `version` changes whenever the manifest is written, even with the same content. */
  readManifest(key: string): { manifest: Manifest; version: string } | undefined {
    using file = OpenFile.tryOpen(this.manifestPath(key));
    if (!file) return undefined;
    const manifest = parseManifest(file.read(0, Math.min(file.stats.size, 1 << 20)).toString());
    if (manifest) return { manifest, version: `${file.stats.ino} ${file.stats.mtimeMs}` };
    throw new ContaError(
      `${
        quote(file.path)
      } is not a valid manifest. Remove the entry with "conta fetch --forget URL".`,
    );
  }

  prepare(path: string): string {
    writing(this.staging, () => mkdirSync(dirname(path), { recursive: true }));
    return path;
  }

  async lock(key: string, shown: string, reporter: Reporter): Promise<Lock> {
    const { lockFile, NO_LOCK } = await import("../../disk/lock.ts");
    ignoring(DiskError, () => this.prepare(this.lockPath(key)));
    const lock = await lockFile(this.lockPath(key), {
      patienceMs: LOCK_PATIENCE_MS,
      keepFile: true,
      onWait: () =>
        reporter.note(
          `waiting up to 10 minutes for another process that holds the lock on ${shown}`,
        ),
    });
    return lock ?? NO_LOCK;
  }

  /** Whether there was anything. The blob goes first: Julia serves one that has no manifest. */
  remove(key: string): boolean {
    const paths = [...this.blobPaths(key), this.manifestPath(key)].filter(statIfAny);
    for (const path of paths) writing(this.staging, () => removeFile(path));
    return paths.length > 0;
  }
}
