// One listing answers for a thousand keys, each of which would take a request of its own.
import { posix } from "node:path";
import { unescape } from "node:querystring";
import { DataError } from "../base/errors.ts";
import { xmlField } from "../net/complaints.ts";
import { urlBelow } from "../net/location.ts";
import type { Network } from "../net/network.ts";
import { SourceError } from "../net/transport.ts";
import { collect } from "../streams/bytes.ts";
import { withQuery } from "./s3_request.ts";
import type { Sizes } from "./backend.ts";

/** Fewer names are asked for one by one. */
const FEWEST_NAMES = 50;
/** A page takes about as long as this many parallel requests, which bounds the loss in a huge bucket. */
const NAMES_A_PAGE = 200;
const PAGE_LIMIT = 4 * 1024 * 1024;
/** XML may not bring back other characters as they were. */
const PLAIN_KEY = /^[\x20-\x7e]*$/;

export interface Page {
  sizes: Map<string, number>;
  /** Undefined on the last page. */
  next: string | undefined;
}

/** What listings of the store at `root` can tell of `names`. Many keys may not list at all. */
export async function listedSizes(
  network: Network,
  root: URL,
  names: readonly string[],
): Promise<Sizes> {
  const known: Sizes = new Map();
  const keyOf = (name: string): string => unescape(urlBelow(root, name).pathname).slice(1);
  const plain = names.filter((name) => PLAIN_KEY.test(name));
  for (const [folder, group] of Map.groupBy(plain, (name) => name.replace(/[^/]*$/, ""))) {
    const prefix = keyOf(folder);
    if (group.length < FEWEST_NAMES || !PLAIN_KEY.test(prefix)) continue;
    const open = new Map(group.map((name) => [prefix + posix.basename(name), name]));
    let token: string | undefined;
    for (let pages = 0; pages < group.length / NAMES_A_PAGE && open.size > 0; pages++) {
      const page = await readPage(network, urlBelow(root, folder), prefix, token);
      if (!page) return known;
      for (const [key, size] of page.sizes) {
        const name = open.get(key);
        if (name !== undefined) known.set(name, { size });
        open.delete(key);
      }
      token = page.next;
      if (token) continue;
      // Not every host lists in order, so only a whole listing shows that a key is not there.
      for (const name of open.values()) known.set(name, undefined);
      open.clear();
    }
  }
  return known;
}

/** It is tried once: the requests for single keys that follow a failure have retries and advice. */
async function readPage(
  network: Network,
  folder: URL,
  prefix: string,
  token: string | undefined,
): Promise<Page | undefined> {
  const query = {
    "list-type": "2",
    delimiter: "/",
    prefix,
    ...(token && { "continuation-token": token }),
  };
  try {
    using reply = await network.transport({ url: withQuery(folder, query) });
    if (reply.status !== 200) return undefined;
    return parsePage((await collect(reply.body, PAGE_LIMIT)).toString(), prefix);
  } catch (error) {
    if (!(error instanceof SourceError || error instanceof DataError)) throw error;
  }
}

/** Undefined unless it is a whole page of the listing that was asked for. */
export function parsePage(xml: string, prefix: string): Page | undefined {
  const [truncated, next] = [xmlField(xml, "IsTruncated"), xmlField(xml, "NextContinuationToken")];
  const isLast = truncated === "false";
  if (!xml.includes("</ListBucketResult>") || !(isLast || next)) return undefined;
  const sizes = new Map<string, number>();
  for (const entry of xml.split("<Contents>").slice(1)) {
    const [key, size = ""] = [xmlField(entry, "Key"), xmlField(entry, "Size")];
    if (!key?.startsWith(prefix) || !/^\d{1,15}$/.test(size)) return undefined;
    sizes.set(key, Number(size));
  }
  return { sizes, next: isLast ? undefined : next };
}
