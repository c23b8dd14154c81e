import { printable } from "../../base/text.ts";
import type { JsonObject } from "../../formats/index/json.ts";
import { inNaturalOrder } from "../../formats/index/order.ts";
import { Index } from "../../formats/index/published.ts";
import type { Built } from "../repository.ts";
import { baseNameOf, pinPathsOf } from "./file_names.ts";

/** All that the page shows. Its text is fit to show, and every link is http, https or relative. */
export interface Catalogue {
  /** `download` is what a client fetches for all its files, with the best copy of each. */
  shards: {
    id: string;
    link?: string;
    isLocal: boolean;
    files: number;
    size: number;
    download: number;
  }[];
  /** In natural order. */
  rows: Row[];
}

export interface Row {
  description: string;
  sha256: string;
  sha1: string;
  size: number;
  /** Empty if unknown. */
  date: string;
  /** The name to save it under, and its path as a pin list spells it. */
  file: string;
  pin: string;
  shards: {
    id: string;
    copies: { format: string; extension: string; size: number; link?: string }[];
  }[];
}

/** Stands in for the site's address, which only the browser knows. */
const SITE = "https://site.invalid/";

export function catalogueOf({ version, index: bytes, indexPath }: Built): Catalogue {
  const index = new Index(bytes, true);
  const entries = inNaturalOrder(index.entries());
  const pins = pinPathsOf(entries);
  const shards = new Map(Array.from(version.table, ([id, row]) => {
    const repo = row.get("repo");
    const link = typeof repo === "string" && /^https?:\/\//i.test(repo) ? repo : undefined;
    return [id, {
      id: printable(id),
      link,
      isLocal: isLocalShard(row),
      files: 0,
      size: 0,
      download: 0,
    }];
  }));

  const rows = entries.map((entry, at): Row => {
    const copies = index.copiesOf(entry, new URL(indexPath, SITE));
    for (const { id, rawSize = 0 } of entry.shards) {
      const shard = shards.get(id);
      if (!shard) continue;
      shard.files++;
      shard.size += rawSize;
      shard.download += copies.find((copy) => copy.shard === id)?.size ?? rawSize;
    }
    return {
      description: printable(entry.description).trim(),
      sha256: entry.sha256,
      sha1: entry.sha1,
      size: entry.shards[0]?.rawSize ?? 0,
      date: entry.firstIndexedAt ?? "",
      file: baseNameOf(entry),
      // With this in front, a pin list takes any name literally.
      pin: /^[\w./+-]+$/.test(pins[at]) ? pins[at] : `./${pins[at]}`,
      shards: entry.shards.map(({ id, sizes }) => ({
        id: printable(id),
        copies: Array.from(sizes, ([codec, size = 0]) => ({
          format: codec.name,
          extension: codec.extension,
          size,
          link: linkTo(copies.find((copy) => copy.shard === id && copy.codec === codec)?.url),
        })),
      })),
    };
  });
  return { shards: [...shards.values()], rows };
}

export function isLocalShard(row: JsonObject): boolean {
  return /^file:/i.test(String(row.get("url")));
}

function linkTo(url: URL | undefined): string | undefined {
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  return url.href.startsWith(SITE) ? `./${url.href.slice(SITE.length)}` : url.href;
}
