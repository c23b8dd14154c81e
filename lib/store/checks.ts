// The one place that decides whether a file in a store is good. A name that exists proves nothing.
import { type Backend, blameFile, type Stat, type Upload } from "../backends/backend.ts";
import { DataError, ignore } from "../base/errors.ts";
import { urlBelow } from "../net/location.ts";
import { NotServedError } from "../net/transport.ts";
import type { ByteStream } from "../streams/bytes.ts";
import { hashStream } from "../streams/tee.ts";

/** A file whose name says what it must hold. */
export interface StoredFile {
  name: string;
  /** An object has many encodings, and so no one size. */
  size?: number;
  /** Reads all of it, and fails with a `DataError` if it is wrong. */
  check(body: ByteStream): Promise<unknown>;
  /** Where the size is not known: a cheap test that it is all there. */
  looksWhole?(size: number): Promise<boolean>;
}

/** How much rests on the answer. */
export type Scrutiny =
  /** Nothing could be done here about a bad copy. */
  | "glance"
  /** A copy on this machine may be given up for it, or new content built on it. */
  | "rely"
  /** The user has asked. */
  | "read";

/** How a file was last found good, and its version then. */
export interface Sighting {
  version: string;
  isRelied: boolean;
}

export function mustRead(
  scrutiny: Scrutiny,
  version: string,
  earlier: Sighting | undefined,
): boolean {
  if (scrutiny === "read") return true;
  // Nothing writes such a file twice, unless something has gone wrong with it.
  if (earlier && earlier.version !== version) return true;
  return scrutiny === "rely" && !earlier?.isRelied;
}

export function namedByHash(name: string, size: number): StoredFile {
  async function check(body: ByteStream): Promise<void> {
    const { sha256 } = await hashStream(body, { limit: size, expected: size, sha256Only: true });
    if (!name.endsWith(sha256)) throw new DataError("it does not have the hash that names it");
  }
  return { name, size, check };
}

export class Checks {
  readonly #stats = new Map<string, Promise<Stat | undefined>>();
  readonly #readings = new Map<string, Promise<boolean>>();

  /** `sightings` come from earlier runs, and this adds to them. */
  constructor(
    readonly backend: Backend,
    readonly sightings: Map<string, Sighting> = new Map(),
  ) {}

  /** Saves a request for each, where the backend can. */
  async statAhead(names: readonly string[]): Promise<void> {
    for (const [name, stat] of await this.backend.statMany?.(names) ?? []) {
      this.#stats.getOrInsert(name, Promise.resolve(stat));
    }
  }

  async isSound(file: StoredFile, scrutiny: Scrutiny): Promise<boolean> {
    const { name, size } = file;
    const stat = await this.#stat(name);
    if (!stat || (size !== undefined && (stat.size ?? size) !== size)) return false;
    const [version, earlier] = [versionOf(stat), this.sightings.get(name)];
    if (stat.size === undefined || this.#readings.has(name)) return await this.#read(file, version);
    if (mustRead(scrutiny, version, earlier)) {
      const isSuspect = scrutiny === "read" ||
        (earlier !== undefined && earlier.version !== version);
      if (isSuspect || !await this.#isGuarded(file, stat)) return await this.#read(file, version);
      this.sightings.set(name, { version, isRelied: true });
      return true;
    }
    if (earlier) return true;
    if (await file.looksWhole?.(stat.size ?? 0) === false) return false;
    this.sightings.set(name, { version, isRelied: false });
    return true;
  }

  /**
   * Leaves a good file under the name, or fails. A damaged one is replaced. Resolves to whether it
   * had to write. With `isNew`, it does not first look for one.
   */
  async put(file: StoredFile, upload: Upload, isNew = false): Promise<boolean> {
    const { name } = file;
    if (!isNew && await this.isSound(file, "rely")) return false;
    if (!await this.backend.create(name, upload, !isNew && await this.#stat(name) !== undefined)) {
      // Another writer has got there first.
      this.#forget(name);
      if (await this.isSound(file, "rely")) return false;
      await this.backend.create(name, upload, true);
    }
    this.#forget(name);
    const stat = await this.#stat(name);
    // A disk has synced it and S3 has checked its digest, but a web server promises nothing.
    const isRight = stat && (stat.size ?? upload.size) === upload.size &&
      (!this.backend.url.protocol.startsWith("http") || await this.#read(file, versionOf(stat)));
    if (!isRight) throw new NotServedError(urlBelow(this.backend.url, name));
    this.sightings.set(name, { version: versionOf(stat), isRelied: true });
    return true;
  }

  /** Whether S3 has checked it against the hash that names it, and so keeps it right. A listing does not say. */
  async #isGuarded({ name, size }: StoredFile, stat: Stat): Promise<boolean> {
    if (this.backend.url.protocol !== "s3:" || size === undefined) return false;
    const { sha256 } = "sha256" in stat ? stat : await this.backend.stat(name) ?? {};
    return sha256?.length === 64 && name.endsWith(sha256);
  }

  #stat(name: string): Promise<Stat | undefined> {
    return this.#stats.getOrInsertComputed(name, () => this.backend.stat(name));
  }

  #read({ name, check }: StoredFile, version: string): Promise<boolean> {
    return this.#readings.getOrInsertComputed(name, async () => {
      const isSound = await this.backend.read(name, (body) => check(body).then(() => true))
        .catch(blameFile).catch(ignore(DataError));
      // No version is empty, so a damaged file is read again until it has been mended.
      this.sightings.set(name, { version: isSound ? version : "", isRelied: true });
      return isSound ?? false;
    });
  }

  #forget(name: string): void {
    for (const memory of [this.#stats, this.#readings, this.sightings]) memory.delete(name);
  }
}

function versionOf({ size, version = "" }: Stat): string {
  return `${size} ${version}`;
}
