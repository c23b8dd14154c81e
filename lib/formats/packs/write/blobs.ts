// Reads the files of a push, and encrypts those that changed.
import { join } from "node:path";
import mime from "mime";
import { mapUntilFailure } from "../../../base/concurrency.ts";
import { ContaError } from "../../../base/errors.ts";
import type { Task } from "../../../base/reporter.ts";
import { quote } from "../../../base/text.ts";
import { OpenFile } from "../../../disk/open_file.ts";
import type { StagedFile } from "../../../disk/staging.ts";
import { beginReading } from "../../../disk/mapped_writes.ts";
import type { Stamps } from "../../../disk/stamps.ts";
import type { Span } from "../../../net/headers.ts";
import type { Stats } from "../../../platform/native.ts";
import { sha256Hex } from "../../../streams/digests.ts";
import { objectId } from "../format/names.ts";
import type { FileInfo } from "../format/schemas.ts";
import type { Keys } from "../keys.ts";
import type { BlobHashes } from "../read/blob_hashes.ts";
import type { LocalFile } from "./local_folder.ts";

const LARGE_ENVELOPE = 4 * 1024 * 1024;
const BATCH_BYTES = 32 * 1024 * 1024;
/** A larger file is not searched for the signing key. */
const KEY_FILE_BYTES = 1024 * 1024;

/** Cuts `items` into runs that are small enough to be in memory together. */
export function inBatches<T>(items: Iterable<T>, sizeOf: (item: T) => number): T[][] {
  const batches: T[][] = [];
  let bytes = Infinity;
  for (const item of items) {
    if ((bytes += sizeOf(item)) > BATCH_BYTES) {
      batches.push([]);
      bytes = sizeOf(item);
    }
    batches[batches.length - 1].push(item);
  }
  return batches;
}

export class BlobWriter {
  /** Where each new envelope waits in `scratch`, for the commit and the trees to go before it. */
  readonly spans = new Map<string, Span>();
  readonly #byContent = new Map<string, Promise<{ blob_id: string; large: boolean }>>();

  constructor(
    private readonly root: string,
    private readonly keys: Keys,
    private readonly scratch: StagedFile,
    private readonly hashes: BlobHashes,
    private readonly stamps: Stamps,
  ) {}

  /** Each file's entry, by path. One that has the content of a blob in `known` keeps that blob. */
  async store(
    files: readonly LocalFile[],
    known: (path: string) => FileInfo[],
    task: Task,
  ): Promise<Map<string, FileInfo>> {
    await this.hashes.learn(
      files.flatMap(({ path, stats }) => known(path).filter(({ size }) => size === stats.size)),
    );
    const entries: [string, FileInfo][][] = [];
    for (const batch of inBatches(files, ({ stats }) => stats.size)) {
      entries.push(
        await mapUntilFailure(batch, 64, async ({ path, stats }) => {
          const blobs = known(path);
          const stamped = this.stamps.lookUp(path, stats);
          const entry = stamped && this.#holding(stamped, blobs) ||
            await this.#store(path, stats.size, blobs);
          task.advance(stats.size);
          return [path, entry];
        }),
      );
    }
    return new Map(entries.flat());
  }

  #holding(sha256: string, blobs: readonly FileInfo[]): FileInfo | undefined {
    return blobs.find((blob) => this.hashes.of(blob) === sha256);
  }

  #read(path: string, size: number): { content: Buffer<ArrayBuffer>; stats: Stats } {
    using file = OpenFile.open(join(this.root, path));
    if (file.stats.size !== size) throw file.changed();
    beginReading(file);
    const content = file.read(0, size);
    file.assertUnchanged();
    // By content, so that a copy, or a key given through the environment, is caught too.
    if (size < KEY_FILE_BYTES && this.keys.holdsSigningKey(content)) {
      throw new ContaError(
        `${
          quote(file.path)
        } is the key file, or a copy: every reader could sign with it. Nothing was pushed: move it out of the folder.`,
      );
    }
    return { content, stats: file.stats };
  }

  async #store(path: string, size: number, known: readonly FileInfo[]): Promise<FileInfo> {
    const takenAtMs = Date.now();
    const { content, stats } = this.#read(path, size);
    const sha256 = await sha256Hex(content);
    this.stamps.record(path, stats, sha256, takenAtMs);
    const content_hash = sha256.slice(0, 12);
    const same = this.#holding(sha256, known);
    if (same) return same;
    const blob = await this.#byContent.getOrInsertComputed(sha256, async () => {
      const envelope = await this.keys.cipher.sealBlob(content);
      const blob_id = await objectId(envelope);
      this.spans.set(blob_id, {
        start: this.scratch.size,
        end: this.scratch.size + envelope.length,
      });
      this.scratch.write(envelope);
      return { blob_id, large: envelope.length > LARGE_ENVELOPE };
    });
    const content_type = /[^/]\.[^./]+$/.test(path) && mime.getType(path) ||
      "application/octet-stream";
    const file = { ...blob, size, content_hash, content_type };
    this.hashes.note(file, sha256);
    return file;
  }
}
