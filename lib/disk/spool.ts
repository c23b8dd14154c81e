import type { Bytes } from "../streams/streams.ts";
import type { OpenFile } from "./open_file.ts";
import { StagedFile } from "./staging.ts";
import type { Place } from "./write.ts";

const SMALLEST_SEGMENT = 16 * 1024 * 1024;
/** Each holds a descriptor. */
const MOST_SEGMENTS = 12;

/**
 * Holds a stream in nameless files, to be read once. Each is freed as soon as it is read, so the
 * reader's own output can take over its disk space and its pages.
 */
export class Spool implements Bytes, Disposable {
  readonly #segments: OpenFile[] = [];

  constructor(private readonly place: Place, private readonly expectedSize: number) {}

  /** An arrow, so that it can be handed to the tee as its sink. */
  readonly fill = async (bytes: Bytes): Promise<void> => {
    const limit = Math.max(SMALLEST_SEGMENT, this.expectedSize / MOST_SEGMENTS);
    let segment = await StagedFile.scratch(this.place);
    using _last = { [Symbol.dispose]: () => segment[Symbol.dispose]() };
    for await (const chunk of bytes) {
      if (segment.size >= limit) {
        using full = segment;
        this.#segments.push(full.open());
        segment = await StagedFile.scratch(this.place);
      }
      segment.write(chunk);
    }
    this.#segments.push(segment.open());
  };

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for (using segment of this.#segments) yield* segment.chunks();
  }

  [Symbol.dispose](): void {
    for (const segment of this.#segments) segment[Symbol.dispose]();
  }
}
