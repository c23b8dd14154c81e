import { DataError } from "../base/errors.ts";
import { type ByteStream, sink } from "./bytes.ts";
import type { Digests } from "./digests.ts";
import { type Engine, engineOnThread } from "./threads.ts";

/** `crypto.subtle` cannot hash in steps, so it gets only the streams that end within this. */
const SHORT_BYTES = 4 * 1024 * 1024;
/** A longer stream goes to a thread in batches, of which a few may wait there. */
const BATCH_BYTES = 512 * 1024;
const BATCHES_AHEAD = 12;

export interface TeeOptions {
  /** The stream fails at the first chunk that takes it past this size. */
  limit?: number;
  /** About how many bytes will come. It only lets a long stream's thread start early. */
  expected?: number;
  /** Leaves `sha1` empty, for the formats that have no use for it. */
  sha256Only?: boolean;
}

/** The one hashing tee: passes its chunks on, and feeds the digests and a count with them. */
export class HashingTee extends TransformStream<Uint8Array, Uint8Array> {
  /** Settles some time after the stream has ended. If the pipe fails, it never does. */
  readonly digests: Promise<Digests>;

  constructor({ limit = Infinity, expected = 0, sha256Only = false }: TeeOptions = {}) {
    const hasher = new Hasher(sha256Only, expected > SHORT_BYTES);
    const { promise, resolve } = Promise.withResolvers<Digests>();
    // Nobody asks for it if the destination fails at the very end.
    promise.catch(() => {});
    const transformer = {
      transform(chunk: Uint8Array, controller: TransformStreamDefaultController<Uint8Array>) {
        if (hasher.size + chunk.length > limit) {
          hasher[Symbol.dispose]();
          throw new DataError(`runs past its advertised size of ${limit} bytes`);
        }
        const ready = hasher.add(chunk);
        controller.enqueue(chunk);
        return ready;
      },
      flush: () => resolve(hasher.finish()),
      cancel: () => hasher[Symbol.dispose](),
    };
    super(transformer);
    this.digests = promise;
  }
}

/** The digests of `source`, whose bytes go on to `destination`. */
export async function hashStream(
  source: ByteStream,
  options: TeeOptions = {},
  destination: WritableStream<Uint8Array> = sink(),
): Promise<Digests> {
  const tee = new HashingTee(options);
  await source.pipeThrough(tee).pipeTo(destination);
  return await tee.digests;
}

class Hasher implements Disposable {
  size = 0;
  #batch: Uint8Array<ArrayBuffer>[] = [];
  #sentBytes = 0;
  #engine: Engine | undefined;
  readonly #steps: Promise<unknown>[] = [];

  constructor(private readonly sha256Only: boolean, private readonly isKnownLong: boolean) {}

  /** Gives a promise to wait for where the thread has fallen behind. */
  add(chunk: Uint8Array): Promise<void> | undefined {
    // A copy, since the chunk itself goes on to its next owner.
    this.#batch.push(new Uint8Array(chunk));
    this.size += chunk.length;
    const isLong = this.isKnownLong || this.size > SHORT_BYTES;
    if (!isLong || this.size - this.#sentBytes < BATCH_BYTES) return;
    this.#engine ??= engineOnThread(this.sha256Only ? "sha256" : "both digests");
    this.#steps.push(this.#engine.step(this.#batch.splice(0), false));
    this.#sentBytes = this.size;
    if (this.#steps.length > BATCHES_AHEAD) return this.#steps.shift()?.then(() => {});
  }

  async finish(): Promise<Digests> {
    using engine = this.#engine;
    const digests = await (engine?.step(this.#batch, true) ?? this.#digestShortStream());
    return { sha256: digests[0].toHex(), sha1: digests.at(1)?.toHex() ?? "", size: this.size };
  }

  [Symbol.dispose](): void {
    this.#engine?.[Symbol.dispose]();
  }

  #digestShortStream(): Promise<Uint8Array[]> {
    const bytes = this.#batch.length === 1 ? this.#batch[0] : Buffer.concat(this.#batch);
    const algorithms = this.sha256Only ? ["SHA-256"] : ["SHA-256", "SHA-1"];
    return Promise.all(
      algorithms.map(async (name) => new Uint8Array(await crypto.subtle.digest(name, bytes))),
    );
  }
}
