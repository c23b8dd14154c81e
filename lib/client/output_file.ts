import { chmodSync, closeSync, lstatSync, openSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { bestEffort, ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { type Content, OpenFile, statIfAny } from "../disk/open_file.ts";
import { isInside } from "../disk/paths.ts";
import { placeOf } from "../disk/replace.ts";
import { StagedFile, sweep } from "../disk/staging.ts";
import { writeAll, writing } from "../disk/write.ts";
import type { Digests } from "../streams/digests.ts";
import type { Client } from "./client.ts";
import { pour } from "./content.ts";

/** What stands where an output file should go. */
export interface Existing {
  digests: Digests;
  executable: boolean;
  /** An edit to it would reach a cached file, so it has to become a copy. */
  linksIntoCache: boolean;
}

/** Writes files for the user: ordinary, writable copies that appear whole or not at all. */
export class OutputFiles {
  readonly #swept = new Set<string>();

  constructor(private readonly client: Client) {}

  /** Undefined unless `path` leads to a regular file. */
  async inspect(path: string): Promise<Existing | undefined> {
    using file = isStream(path) ? undefined : OpenFile.tryOpen(path);
    if (!file) return undefined;
    const digests = await this.client.cache.receipts.digestsOf(file);
    const executable = (file.stats.mode & 0o111) !== 0;
    return { digests, executable, linksIntoCache: this.#linksIntoCache(file, digests) };
  }

  /** Leaves `path` alone if it already holds `content`. */
  async update(content: Content, path: string): Promise<void> {
    const existing = await this.inspect(path);
    if (existing?.digests.sha256 === content.digests.sha256 && !existing.linksIntoCache) return;
    await this.write(content, path);
  }

  /** The file keeps the permissions of the one it replaces, unless `executable` says otherwise. */
  async write(content: Content, path: string, executable?: boolean): Promise<void> {
    const place = placeOf(path);
    if (isStream(path)) {
      const fd = writing(place, () => openSync(path, "a"));
      using _fd = { [Symbol.dispose]: () => closeSync(fd) };
      return await pour(content, (chunk) => writing(place, () => writeAll(fd, chunk)));
    }
    refuseFolder(path);
    await this.sweepBeside(path);
    using staged = await StagedFile.create(place, { mode: executable ? 0o777 : 0o666 });
    const old = bestEffort(() => lstatSync(path));
    if (old?.isFile()) {
      const kept = old.mode & 0o777 | 0o600;
      const bits = executable === undefined ? kept & 0o111 : executable ? (kept & 0o444) >> 2 : 0;
      writing(place, () => chmodSync(staged.path, kept & 0o666 | bits));
    }
    // The kernel copies by name, which proves nothing unless the name led to this file throughout.
    const { file, gzipped } = content;
    if (!gzipped && file.isStillAtPath()) {
      const wasRemoved = (): boolean => statIfAny(file.path)?.ino !== file.stats.ino;
      await staged.copyFrom(file.path).catch((error: unknown) => {
        if (!wasRemoved()) throw error;
      });
      file.assertUnchanged();
      if (wasRemoved()) return await this.write(content, path, executable);
    } else {
      await pour(content, (chunk) => staged.write(chunk));
    }
    await staged.publish(path);
    this.client.cache.receipts.recordPlaced(path, content.digests);
  }

  /** Clears what killed runs left in the folder of `path`, once for each folder. */
  async sweepBeside(path: string): Promise<void> {
    const folder = dirname(resolve(path));
    if (this.#swept.has(folder)) return;
    this.#swept.add(folder);
    await sweep(folder);
  }

  #linksIntoCache({ path, stats }: OpenFile, { sha1 }: Digests): boolean {
    const { cache, config } = this.client;
    return isInside(path, cache.ownFolder) || [cache.root, ...config.searchPaths].some((folder) => {
      const cached = statIfAny(join(folder, sha1));
      return cached?.ino === stats.ino && cached.dev === stats.dev;
    });
  }
}

/** A device, a FIFO or an inherited descriptor, which is written to and never replaced. */
export function isStream(path: string): boolean {
  const stats = statIfAny(path);
  return /^\/(dev\/(fd\/\d+|stdout|stderr)|proc\/self\/fd\/\d+)$/.test(resolve(path)) ||
    (stats !== undefined && !stats.isFile() && !stats.isDirectory());
}

export function refuseFolder(path: string): void {
  if (path.endsWith("/") || statIfAny(path)?.isDirectory()) {
    throw new ContaError(`${quote(path)} is a folder: give the name of the file to write`);
  }
}
