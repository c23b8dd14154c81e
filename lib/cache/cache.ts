import { chmodSync, mkdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bestEffort } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { isHex, quote } from "../base/text.ts";
import type { Lock } from "../disk/lock.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { Receipts } from "../disk/receipts.ts";
import { type Place, writing } from "../disk/write.ts";
import type { Digests } from "../streams/digests.ts";

/** Holds everything that the existing clients do not know, under a name nobody else uses. */
export const OWN_FOLDER = "conta.d";
export const SHARED_INDEX = "index-1.json";

/** The subfolders of `OWN_FOLDER`; docs/architecture.md says what each holds. */
export type Area =
  | "indexes"
  | "locks"
  | "names"
  | "objects"
  | "packs"
  | "receipts"
  | "tmp"
  | "trust"
  | "urls"
  | "used";

/** A holder gives a silent host the same time as its waiters give it, so they allow a bit more. */
const LOCK_GRACE_MS = 1000;

/** The cache folder: where things are, and the small records kept about them. */
export class Cache {
  readonly ownFolder: string;
  readonly receipts: Receipts;

  constructor(readonly root: string) {
    this.ownFolder = join(root, OWN_FOLDER);
    this.receipts = new Receipts(root, this.path("receipts"), () => this.place("receipts"));
  }

  path(area: Area, name = ""): string {
    return join(this.ownFolder, area, name);
  }

  /** Creates `area` if need be. */
  place(area: Area): Place {
    const place = {
      folder: this.path(area),
      label: `to the cache ${quote(this.root)}`,
      advice: 'Free some space ("conta cache prune"), mend its permissions, or set CONTA_CACHE',
    };
    if (statIfAny(place.folder)) return place;
    writing(place, () => {
      mkdirSync(this.root, { recursive: true });
      for (const folder of [this.ownFolder, place.folder]) {
        if (statIfAny(folder)) continue;
        mkdirSync(folder, { recursive: true });
        // Whoever may add a blob to the cache must be able to stage one too.
        bestEffort(() => chmodSync(folder, statSync(this.root).mode));
      }
    });
    return place;
  }

  /** The SHA-1 last seen with this SHA-256. Only a hint: hashing that file settles it. */
  sha1For(sha256: string): string | undefined {
    using file = OpenFile.tryOpen(this.path("names", sha256));
    const sha1 = file?.read(0, 40).toString();
    return isHex(sha1, 40) ? sha1 : undefined;
  }

  noteBlobUse({ sha1, sha256 }: Digests): void {
    if (this.sha1For(sha256) !== sha1) this.#writeRecord("names", sha256, sha1);
    this.noteUse(sha1);
  }

  /** Last use is the mtime of a marker: touching the blob would upset Make and its receipt. */
  noteUse(key: string): void {
    try {
      utimesSync(this.path("used", key), new Date(), new Date());
    } catch {
      this.#writeRecord("used", key, "");
    }
  }

  /** Waits for the turn to download `key`, for as long as whoever has it makes progress. */
  async lock(key: string, timeoutSeconds: number, reporter: Reporter): Promise<Lock> {
    const { lockFile } = await import("../disk/lock.ts");
    bestEffort(() => this.place("locks"));
    // Those who give up on a holder meet again at the next lock, so only one of them downloads.
    for (let round = 0;; round++) {
      const lock = await lockFile(this.path("locks", round === 0 ? key : `${key}.${round}`), {
        patienceMs: timeoutSeconds * 1000 + LOCK_GRACE_MS,
        onWait: () => reporter.note(`waiting for another process that is fetching ${key}`),
      });
      if (lock) return lock;
      reporter.note(`the process that is fetching ${key} makes no progress; going on without it`);
    }
  }

  #writeRecord(area: Area, name: string, text: string): void {
    bestEffort(() => {
      const path = join(this.place(area).folder, name);
      rmSync(path, { force: true });
      writeFileSync(path, text, { flag: "wx" });
    });
  }
}
