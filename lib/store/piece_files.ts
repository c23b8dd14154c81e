import { DataError } from "../base/errors.ts";
import { OpenFile } from "../disk/open_file.ts";

/** Reads pieces from local files. Neighbours mostly lie in the same one, so it stays open for a moment. */
export class PieceFiles {
  #file: OpenFile | undefined;
  #closing: ReturnType<typeof setTimeout> | undefined;

  read(path: string, start: number, length: number): Buffer<ArrayBuffer> {
    if (length === 0) return Buffer.alloc(0);
    if (this.#file?.path !== path) {
      this.close();
      this.#file = OpenFile.tryOpen(path);
      this.#closing = setTimeout(() => this.close(), 0);
    }
    const bytes = this.#file?.read(start, length);
    if (bytes?.length === length) return bytes;
    throw new DataError(bytes ? "a bundle is cut short" : "a bundle is missing");
  }

  /** Call when a file has been replaced. */
  close(): void {
    clearTimeout(this.#closing);
    this.#file?.[Symbol.dispose]();
    this.#file = undefined;
  }
}
