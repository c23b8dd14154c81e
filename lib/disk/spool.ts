import { type ByteStream, free } from "../streams/bytes.ts";
import { filesAtOnce } from "./limits.ts";
import { StagedFile } from "./staging.ts";
import type { Destination } from "./write.ts";

const SMALLEST_SEGMENT = 16 * 1024 * 1024;
/** Each holds a descriptor. */
const MOST_SEGMENTS = 12;

/**
 * Holds a stream in scratch files, to be read once. Each is freed as soon as it is read, so the
 * reader's own output can take over its disk space and its pages.
 */
export class Spool implements Disposable {
  readonly #segments: StagedFile[] = [];
  readonly #reading = new DisposableStack();
  readonly writable: WritableStream<Uint8Array>;

  constructor(destination: Destination, expectedSize: number) {
    const limit = Math.max(SMALLEST_SEGMENT, expectedSize / filesAtOnce(MOST_SEGMENTS));
    this.writable = new WritableStream({
      write: async (chunk) => {
        let segment = this.#segments.at(-1);
        if (!segment || segment.size >= limit) {
          segment = await StagedFile.scratch(destination);
          this.#segments.push(segment);
        }
        segment.write(chunk);
        free(chunk);
      },
    });
  }

  stream(): ByteStream {
    // Without their names they need no signal handler, which a blocked write would never let run.
    const files = this.#segments.splice(0).map((segment) => {
      using _named = segment;
      return this.#reading.use(segment.open());
    });
    return ReadableStream.from(async function* () {
      for (using file of files) yield* file.stream();
    }());
  }

  [Symbol.dispose](): void {
    for (const segment of this.#segments) segment[Symbol.dispose]();
    this.#reading.dispose();
  }
}
