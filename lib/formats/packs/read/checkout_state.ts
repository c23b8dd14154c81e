import { basename, join } from "node:path";
import * as v from "valibot";
import { ContaError } from "../../../base/errors.ts";
import { parseJsonIfValid, quote } from "../../../base/text.ts";
import { readTextIfAny } from "../../../disk/read.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { isSafeName } from "../../../worktree/names.ts";
import { CHECKOUT_STATE } from "../format/names.ts";
import type { FileInfo } from "../format/schemas.ts";
import { BlobHashes } from "./blob_hashes.ts";
import { changesOf } from "./diff.ts";
import { applyChanges } from "./queries.ts";
import type { RevisionSource } from "./revision.ts";

/** What a checkout wrote. It is kept beside the files, since the cache may hold no plaintext. */
export interface CheckoutState {
  vault: string;
  /** The vault's folder that it is a copy of. A record of format 1 may not tell. */
  folder: string | undefined;
  /** False while files are being written, when a missing one may simply not have come yet. */
  isComplete: boolean;
  /** By path, the blobs that conta may have left there. There are two only after a crash. */
  files: Map<string, FileInfo[]>;
  /** By path, the tree of each folder that was checked out whole. */
  trees: Map<string, string>;
  hashes: BlobHashes;
}

const Path = v.pipe(v.string(), v.check((path) => path.split("/").every(isSafeName)));
const Pairs = v.array(v.tuple([v.string(), v.string()]));

/** A file is known by "size:content hash". */
const Format1 = v.object({
  format: v.literal(1),
  vault: v.string(),
  files: v.array(v.tuple([Path, v.array(v.string())])),
  trees: Pairs,
});

/** A file is known by its blob's id, size and content hash, and `hashes` gives the blob's SHA-256. */
const Format2 = v.object({
  format: v.literal(2),
  vault: v.string(),
  folder: v.optional(v.union([v.literal(""), Path])),
  complete: v.boolean(),
  files: v.array(v.tuple([Path, v.array(v.tuple([v.string(), v.number(), v.string()]))])),
  trees: Pairs,
  hashes: Pairs,
});

/** "foreign" is for a checkout of another vault. */
export async function readState(
  dest: string,
  vault: string,
  source: RevisionSource,
): Promise<CheckoutState | "foreign" | undefined> {
  const path = join(dest, CHECKOUT_STATE);
  const text = readTextIfAny(path);
  if (text === undefined) return undefined;
  const { success, output: stored } = v.safeParse(
    v.variant("format", [Format1, Format2]),
    parseJsonIfValid(text),
  );
  if (!success) {
    throw new ContaError(
      `${quote(path)} is damaged. Remove it; files that differ will then count as yours.`,
    );
  }
  if (stored.vault !== vault) return "foreign";
  if (stored.format === 1) return await upgrade(stored, source);
  const files = stored.files.map(([path, blobs]): [string, FileInfo[]] => [
    path,
    blobs.map(([blob_id, size, content_hash]) => ({
      blob_id,
      size,
      content_hash,
      content_type: "",
      large: false,
    })),
  ]);
  return {
    vault,
    folder: stored.folder,
    isComplete: stored.complete,
    files: new Map(files),
    trees: new Map(stored.trees),
    hashes: new BlobHashes(source.contents, stored.hashes),
  };
}

/** Finds in the vault's history the blob that each short hash stood for. */
async function upgrade(
  stored: v.InferOutput<typeof Format1>,
  source: RevisionSource,
): Promise<CheckoutState> {
  const trees = new Map(stored.trees);
  const blobs = new Map<string, FileInfo>();
  let folder: string | undefined;
  for (const id of source.listing.manifest.commits) {
    const commit = await source.commits.get(id);
    if (commit.tree_id === trees.get("")) folder = "";
    for (const [path, file] of applyChanges(new Map(), await changesOf(source, commit))) {
      blobs.getOrInsert(`${basename(path)}/${file.size}:${file.content_hash}`, file);
    }
  }
  const files = stored.files.map(([path, stamps]): [string, FileInfo[]] => [
    path,
    stamps.flatMap((stamp) => blobs.get(`${basename(path)}/${stamp}`) ?? []),
  ]);
  const hashes = new BlobHashes(source.contents, []);
  return {
    vault: stored.vault,
    folder,
    isComplete: trees.size > 0,
    files: new Map(files),
    trees,
    hashes,
  };
}

export function writeState(dest: string, state: CheckoutState): Promise<void> {
  const stored: v.InferOutput<typeof Format2> = {
    format: 2,
    vault: state.vault,
    folder: state.folder,
    complete: state.isComplete,
    files: Array.from(state.files, ([path, blobs]) => [
      path,
      blobs.map(({ blob_id, size, content_hash }) => [blob_id, size, content_hash]),
    ]),
    trees: [...state.trees],
    hashes: state.hashes.entriesFor([...state.files.values()].flat()),
  };
  return replaceFiles([[join(dest, CHECKOUT_STATE), `${JSON.stringify(stored)}\n`]]);
}
