// The one table of the forms in which a blob is stored. Each codec's code loads on first use.
import { type Filter, filterWith } from "./bytes.ts";

export interface Codec {
  /** As people know it. */
  name: string;
  /** Its key in an index entry's `size`. */
  key: string;
  /** What follows the blob's name. */
  extension: string;
  /** Fails with a `DataError` on bad input. */
  decoder(): Filter;
  /** `expectedSize` only chooses where the work runs. */
  encoder(expectedSize: number): Filter;
}

export const RAW: Codec = {
  name: "raw",
  key: "raw",
  extension: "",
  decoder: () => new TransformStream(),
  encoder: () => new TransformStream(),
};

export const GZIP: Codec = {
  name: "gzip",
  key: "gz",
  extension: ".gz",
  decoder: () =>
    filterWith(async function* (source) {
      yield* (await import("./gunzip.ts")).gunzip(source);
    }),
  encoder: (expectedSize) =>
    filterWith(async function* (source) {
      yield* (await import("./zlib.ts")).compress(source, "gzip", expectedSize);
    }),
};

export const ZSTD: Codec = {
  name: "zstd",
  key: "zst",
  extension: ".zst",
  decoder: () =>
    filterWith(async function* (source) {
      yield* (await import("./zstd.ts")).unzstd(source);
    }),
  encoder: (expectedSize) =>
    filterWith(async function* (source) {
      yield* (await import("./zstd.ts")).zstd(source, expectedSize);
    }),
};

/** In the order that an index records them. A client prefers the last. */
export const CODECS: readonly Codec[] = [RAW, GZIP, ZSTD];
