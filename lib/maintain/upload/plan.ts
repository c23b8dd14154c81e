import { join } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny } from "../../disk/read.ts";
import type { Parcel } from "../../backends/send.ts";
import { REVALIDATE, type Seen, type SmallFile } from "../../backends/backend.ts";
import { requireText } from "../../worktree/raw_names.ts";
import { walk, type WalkEntry } from "../../worktree/walk.ts";

/** What one kind of folder sends. The write-once files go first, so nothing names what is not there. */
export interface Plan {
  parcels: Parcel[];
  /** Write-once files that name the others. */
  later?: Parcel[];
  /** Runs last, and writes the names in `remade` from what the store then has. */
  finish?(): Promise<void>;
  remade?: string[];
  /** The names that are replaced in place, in the order in which they are to be read. */
  mutable: string[];
  /** The writes that bring the store up to date, in their safe order. Fails if any would lose something. */
  writes(seen: ReadonlyMap<string, Seen | undefined>): Write[] | Promise<Write[]>;
}

export interface Write extends SmallFile {
  name: string;
}

export function writeOf(name: string, content: string | Uint8Array, contentType: string): Write {
  return { name, bytes: Buffer.from(content), contentType, cacheControl: REVALIDATE };
}

export const JSON_TYPE = "application/json";
export const BINARY_TYPE = "application/octet-stream";

/** The files of the folder to upload, by their names in the store. */
export class LocalFiles {
  readonly names: string[] = [];

  constructor(readonly folder: string) {
    const isHidden = ({ name }: WalkEntry): boolean => name.startsWith(".") && name !== ".nojekyll";
    for (const { path, stats } of walk(folder, isHidden)) {
      if (!stats.isDirectory()) this.names.push(requireText(path));
    }
  }

  matching(pattern: RegExp): string[] {
    return this.names.filter((name) => pattern.test(name));
  }

  /** For a file that no hash vouches for. A link is refused, since it could lead to anything. */
  read(name: string): Buffer<ArrayBuffer> {
    const path = join(this.folder, name);
    const bytes = lstatIfAny(path)?.isFile() && readBytesIfAny(path);
    if (!bytes) throw new ContaError(`${quote(path)} is missing, or is not a regular file`);
    return bytes;
  }
}
