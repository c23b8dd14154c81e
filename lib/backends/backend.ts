// Somewhere that conta can write to: a folder, a web server or a bucket.
import { DataError } from "../base/errors.ts";
import type { Span } from "../net/headers.ts";
import { SourceError } from "../net/transport.ts";
import { type ByteStream, collect, slicesOf } from "../streams/bytes.ts";

/** Names are paths with "/", below the store's root. */
export interface Backend {
  readonly url: URL;
  /** Set once the host has answered a request for a span with the whole file. */
  ignoresRanges?: boolean;
  /** Undefined if there is no such file. */
  stat(name: string): Promise<Stat | undefined>;
  /** The answers of `stat` for those of `names` that are quicker to ask for together. */
  statMany?(names: readonly string[]): Promise<Stats>;
  /**
   * The size of each file in `folder`, or undefined where listing is not offered. With `isSample`,
   * a few of them will do.
   */
  list(folder: string, isSample?: boolean): Promise<Map<string, number> | undefined>;
  /**
   * Undefined if there is no such file. `consume` may run again, and must then begin afresh. A
   * `span` is for a file that never changes.
   */
  read<T>(name: string, consume: Reader<T>, span?: Span): Promise<T | undefined>;
  /**
   * Publishes a write-once name, whole or not at all. False if it is taken, and then it stays,
   * unless the caller has found that it `isDamaged`.
   */
  create(name: string, upload: Upload, isDamaged?: boolean): Promise<boolean>;
  /** One that is not there is no failure. */
  remove(name: string): Promise<void>;
  /** Makes the names in `folder` outlast a power cut, where that takes a step of its own. */
  flush?(folder: string): Promise<void>;
  /** Writes a small file if it is still as `seen`, which is undefined for none. False if it is not. */
  replace(name: string, file: SmallFile, seen: Seen | undefined): Promise<boolean>;
}

/** Each part is missing where the host does not tell it. */
export interface Stat {
  size?: number;
  /** It changes when the file is written again. */
  version?: string;
  /** The digest that the host held it to when conta wrote it. Any other writer's file has none. */
  sha256?: string;
}

export type Stats = Map<string, Stat | undefined>;

export type Reader<T> = (body: ByteStream, etag?: string) => Promise<T>;

/** How a host is to serve a file. */
export interface Labels {
  contentType: string;
  cacheControl: string;
  /** In a folder, all who may write there need it, whatever its writer's umask. */
  isShared?: boolean;
}

export interface Upload extends Labels {
  size: number;
  /** Each call starts afresh. If the bytes are damaged, it fails before the last of them. */
  stream(): ByteStream;
  /** The same bytes, where they are in memory and have been checked. */
  bytes?: Uint8Array<ArrayBuffer>;
  /** Of those, if it is known. */
  sha256?: string;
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

export function readSmall(
  backend: Backend,
  name: string,
  limit = SMALL_FILE_LIMIT,
): Promise<Seen | undefined> {
  return backend.read(name, async (body, etag) => ({ bytes: await collect(body, limit), etag }));
}

/** Fails with a `DataError` if the file is too short. */
export async function readSpan(
  backend: Backend,
  name: string,
  span: Span,
): Promise<Buffer<ArrayBuffer> | undefined> {
  if (span.start === span.end) return Buffer.alloc(0);
  const bytes = await backend.read(name, (body) => collect(body), span).catch(blameFile);
  if (!bytes || bytes.length === span.end - span.start) return bytes;
  throw new DataError("it is cut short");
}

/** Turns the failure of a read into a `DataError`, where it is the file's fault and not the host's. */
export function blameFile(error: unknown): never {
  if (!(error instanceof SourceError)) throw error;
  const isFiles = error.status === 416 || error.cause instanceof DataError;
  throw isFiles ? new DataError(error.reason, { cause: error }) : error;
}

export function uploadOf(bytes: Uint8Array<ArrayBuffer>, labels: Labels, sha256?: string): Upload {
  return { ...labels, size: bytes.length, bytes, sha256, stream: () => slicesOf(bytes) };
}

export async function bytesOf(upload: Upload): Promise<Uint8Array<ArrayBuffer>> {
  return upload.bytes ?? await collect(upload.stream());
}

export function isSameContent(a: Seen | undefined, b: Seen | undefined): boolean {
  return a && b ? a.bytes.equals(b.bytes) : a === b;
}
