import { join, sep } from "node:path";
import { ignoring, UNWRITABLE } from "../base/errors.ts";
import { isHex, quote } from "../base/text.ts";
import { removeFile } from "../disk/cleanup.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { Receipts } from "../disk/receipts.ts";
import { type Destination, writing } from "../disk/write.ts";
import { native, nodeFs } from "../platform/native.ts";
import { type Codec, GZIP, RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";

/** Holds everything that the existing clients do not know, under a name nobody else uses. */
export const OWN_FOLDER = "conta.d";
export const SHARED_INDEX = "index-1.json";

/** The subfolders of `OWN_FOLDER`; docs/architecture.md says what each holds. */
export type Area =
  | "bundles"
  | "catalogues"
  | "executables"
  | "indexes"
  | "locks"
  | "names"
  | "objects"
  | "packs"
  | "receipts"
  | "redirects"
  | "tmp"
  | "trust"
  | "unpushed"
  | "urls"
  | "used";

/** The forms of a blob that the existing clients look for, the quickest to use first. */
export const CACHED_CODECS: readonly Codec[] = [RAW, GZIP];

/** The cache folder: where things are, and the small records kept about them. */
export class Cache {
  readonly ownFolder: string;
  readonly receipts: Receipts;

  constructor(readonly root: string) {
    this.ownFolder = join(root, OWN_FOLDER);
    this.receipts = new Receipts(root, this.path("receipts"), () => this.prepare("receipts"));
  }

  path(area: Area, name = ""): string {
    return name ? `${this.ownFolder}${sep}${area}${sep}${name}` : `${this.ownFolder}${sep}${area}`;
  }

  /** Creates `area`, or a folder in it, if need be. */
  prepare(area: Area, subfolder = ""): Destination {
    const destination = {
      folder: this.path(area, subfolder),
      label: `to the cache ${quote(this.root)}`,
      advice: 'Free some space ("conta cache prune"), mend its permissions, or set CONTA_CACHE',
    };
    if (nodeFs().existsSync(destination.folder)) return destination;
    writing(destination, () => {
      nodeFs().mkdirSync(this.root, { recursive: true });
      for (const folder of [this.ownFolder, this.path(area), destination.folder]) {
        if (statIfAny(folder)) continue;
        nodeFs().mkdirSync(folder, { recursive: true });
        // Whoever may add a blob to the cache must be able to stage one too.
        ignoring(UNWRITABLE, () => nodeFs().chmodSync(folder, nodeFs().statSync(this.root).mode));
      }
    });
    return destination;
  }

  /** The SHA-1 last seen with this SHA-256. Only a hint: hashing that file settles it. */
  sha1For(sha256: string): string | undefined {
    const sha1 = this.readRecord("names", sha256);
    return isHex(sha1, 40) ? sha1 : undefined;
  }

  noteBlobUse({ sha1, sha256 }: Digests): void {
    if (this.sha1For(sha256) !== sha1) this.writeRecord("names", sha256, sha1);
    this.noteUse(sha1);
  }

  /** Last use is the mtime of a marker: touching the blob would upset Make and its receipt. */
  noteUse(key: string): void {
    const wasTouched = ignoring(UNWRITABLE, () => {
      native.touch(this.path("used", key));
      return true;
    });
    if (!wasTouched) this.writeRecord("used", key, "");
  }

  /** Whether conta has used the blob of this name. Otherwise 40 hex digits could be a commit's id. */
  hasUsed(sha1: string): boolean {
    return statIfAny(this.path("used", sha1)) !== undefined;
  }

  /** Earlier releases kept unpushed content here alone, and marked it so. Any clone may rely on a mark. */
  isUnpushed(hash: string): boolean {
    return nodeFs().existsSync(this.path("unpushed", hash));
  }

  readRecord(area: Area, name: string): string | undefined {
    using file = OpenFile.tryOpen(this.path(area, name));
    return file?.read(0, Math.min(file.stats.size, 256)).toString();
  }

  /** A record can be made again, and a hit must not depend on a write. */
  writeRecord(area: Area, name: string, text: string): void {
    ignoring(UNWRITABLE, () => {
      const path = join(this.prepare(area).folder, name);
      // Never written in place, since in a shared cache it could be another user's link.
      if (nodeFs().existsSync(path)) removeFile(path);
      nodeFs().writeFileSync(path, text, { flag: "wx" });
    });
  }
}
