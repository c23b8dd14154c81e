import { join } from "node:path";
import * as v from "valibot";
import { ContaError, DiskError, ignore, ignoring } from "../../../base/errors.ts";
import { counted, indented, printable, quote } from "../../../base/text.ts";
import type { Cache } from "../../../cache/cache.ts";
import { lstatIfAny } from "../../../disk/open_file.ts";
import { readBytesIfAny } from "../../../disk/read.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { type Cipher, utf8 } from "../format/cipher.ts";
import { childPath, splitPath } from "../format/names.ts";
import { decode, type FileInfo } from "../format/schemas.ts";
import { BlobHashes } from "../read/blob_hashes.ts";
import { type CheckoutState, writeState } from "../read/checkout_state.ts";
import type { Revision } from "../read/revision.ts";
import type { LocalFile } from "./local_folder.ts";

export interface Baseline {
  /** Where the folder's files go in the vault. */
  folder: string;
  /** By path in the vault, what the folder last held. */
  files: ReadonlyMap<string, readonly FileInfo[]>;
  hashes: BlobHashes;
  /** Why the folder's changes must not be applied, if there are any. */
  objection?: ContaError;
  /** Remembers that the folder holds `files`, by their paths in it, as of `commit`. */
  save(files: ReadonlyMap<string, FileInfo>, commit: string): Promise<void>;
}

export function checkoutBaseline(
  dest: string,
  state: CheckoutState,
  local: readonly LocalFile[],
): Baseline {
  const { folder, hashes } = state;
  if (folder === undefined || !state.isComplete) {
    throw new ContaError(
      `the record in the checkout ${quote(dest)} does not tell what was changed there. ` +
        `Run "conta pack checkout" for it again, which keeps your edits, and then push.`,
    );
  }
  // A file that `.contaignore` hides from the push has not been deleted.
  const scanned = new Set(local.map(({ path }) => path));
  const { hidden = [], seen = [] } = Object.groupBy(
    state.files,
    ([path]) => !scanned.has(path) && lstatIfAny(join(dest, path))?.isFile() ? "hidden" : "seen",
  );
  const files = new Map(seen.map(([path, blobs]) => [childPath(folder, path), blobs]));
  const save = (now: ReadonlyMap<string, FileInfo>): Promise<void> => {
    const held = new Map(hidden);
    for (const [path, file] of now) held.set(path, [file]);
    return writeState(dest, { ...state, files: held, trees: new Map() });
  };
  return { folder, files, hashes, save };
}

const LastPush = v.object({
  commit: v.string(),
  hashes: v.array(v.tuple([v.string(), v.string()])),
});

/**
 * A folder that is no checkout becomes the vault's whole content. That would undo what others have
 * pushed since its last push, so the cache remembers that push, encrypted, at `recordPath`.
 */
export async function wholeFolderBaseline(
  cache: Cache,
  cipher: Cipher,
  recordPath: string,
  head: Revision | undefined,
  headFiles: ReadonlyMap<string, FileInfo>,
): Promise<Baseline> {
  const what = `${quote(recordPath)}, which may be removed,`;
  const sealed = head && readBytesIfAny(recordPath);
  const last = sealed && decode(LastPush, await cipher.open(sealed, what), what);
  const hashes = new BlobHashes(head?.source.contents, last?.hashes ?? []);
  const objection = new ContaError(
    `the vault has commits that did not come from this folder, and this push would undo them. ` +
      `Make the folder a checkout with "conta pack checkout", or give --force to replace the vault's files.`,
  );
  return {
    folder: "",
    files: new Map(headFiles.entries().map(([path, file]) => [path, [file]])),
    hashes,
    objection: last && last.commit !== head.commit.id ? objection : undefined,
    async save(files, commit) {
      const record = utf8(JSON.stringify({ commit, hashes: hashes.entriesFor(files.values()) }));
      ignoring(DiskError, () => cache.prepare("trust"));
      await replaceFiles([[recordPath, await cipher.seal(record)]]).catch(ignore(DiskError));
    },
  };
}

/** The head's files with the folder's changes applied. Fails where both sides changed a path. */
export async function merge(
  head: ReadonlyMap<string, FileInfo>,
  { files: base, hashes }: Baseline,
  mine: ReadonlyMap<string, FileInfo>,
): Promise<Map<string, FileInfo>> {
  async function isSame(a: FileInfo | undefined, b: FileInfo | undefined): Promise<boolean> {
    if (a?.blob_id === b?.blob_id) return true;
    if (!a || a.content_hash !== b?.content_hash) return false;
    await hashes.learn([a, b]);
    return hashes.of(a) === hashes.of(b);
  }
  const merged = new Map(head);
  const conflicts = new Set<string>();
  for (const path of new Set([...base.keys(), ...mine.keys()])) {
    const [file, before = []] = [mine.get(path), base.get(path)];
    const isUnchanged = file ? before.includes(file) : before.length === 0;
    if (isUnchanged || file === head.get(path)) continue;
    if (before.length > 1 || !await isSame(before.at(0), head.get(path))) conflicts.add(path);
    else if (file) merged.set(path, file);
    else merged.delete(path);
  }
  // One side may have a file where the other now has a folder.
  for (const path of merged.keys()) {
    for (let [parent] = splitPath(path); parent; [parent] = splitPath(parent)) {
      if (merged.has(parent)) conflicts.add(parent);
    }
  }
  if (conflicts.size === 0) return merged;
  throw new ContaError(
    `${counted(conflicts.size, "path was", "paths were")} changed both here and in the vault:` +
      `${
        indented([...conflicts].sort().map(printable))
      }\nNothing was pushed. Move yours away, run ` +
      `"conta pack checkout", combine the two, and push again.`,
  );
}
