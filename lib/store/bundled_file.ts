// A file that lies in bundles, put together from its pieces. The pin judges the result.
import { Slots, yieldToEventLoop } from "../base/concurrency.ts";
import { DataError } from "../base/errors.ts";
import { type Entry, hasRecipe } from "../formats/bundles/catalogue.ts";
import { decodeAndCheck, decodePiece, type Piece, UNCUT_BYTES } from "../formats/bundles/piece.ts";
import { parseRecipe } from "../formats/bundles/recipe.ts";
import { hashOfFile } from "../formats/objects/hash.ts";
import { readTar } from "../formats/objects/tar.ts";
import { digestTree } from "../formats/objects/tree.ts";
import { type ByteStream, checkedBy, free, sink } from "../streams/bytes.ts";
import { type Digests, sha256Hex } from "../streams/digests.ts";
import { hashStream } from "../streams/tee.ts";

/** Where the stored bytes of pieces come from. One that it lacks is a `DataError`. */
export interface PieceSource {
  /** These are about to be read, in this order. */
  prepare(pieces: readonly Piece[]): void;
  read(piece: Piece): Uint8Array<ArrayBuffer> | Promise<Uint8Array<ArrayBuffer>>;
}

/** A stream pays by the chunk, so pieces go on in chunks of about this size. */
const CHUNK_BYTES = 512 * 1024;
/** Each holds some megabytes while the tee works. */
const largeFiles = new Slots(3);

export class BundledFile {
  constructor(readonly entry: Entry, private readonly source: PieceSource) {}

  /** In order. A small file has one. */
  async pieces(): Promise<Piece[]> {
    const { entry, source } = this;
    source.prepare([entry.piece]);
    if (!hasRecipe(entry)) return [entry.piece];
    const recipe = parseRecipe(await decodeAndCheck(entry.piece, await source.read(entry.piece)));
    if (recipe.hash === entry.hash && recipe.size === entry.size) return recipe.pieces;
    throw new DataError("its recipe is that of another file");
  }

  /** Its bytes, or a folder's tar, for a reader that checks them. */
  stream(): ByteStream {
    return ReadableStream.from(this.#chunks());
  }

  /** For a file. It fails with a `DataError` if what it has given to `write` is not the pinned content. */
  async copyTo(write: (chunk: Uint8Array) => void): Promise<Digests> {
    const { entry } = this;
    if (hasRecipe(entry)) {
      const options = { expected: entry.size, sha256Only: true };
      return this.#judged(await hashStream(this.stream(), options, sink(write)));
    }
    const [piece] = await this.pieces();
    const bytes = decodePiece(piece, await this.source.read(piece));
    const digests = this.#judged({ sha1: "", sha256: await sha256Hex(bytes), size: bytes.length });
    write(bytes);
    free(bytes);
    return digests;
  }

  async verify(): Promise<void> {
    if (this.entry.kind !== "folder") return void await this.copyTo(() => {});
    await checkTar(this.stream(), this.entry.hash);
  }

  /** A file's bytes, once a first reading has found them right. The second is checked too. */
  async verifiedStream(): Promise<ByteStream | undefined> {
    if (this.entry.kind === "folder") return undefined;
    await this.verify();
    const check = async (copy: ByteStream): Promise<Digests> =>
      this.#judged(await hashStream(copy, { expected: this.entry.size, sha256Only: true }));
    return this.stream().pipeThrough(checkedBy(check));
  }

  #judged(digests: Digests): Digests {
    const found = hashOfFile(digests, this.entry.kind === "executable");
    if (found !== this.entry.hash) throw new DataError(`its pieces hash to ${found}`);
    return digests;
  }

  async *#chunks(): AsyncGenerator<Uint8Array> {
    // A long recipe takes memory, so it waits its turn. Otherwise the downloads start at once.
    using _early = this.entry.piece.size > UNCUT_BYTES / 8 ? await largeFiles.take() : undefined;
    const pieces = await this.pieces();
    this.source.prepare(pieces);
    using _late = !_early && pieces.length > 1 ? await largeFiles.take() : undefined;
    const parts: Uint8Array[] = [];
    let length = 0;
    for (const [at, piece] of pieces.entries()) {
      const stored = await this.source.read(piece);
      const bytes = decodePiece(piece, stored);
      if (bytes !== stored) free(stored);
      parts.push(bytes);
      length += bytes.length;
      if (length < CHUNK_BYTES && at < pieces.length - 1) continue;
      const chunk = Buffer.concat(parts);
      parts.splice(0).forEach(free);
      length = 0;
      yield chunk;
      await yieldToEventLoop();
    }
  }
}

export async function checkTar(tar: ByteStream, hash: string): Promise<void> {
  const found = await digestTree(readTar(tar));
  if (found !== hash) throw new DataError(`the folder hashes to ${found}`);
}
