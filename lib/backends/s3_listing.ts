// One listing answers for a thousand keys, each of which would take a request of its own.
import { posix } from "node:path";
import { unescape } from "node:querystring";
import { ignore } from "../base/errors.ts";
import { xmlField } from "../net/complaints.ts";
import { urlBelow } from "../net/location.ts";
import type { Network } from "../net/network.ts";
import { SourceError } from "../net/transport.ts";
import type { Stats } from "./backend.ts";
import { readAnswer } from "./remote.ts";
import { withQuery } from "./s3_request.ts";

/** Fewer names are asked for one by one. */
const FEWEST_NAMES = 50;
/** A page takes about as long as this many parallel requests, which bounds the loss in a huge bucket. */
const NAMES_A_PAGE = 200;
/** It ends a listing whose pages go round in a circle. */
const MOST_PAGES = 1000;
/** XML may not bring back other characters as they were. */
const PLAIN_KEY = /^[\x20-\x7e]*$/;

export interface Page {
  files: Map<string, { size: number; version?: string }>;
  /** Undefined on the last page. */
  next: string | undefined;
}

/** What listings of the store at `root` can tell of `names`. Many keys may not list at all. */
export async function listedStats(
  network: Network,
  root: URL,
  names: readonly string[],
): Promise<Stats> {
  const known: Stats = new Map();
  const plain = names.filter((name) => PLAIN_KEY.test(name));
  for (const [folder, group] of Map.groupBy(plain, (name) => name.replace(/[^/]*$/, ""))) {
    const prefix = keyOf(root, folder);
    if (group.length < FEWEST_NAMES || !PLAIN_KEY.test(prefix)) continue;
    const open = new Map(group.map((name) => [prefix + posix.basename(name), name]));
    let token: string | undefined;
    for (let pages = 0; pages < group.length / NAMES_A_PAGE && open.size > 0; pages++) {
      // The requests for single keys that follow a failure have better advice.
      const page = await readPage(network, root, folder, token).catch(ignore(SourceError));
      if (!page) return known;
      for (const [key, stat] of page.files) {
        const name = open.get(key);
        if (name !== undefined) known.set(name, stat);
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

/** Undefined if the keys may not list. */
export async function listFolder(
  network: Network,
  root: URL,
  folder: string,
  isSample: boolean,
): Promise<Map<string, number> | undefined> {
  const sizes = new Map<string, number>();
  let token: string | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const page = await readPage(network, root, `${folder}/`, token, isSample);
    if (!page) return undefined;
    for (const [key, { size }] of page.files) sizes.set(posix.basename(key), size);
    token = page.next;
    if (!token || (isSample && sizes.size > 0)) return sizes;
  }
}

function keyOf(root: URL, name: string): string {
  return unescape(urlBelow(root, name).pathname).slice(1);
}

async function readPage(
  network: Network,
  root: URL,
  folder: string,
  token: string | undefined,
  isSample = false,
): Promise<Page | undefined> {
  const prefix = keyOf(root, folder);
  const query = {
    "list-type": "2",
    delimiter: "/",
    prefix,
    ...(isSample && { "max-keys": "8" }),
    ...(token && { "continuation-token": token }),
  };
  const { text } = await readAnswer(
    network,
    { url: withQuery(urlBelow(root, folder), query) },
    200,
  );
  return parsePage(text, prefix);
}

/** Undefined unless it is a whole page of the listing that was asked for. */
export function parsePage(xml: string, prefix: string): Page | undefined {
  const [truncated, next] = [xmlField(xml, "IsTruncated"), xmlField(xml, "NextContinuationToken")];
  const isLast = truncated === "false";
  if (!xml.includes("</ListBucketResult>") || !(isLast || next)) return undefined;
  const files: Page["files"] = new Map();
  for (const entry of xml.split("<Contents>").slice(1)) {
    const [key, size = ""] = [xmlField(entry, "Key"), xmlField(entry, "Size")];
    if (!key?.startsWith(prefix) || !/^\d{1,15}$/.test(size)) return undefined;
    files.set(key, { size: Number(size), version: xmlField(entry, "ETag") });
  }
  return { files, next: isLast ? undefined : next };
}
