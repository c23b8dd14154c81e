// Somewhere that conta can write to: a folder, a web server or a bucket.
import { type ByteStream, collect } from "../streams/bytes.ts";

/** Names are paths with "/", below the store's root. */
export interface Backend {
  readonly url: URL;
  /** Undefined if there is no such file. The size is missing where the host does not tell it. */
  stat(name: string): Promise<{ size?: number } | undefined>;
  /** The answers of `stat` for those of `names` that are quicker to ask for together. */
  statMany?(names: readonly string[]): Promise<Sizes>;
  /** Undefined if there is no such file. `consume` may run again, and must then begin afresh. */
  read<T>(name: string, consume: Reader<T>): Promise<T | undefined>;
  /** Publishes a write-once name, whole or not at all. False if it is taken, and then it stays. */
  create(name: string, upload: Upload): Promise<boolean>;
  /** Writes a small file if it is still as `seen`, which is undefined for none. False if it is not. */
  replace(name: string, file: SmallFile, seen: Seen | undefined): Promise<boolean>;
}

export type Sizes = Map<string, { size: number } | undefined>;

export type Reader<T> = (body: ByteStream, etag?: string) => Promise<T>;

/** How a host is to serve a file. */
export interface Labels {
  contentType: string;
  cacheControl: string;
}

export interface Upload extends Labels {
  size: number;
  /** Each call starts afresh. If the bytes are damaged, it fails before the last of them. */
  stream(): ByteStream;
  /** The same bytes, where they are in memory and have been checked. */
  bytes?: Uint8Array<ArrayBuffer>;
}

export interface SmallFile extends Labels {
  bytes: Uint8Array<ArrayBuffer>;
}

export interface Seen {
  bytes: Buffer<ArrayBuffer>;
  etag?: string;
}

export const IMMUTABLE = "public, max-age=31536000, immutable";
export const REVALIDATE = "no-cache";

/** That of an index, which is the largest file that is ever replaced. */
const SMALL_FILE_LIMIT = 500 * 1024 * 1024;

export function readSmall(store: Backend, name: string): Promise<Seen | undefined> {
  return store.read(name, async (body, etag) => ({
    bytes: await collect(body, SMALL_FILE_LIMIT),
    etag,
  }));
}

export async function bytesOf(upload: Upload): Promise<Uint8Array<ArrayBuffer>> {
  return upload.bytes ?? await collect(upload.stream());
}

export function isSameContent(a: Seen | undefined, b: Seen | undefined): boolean {
  return a && b ? a.bytes.equals(b.bytes) : a === b;
}
