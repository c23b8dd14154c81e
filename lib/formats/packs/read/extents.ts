// Stretches of a vault's files that have been read before. They are ciphertext, as on the host.
import { join } from "node:path";
import { DiskError } from "../../../base/errors.ts";
import type { Cache } from "../../../cache/cache.ts";
import { removeIfPossible } from "../../../disk/cleanup.ts";
import { namesIn, OpenFile } from "../../../disk/open_file.ts";
import { StagedFile } from "../../../disk/staging.ts";
import type { Span } from "../../../net/headers.ts";
import { sha256Hex } from "../../../streams/digests.ts";

/** The cached file's key, where the stretch starts and ends, and its own SHA-256. */
export const EXTENT_NAME = /^([0-9a-f]{32})-(\d+)-(\d+)-([0-9a-f]{64})$/;

export function extentUseKey(fileKey: string): string {
  return `pack-${fileKey}`;
}

interface Extent extends Span {
  /** In memory, in a file that is held open, or at a path in the cache. */
  bytes?: Buffer<ArrayBuffer>;
  file?: OpenFile;
  path?: string;
}

/** Nothing here is trusted: whoever reads it verifies it, and calls `forget` if that fails. */
export class Extents implements Disposable {
  readonly #byFile = new Map<string, Extent[]>();
  readonly #used = new Set<string>();

  /** Without a cache, they last only for this run. */
  constructor(private readonly cache?: Cache) {
    for (const { key, start, end, path } of this.#cached()) {
      this.#of(key).push({ start, end, path });
    }
  }

  /** Takes up a whole file that another process has just cached. Returns its SHA-256. */
  adoptWhole(key: string, size: number): string | undefined {
    const whole = this.#cached().find((each) =>
      each.key === key && each.start === 0 && each.end === size
    );
    if (whole) this.#of(key).push(whole);
    return whole?.sha256;
  }

  get(key: string, { start, end }: Span): Buffer<ArrayBuffer> | undefined {
    for (const extent of this.#of(key).filter((each) => each.start <= start && end <= each.end)) {
      if (extent.bytes) return extent.bytes.subarray(start - extent.start, end - extent.start);
      extent.file ??= extent.path === undefined ? undefined : OpenFile.tryOpen(extent.path);
      const bytes = extent.file?.read(start - extent.start, end - start);
      if (bytes?.length !== end - start) continue;
      this.#noteUse(key);
      return bytes;
    }
  }

  async add(key: string, start: number, bytes: Buffer<ArrayBuffer>): Promise<void> {
    const extent: Extent = { start, end: start + bytes.length, bytes };
    this.#of(key).push(extent);
    try {
      if (!this.cache) return;
      using staged = await StagedFile.create(this.cache.prepare("tmp"), { mode: 0o444 });
      staged.write(bytes);
      this.#keep(key, extent, staged, await sha256Hex(bytes));
    } catch (error) {
      // A cache that cannot be written only costs requests.
      if (!(error instanceof DiskError)) throw error;
    }
  }

  /** Takes a whole file, which stays on disk. */
  addWhole(key: string, staged: StagedFile, sha256: string): void {
    const extent: Extent = { start: 0, end: staged.size, file: staged.open() };
    this.#of(key).push(extent);
    this.#keep(key, extent, staged, sha256);
  }

  /** Whether any of it came from an earlier run, so that reading again may give other bytes. */
  forget(key: string): boolean {
    const extents = this.#of(key).splice(0);
    for (const { file, path } of extents) {
      file?.[Symbol.dispose]();
      if (path) removeIfPossible(path);
    }
    return extents.some(({ path, bytes }) => path !== undefined && !bytes);
  }

  [Symbol.dispose](): void {
    for (const { file } of [...this.#byFile.values()].flat()) file?.[Symbol.dispose]();
  }

  #cached(): (Span & { key: string; sha256: string; path: string })[] {
    const folder = this.cache?.path("packs");
    if (!folder) return [];
    return namesIn(folder).flatMap((name) => {
      const [, key, start, end, sha256] = EXTENT_NAME.exec(name) ?? [];
      return key
        ? [{ key, start: Number(start), end: Number(end), sha256, path: join(folder, name) }]
        : [];
    });
  }

  #of(key: string): Extent[] {
    return this.#byFile.getOrInsert(key, []);
  }

  /** Not synced: what a crash tears fails its next verification and is read again. */
  #keep(key: string, extent: Extent, staged: StagedFile, sha256: string): void {
    if (!this.cache) return;
    extent.path = join(
      this.cache.prepare("packs").folder,
      `${key}-${extent.start}-${extent.end}-${sha256}`,
    );
    staged.rename(extent.path);
    this.#noteUse(key);
  }

  #noteUse(key: string): void {
    if (!this.#used.has(key)) this.cache?.noteUse(extentUseKey(key));
    this.#used.add(key);
  }
}
