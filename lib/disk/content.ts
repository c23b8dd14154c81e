import type { ByteStream } from "../streams/bytes.ts";
import { type Codec, RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import type { OpenFile } from "./open_file.ts";

/** An open file whose content has been verified. */
export class Content implements Disposable {
  /** The plain bytes, to be read once, where a download has just decoded them. */
  decoded?: { stream(): ByteStream } & Disposable;

  /** `digests` describe what the file decodes to. */
  constructor(readonly file: OpenFile, readonly digests: Digests, readonly codec: Codec = RAW) {}

  /** The plain bytes. It fails if the file is edited meanwhile. */
  stream(): ByteStream {
    if (this.decoded) return this.decoded.stream();
    const stored = this.file.stream();
    return this.codec === RAW ? stored : stored.pipeThrough(this.codec.decoder());
  }

  [Symbol.dispose](): void {
    this.file[Symbol.dispose]();
    this.decoded?.[Symbol.dispose]();
  }
}
