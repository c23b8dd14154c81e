import { constants, createGunzip } from "node:zlib";

/** The synchronous core that Node, Deno and Bun all have behind a zlib stream. */
interface Core {
  _handle: {
    onerror(message: string): void;
    writeSync(
      flush: number,
      input: Uint8Array,
      inputStart: number,
      inputLength: number,
      output: Uint8Array,
      outputStart: number,
      outputLength: number,
    ): void;
  };
  /** After a write: the room left in the output, and the input left unread. */
  _writeState: Uint32Array;
}

function hasCore(engine: object): engine is Core {
  return "_handle" in engine && "_writeState" in engine;
}

/**
 * Inflates gzip into the caller's buffer. The public stream allocates each chunk anew and crosses
 * threads for it, which makes a download from gzip half as slow again.
 */
export class Inflater implements Disposable {
  readonly #engine = createGunzip();
  readonly #core: Core;
  #failure: string | undefined;

  constructor() {
    if (!hasCore(this.#engine)) throw new Error("this runtime's node:zlib is not supported");
    this.#core = this.#engine;
    this.#core._handle.onerror = (message) => this.#failure = message;
  }

  /** With `isLast`, data that has not come to its end is a failure. */
  step(
    input: Uint8Array,
    output: Uint8Array,
    isLast: boolean,
  ): { read: number; written: number; failure?: string } {
    const flush = isLast ? constants.Z_FINISH : constants.Z_NO_FLUSH;
    this.#core._handle.writeSync(flush, input, 0, input.length, output, 0, output.length);
    const [room, unread] = this.#core._writeState;
    return { read: input.length - unread, written: output.length - room, failure: this.#failure };
  }

  [Symbol.dispose](): void {
    this.#engine.close();
  }
}
