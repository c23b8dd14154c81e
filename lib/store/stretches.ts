// The cache's stretches of bundles. A bundle's name is its hash, so they serve whichever store has it.
// They are not synced, and nothing here is trusted: the pin judges what is read from them.
import { linkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { DataError, ignoring } from "../base/errors.ts";
import type { Cache } from "../cache/cache.ts";
import { removeIfPossible } from "../disk/cleanup.ts";
import { lstatIfAny, namesIn } from "../disk/open_file.ts";
import { StagedFile } from "../disk/staging.ts";
import { sweepOnce } from "../disk/temporaries.ts";
import type { Bundle, Piece } from "../formats/bundles/piece.ts";
import type { Span } from "../net/headers.ts";
import type { ByteStream } from "../streams/bytes.ts";
import { hashStream } from "../streams/tee.ts";
import { PieceFiles } from "./piece_files.ts";

/** In a folder named after the bundle: where it starts and ends there, and its own SHA-256. */
const STRETCH_NAME = /^(\d{1,10})-(\d{1,10})-([0-9a-f]{64})$/;

export interface Stretch extends Span {
  path: string;
  sha256: string;
}

export function useKeyOf({ sha256 }: Stretch): string {
  return `stretch-${sha256}`;
}

export class Stretches {
  /** The newest first, since it may have been fetched to mend an older one. */
  readonly #byBundle = new Map<string, Stretch[]>();
  readonly #used = new Set<Stretch>();
  /** By path, how many readers have received it. One that was there before has no end of them. */
  readonly #receivers = new Map<string, number>();
  readonly #files = new PieceFiles();

  constructor(private readonly cache: Cache) {}

  of(bundle: string): Stretch[] {
    return this.#byBundle.getOrInsertComputed(bundle, () => {
      const folder = this.cache.path("bundles", bundle);
      return namesIn(folder).flatMap((name) => {
        const [, start, end, sha256] = STRETCH_NAME.exec(name) ?? [];
        const path = join(folder, name);
        const stats = sha256 && lstatIfAny(path);
        if (!stats || !stats.isFile()) return [];
        return [{ start: Number(start), end: Number(end), sha256, path, atMs: stats.mtimeMs }];
      }).sort((a, b) => b.atMs - a.atMs);
    });
  }

  /** Another process may have fetched some. */
  lookAgain(bundle: Bundle): void {
    this.#byBundle.delete(bundle.name);
  }

  holding({ bundle, start, end }: Span & { bundle: Bundle }): Stretch | undefined {
    return this.of(bundle.name).find((each) => each.start <= start && end <= each.end);
  }

  read(piece: Piece, stretch = this.holding(piece)): Buffer<ArrayBuffer> {
    if (piece.start === piece.end) return Buffer.alloc(0);
    if (!stretch) throw new DataError("a piece is not in the cache");
    if (!this.#used.has(stretch)) this.cache.noteUse(useKeyOf(stretch));
    this.#used.add(stretch);
    return this.#files.read(stretch.path, piece.start - stretch.start, piece.end - piece.start);
  }

  async receive(bundle: Bundle, { start, end }: Span, body: ByteStream): Promise<Stretch> {
    using staged = await this.#stage();
    const options = { limit: end - start, expected: end - start, sha256Only: true };
    const { sha256, size } = await hashStream(body, options, staged.writable);
    if (size !== end - start) throw new DataError("the bundle is cut short");
    return this.#name(bundle, { start, end }, sha256, (path) => staged.rename(path));
  }

  /** Keeps a bundle that has just been pushed. `from` is a file with the same bytes. */
  async keep(bundle: Bundle, bytes: Uint8Array, from?: string): Promise<void> {
    const span = { start: 0, end: bundle.size };
    const isLinked = from !== undefined &&
      ignoring(Error, () => this.#name(bundle, span, bundle.name, (path) => linkSync(from, path)));
    if (isLinked) return;
    using staged = await this.#stage();
    staged.write(bytes);
    this.#name(bundle, span, bundle.name, (path) => staged.rename(path));
  }

  /** Removes those that this has received, unless the cache had them before. */
  takeBack(stretches: Iterable<Stretch>): void {
    for (const { path } of stretches) {
      const receivers = (this.#receivers.get(path) ?? Infinity) - 1;
      this.#receivers.set(path, receivers);
      if (receivers > 0) continue;
      this.#receivers.delete(path);
      removeIfPossible(path);
      this.#byBundle.delete(basename(dirname(path)));
    }
  }

  async #stage(): Promise<StagedFile> {
    const destination = this.cache.prepare("tmp");
    await sweepOnce(destination.folder);
    return await StagedFile.create(destination, { mode: 0o444, isExpendable: true });
  }

  #name(bundle: Bundle, span: Span, sha256: string, publish: (path: string) => void): Stretch {
    const { folder } = this.cache.prepare("bundles", bundle.name);
    const stretch = { ...span, sha256, path: join(folder, `${span.start}-${span.end}-${sha256}`) };
    const known = this.of(bundle.name);
    const before = known.some(({ path }) => path === stretch.path) ? Infinity : 0;
    this.#receivers.set(stretch.path, (this.#receivers.get(stretch.path) ?? before) + 1);
    try {
      publish(stretch.path);
    } catch {
      // A prune may have removed the folder while it was still empty.
      this.cache.prepare("bundles", bundle.name);
      publish(stretch.path);
    }
    this.#files.close();
    known.unshift(stretch);
    return stretch;
  }
}
