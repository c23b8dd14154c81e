// Lays pieces end to end in bundles, and gives the catalogue's entries for the files that they make.
import { OpenFile } from "../disk/open_file.ts";
import type { Entry } from "../formats/bundles/catalogue.ts";
import { type Bundle, bundlesOf, type Piece, type PieceContent } from "../formats/bundles/piece.ts";
import { formatRecipe, type Recipe } from "../formats/bundles/recipe.ts";
import { formatTable, type Role, type Row, tableSize } from "../formats/bundles/table.ts";
import { free, slicesOf } from "../streams/bytes.ts";
import { sha256Hex } from "../streams/digests.ts";
import { hashStream } from "../streams/tee.ts";
import { zstdPiece } from "../streams/zstd_pieces.ts";

const BUNDLE_BYTES = 16 * 1024 * 1024;
/** Of pieces, beyond those of one file. It bounds what waits for a recipe, and what is remembered. */
export const PIECES_HELD = 32_768;

/** Stores a bundle. `bytes` are only lent. `path` is a file that has them already, if there is one. */
export type Sink = (bundle: Bundle, bytes: Uint8Array<ArrayBuffer>, path?: string) => Promise<void>;

interface OpenBundle {
  /** Its pieces share this object, which gets its name and size once it is sealed. */
  bundle: Bundle;
  bytes: Uint8Array<ArrayBuffer>;
  length: number;
  rows: Row[];
}

/** The same pieces in the same order give the same bundles, so a second run finds those of the first. */
export class BundleWriter implements AsyncDisposable {
  /** The parts of large files that need not be stored again, by hash. */
  readonly parts = new Map<string, Piece>();
  readonly #entries = new Map<string, Entry>();
  readonly #recipes = new Map<string, Recipe>();
  readonly #sending: Promise<void>[] = [];
  readonly #spare: Uint8Array<ArrayBuffer>[] = [];
  #waitingPieces = 0;
  #open: OpenBundle | undefined;

  /** Each bundle on its way takes its size in memory, and so does the one that is being filled. */
  constructor(private readonly sink: Sink, private readonly sentAtOnce = 1) {}

  /** Calls must not overlap. */
  async append(content: PieceContent, role: Role, stored: Uint8Array): Promise<Piece> {
    const sizeWith = ({ length, rows }: OpenBundle): number =>
      length + stored.length + tableSize(rows.length + 1);
    if (this.#open && sizeWith(this.#open) > BUNDLE_BYTES) await this.#seal();
    const open = this.#open ??= {
      bundle: { name: "", size: 0 },
      bytes: this.#buffer(stored.length + tableSize(1)),
      length: 0,
      rows: [],
    };
    const { hash, size, encoding } = content;
    const start = open.length;
    open.bytes.set(stored, start);
    open.length += stored.length;
    open.rows.push({ hash, size, encoding, role, storedSize: stored.length });
    const piece = { hash, size, encoding, bundle: open.bundle, start, end: open.length };
    if (role === "part") this.parts.set(hash, piece);
    return piece;
  }

  /** Starts to send a bundle that is whole already, unless it proves damaged. */
  async sendWhole(bundle: Bundle, path: string): Promise<{ isSound: Promise<boolean> }> {
    using file = OpenFile.tryOpen(path);
    const bytes = file?.readInto(this.#buffer(bundle.size).subarray(0, bundle.size));
    if (!bytes) return { isSound: Promise.resolve(false) };
    const isSound = hashOf(bytes).then((hash) => hash === bundle.name);
    isSound.catch(() => {});
    await this.#enqueue(bytes, async () => {
      if (await isSound) await this.sink(bundle, bytes, path);
    });
    return { isSound };
  }

  has(hash: string): boolean {
    return this.#entries.has(hash) || this.#recipes.has(hash);
  }

  addSmallFile({ hash, kind, size }: Omit<Recipe, "pieces">, piece: Piece): void {
    this.#entries.set(hash, { hash, kind, size, piece, needs: [] });
  }

  async addLargeFile(recipe: Recipe): Promise<void> {
    if (this.has(recipe.hash)) return;
    this.#recipes.set(recipe.hash, recipe);
    this.#waitingPieces += recipe.pieces.length;
    if (this.#waitingPieces > PIECES_HELD) await this.#writeRecipes();
    const excess = this.parts.size - Math.max(PIECES_HELD, recipe.pieces.length);
    for (const hash of this.parts.keys().take(Math.max(0, excess))) this.parts.delete(hash);
  }

  /** Resolves once every bundle is stored. */
  async finish(): Promise<Entry[]> {
    await this.#writeRecipes();
    await this.#drain();
    return [...this.#entries.values()];
  }

  /** After a failure, nothing is left running. */
  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled(this.#sending);
    this.#spare.splice(0).forEach(free);
  }

  /** A recipe names bundles by their hashes, so it goes into a later one. */
  async #writeRecipes(): Promise<void> {
    await this.#drain();
    this.#waitingPieces = 0;
    for (const recipe of this.#recipes.values()) {
      this.#recipes.delete(recipe.hash);
      const plain = formatRecipe(recipe);
      const frame = zstdPiece(plain);
      const encoding = frame ? "zstd" : "plain";
      const content = { hash: await sha256Hex(plain), size: plain.length, encoding } as const;
      const piece = await this.append(content, "recipe", frame ?? plain);
      const { hash, kind, size, pieces } = recipe;
      this.#entries.set(hash, { hash, kind, size, piece, needs: bundlesOf(pieces) });
    }
  }

  /** `#enqueue` takes it back. */
  #buffer(size: number): Uint8Array<ArrayBuffer> {
    const spare = size <= BUNDLE_BYTES && this.#spare.pop();
    return spare || new Uint8Array(Math.max(size, BUNDLE_BYTES));
  }

  async #drain(): Promise<void> {
    await this.#seal();
    await Promise.all(this.#sending);
    this.#sending.length = 0;
  }

  async #seal(): Promise<void> {
    if (!this.#open) return;
    const { bundle, bytes, length, rows } = this.#open;
    this.#open = undefined;
    bytes.set(formatTable(rows), length);
    const whole = bytes.subarray(0, length + tableSize(rows.length));
    await this.#enqueue(whole, async () => {
      bundle.size = whole.length;
      bundle.name = await hashOf(whole);
      await this.sink(bundle, whole);
    });
  }

  async #enqueue(bytes: Uint8Array<ArrayBuffer>, work: () => Promise<void>): Promise<void> {
    if (this.#sending.length >= this.sentAtOnce) await this.#sending.shift();
    const done = work().then(() => void this.#spare.push(new Uint8Array(bytes.buffer)));
    // Its failure is met when its turn comes.
    done.catch(() => {});
    this.#sending.push(done);
  }
}

/** In slices, since `crypto.subtle` would copy the whole. */
async function hashOf(bytes: Uint8Array<ArrayBuffer>): Promise<string> {
  return (await hashStream(slicesOf(bytes), { expected: bytes.length, sha256Only: true })).sha256;
}
