// What a client reads of a published index. It takes what it can use and skips the rest.
import { DataError } from "../../base/errors.ts";
import { isCount, isHex, isRecord, parseJsonIfValid } from "../../base/text.ts";
import { parseUrl, resolveReference } from "../../net/location.ts";
import { type Codec, CODECS, RAW } from "../../streams/codecs.ts";

/** Where an index usually stands, from its meta.json. */
export const INDEX_LOCATION = "generated/index.json";

const WORTHWHILE_SAVING = 0.03;

export interface Location {
  id: string;
  rawSize: number | undefined;
  /** The bytes on the host of each form that it has, raw first. An index may leave out raw's. */
  sizes: Map<Codec, number | undefined>;
}

export interface Entry {
  sha1: string;
  sha256: string;
  shards: Location[];
  description: string;
  firstIndexedAt?: string;
  /** A word from the maintainers, for whoever fails to get the blob. */
  notice?: string;
  /** The entry as published, unknown keys included. */
  published: Record<string, unknown>;
}

/** One file on one host that holds a blob. */
export interface Copy {
  shard: string;
  url: URL;
  codec: Codec;
  /** Of this file, and of the blob in it. */
  size: number | undefined;
  rawSize: number | undefined;
}

export interface Meta {
  location: string;
  sha256: string;
}

function parseObject(bytes: Uint8Array, name: string): Record<string, unknown> {
  const value = parseJsonIfValid(new TextDecoder().decode(bytes));
  if (isRecord(value)) return value;
  throw new DataError(`not a JSON object, as ${name} must be`);
}

export function parseMeta(bytes: Uint8Array): Meta {
  const { format, index } = parseObject(bytes, "meta.json");
  if (format !== 1) {
    throw new DataError('not the meta.json of a version 1 index ("format" is not 1)');
  }
  const sha256 = isRecord(index) && typeof index.sha256 === "string" && index.sha256.toLowerCase();
  if (!isRecord(index) || typeof index.location !== "string" || !isHex(sha256, 64)) {
    throw new DataError('meta.json lacks "index.location" or "index.sha256"');
  }
  return { location: index.location, sha256 };
}

function parseLocation(value: unknown): Location[] {
  if (!isRecord(value) || typeof value.id !== "string") return [];
  const stated = value.size ?? {};
  if (!isRecord(stated) || !(stated.raw === undefined || isCount(stated.raw))) return [];
  const sizes = new Map<Codec, number | undefined>([[RAW, undefined]]);
  for (const codec of CODECS) {
    const size = stated[codec.key];
    if (isCount(size)) sizes.set(codec, size);
  }
  return [{ id: value.id, rawSize: sizes.get(RAW), sizes }];
}

function parseEntry(value: unknown): Entry[] {
  if (!isRecord(value) || !Array.isArray(value.shards)) return [];
  const text = (field: unknown): string | undefined =>
    typeof field === "string" ? field : undefined;
  const sha1 = text(value.sha1)?.toLowerCase();
  const sha256 = text(value.sha256)?.toLowerCase();
  if (!isHex(sha1, 40) || !isHex(sha256, 64)) return [];
  return [{
    sha1,
    sha256,
    shards: value.shards.flatMap(parseLocation),
    description: text(value.description) ?? "",
    firstIndexedAt: text(value.first_indexed_at),
    notice: text(value.notice),
    published: value,
  }];
}

/** A shard's URL for one blob, or undefined if the template is of no use. `base` is the index's own. */
export function fillTemplate(
  template: string,
  { sha1, sha256 }: { sha1: string; sha256: string },
  base?: URL,
): URL | undefined {
  const filled = template.replaceAll("{sha1}", sha1).replaceAll("{sha256}", sha256);
  if (filled === template || /[{}]/.test(filled)) return undefined;
  return base && isRelative(template) ? resolveReference(filled, base) : parseUrl(filled);
}

/** Only with its dots, so that a host name with no scheme is not taken for a folder. */
export function isRelative(template: string): boolean {
  return /^\.\.?\//.test(template);
}

export class Index {
  readonly #table: Record<string, unknown>;
  readonly #entries: unknown[];
  #byDigest: Map<string, unknown[]> | undefined;

  /** Only an index that `isLocal` may send a client to local files. */
  constructor(bytes: Uint8Array, readonly isLocal: boolean) {
    const { shards, entries } = parseObject(bytes, "an index");
    if (!isRecord(shards) || !Array.isArray(entries)) {
      throw new DataError('not an index: it lacks "shards" or "entries"');
    }
    this.#table = shards;
    this.#entries = entries;
  }

  get size(): number {
    return this.#entries.length;
  }

  entries(): Entry[] {
    return this.#entries.flatMap(parseEntry);
  }

  /** The usable entries with this SHA-1 or SHA-256. Only they are parsed. */
  find(digest: string): Entry[] {
    if (!this.#byDigest) {
      const byDigest = this.#byDigest = new Map<string, unknown[]>();
      for (const entry of this.#entries.filter(isRecord)) {
        for (const key of [entry.sha1, entry.sha256]) {
          if (typeof key === "string") byDigest.getOrInsert(key.toLowerCase(), []).push(entry);
        }
      }
    }
    return (this.#byDigest.get(digest) ?? []).flatMap(parseEntry);
  }

  /**
   * In the order to try them: location by location, and in each zstd, then gzip, then raw. A
   * relative location needs the address that the index came from.
   */
  copiesOf(entry: Entry, base?: URL): Copy[] {
    return entry.shards.flatMap(({ id, rawSize, sizes }) => {
      const row = Object.hasOwn(this.#table, id) ? this.#table[id] : undefined;
      const url = isRecord(row) && typeof row.url === "string" &&
        fillTemplate(row.url, entry, base);
      if (!url || (url.protocol === "file:" && !this.isLocal)) return [];
      const copies = [...sizes].reverse().map(([codec, size]): Copy => {
        const copy = new URL(url);
        copy.pathname += codec.extension;
        return { shard: id, url: copy, codec, size, rawSize };
      });
      // One that saves little is not worth decoding, but is better than nothing if the rest fail.
      const isLastResort = ({ codec, size = 0 }: Copy): boolean =>
        codec !== RAW && size > (rawSize ?? Infinity) * (1 - WORTHWHILE_SAVING);
      return copies.sort((a, b) => Number(isLastResort(a)) - Number(isLastResort(b)));
    });
  }
}
