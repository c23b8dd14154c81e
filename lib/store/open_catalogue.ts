// One catalogue in a store, of which only the blocks that are asked about are read.
import { type Backend, readSpan } from "../backends/backend.ts";
import { mapUntilFailure } from "../base/concurrency.ts";
import { codeOf, DataError, messageOf } from "../base/errors.ts";
import { totalSize } from "../base/reporter.ts";
import {
  blockNumberOf,
  CATALOGUE_LIMIT,
  type Entry,
  type Head,
  headSizeOf,
  parseBlock,
  parseHead,
  prefixOf,
} from "../formats/bundles/catalogue.ts";
import { decodeAndCheck } from "../formats/bundles/piece.ts";
import type { Span } from "../net/headers.ts";
import { type Joining, joinNeighbours } from "../net/joining.ts";

/** Up to this size, one request takes all of a catalogue. */
const SMALL_BYTES = 192 * 1024;
const JOINING: Joining = { widestGap: 256 * 1024, longest: 4 * 1024 * 1024 };
/** Decoded, for lookups that come one by one. */
const BLOCKS_KEPT = 256;

/** Of one hash. If all these are bad, a push adds another in a new catalogue. */
const COPIES_TRIED = 8;

/** It was listed, and has been merged into another since. */
export class GoneError extends DataError {}

/** Every method fails with a `DataError` if the catalogue is damaged or gone. */
export class OpenCatalogue {
  readonly #kept = new Map<number, Uint8Array>();

  private constructor(
    readonly name: string,
    readonly size: number,
    readonly head: Head,
    private readonly read: (span: Span) => Promise<Buffer<ArrayBuffer>>,
  ) {}

  static async open(
    backend: Backend,
    folder: string,
    name: string,
    size: number,
  ): Promise<OpenCatalogue> {
    if (size > CATALOGUE_LIMIT) throw new DataError("a catalogue is over the limit of 256 MiB");
    async function fetch(span: Span): Promise<Buffer<ArrayBuffer>> {
      const bytes = await readSpan(backend, `${folder}/${name}`, span).catch((error: unknown) => {
        // One writer's umask must not hide what all the others have pushed.
        throw codeOf(error) === "EACCES" ? new DataError(messageOf(error)) : error;
      });
      if (!bytes) throw new GoneError("a catalogue is missing");
      return bytes;
    }
    // A head has 41 bytes for each block, and a block at least 8 KiB.
    const likelyHead = 4096 + Math.floor(size / 200);
    const first = await fetch({ start: 0, end: size <= SMALL_BYTES ? size : likelyHead });
    const read = async (span: Span): Promise<Buffer<ArrayBuffer>> =>
      span.end <= first.length ? first.subarray(span.start, span.end) : await fetch(span);
    const head = parseHead(await read({ start: 0, end: headSizeOf(first) }), size);
    return new OpenCatalogue(name, size, head, read);
  }

  /** What its blocks decode to. Unlike its count of entries, this is held to when they are read. */
  get decodedSize(): number {
    return totalSize(this.head.blocks);
  }

  /** A damaged block hides only its own entries, so that no answer depends on what else was asked. */
  async lookUp(hashes: ReadonlySet<string>, onDamage: () => void): Promise<Entry[]> {
    const prefixes = new Set(hashes.values().map(prefixOf));
    const numbers = new Set(hashes.values().map((hash) => blockNumberOf(hash, this.head.bits)));
    const found = new Map<string, Entry[]>();
    await this.#eachBlock([...numbers], (block, number) => {
      for (const entry of parseBlock(block, prefixes)) {
        if (!hashes.has(entry.hash) || blockNumberOf(entry.hash, this.head.bits) !== number) {
          continue;
        }
        const copies = found.getOrInsert(entry.hash, []);
        if (copies.length < COPIES_TRIED) copies.push(entry);
      }
    }, onDamage);
    return [...found.values()].flat();
  }

  /** The entries in the blocks from `first` up to `end`. */
  async entries(first = 0, end = this.head.blocks.length): Promise<Entry[]> {
    const found: Entry[][] = [];
    const numbers = Array.from({ length: end - first }, (_, at) => first + at);
    await this.#eachBlock(numbers, (block) => found.push(parseBlock(block)));
    return found.flat();
  }

  check(): Promise<void> {
    return this.#eachBlock([...this.head.blocks.keys()], (block) => parseBlock(block));
  }

  async #eachBlock(
    numbers: readonly number[],
    use: (block: Uint8Array, number: number) => void,
    onDamage?: () => void,
  ): Promise<void> {
    const wanted = numbers.flatMap((number) => {
      const kept = this.#kept.get(number);
      if (kept) use(kept, number);
      return kept ? [] : [{ ...this.head.blocks[number], number }];
    });
    await mapUntilFailure(joinNeighbours(wanted, JOINING), 4, async (range) => {
      const bytes = await this.read(range);
      for (const block of range.items) {
        try {
          const stored = bytes.subarray(block.start - range.start, block.end - range.start);
          const plain = await decodeAndCheck(block, stored);
          use(plain, block.number);
          const isKept = this.#kept.size < BLOCKS_KEPT && plain.length <= SMALL_BYTES;
          if (isKept) this.#kept.set(block.number, new Uint8Array(plain));
        } catch (error) {
          if (!onDamage || !(error instanceof DataError)) throw error;
          onDamage();
        }
      }
    });
  }
}
