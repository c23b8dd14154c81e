import { DiskError, ignore } from "../base/errors.ts";
import type { Task } from "../base/reporter.ts";
import { fingerprint, OpenFile } from "../disk/open_file.ts";
import { hasSettled, isTrustworthy, snapshotOf } from "../disk/receipts.ts";
import { destinationOf } from "../disk/write.ts";
import type { Stats } from "../platform/native.ts";
import type { Digests } from "../streams/digests.ts";
import { hashStream } from "../streams/tee.ts";

/**
 * The SHA-256 of a project's files, each with what `stat` said when it was hashed. They follow the
 * rule for receipts, but share one file, so that a `status` reads only that.
 */
export class Stamps {
  /** By name: the fingerprint, a space and the SHA-256. */
  readonly #stamps = new Map<string, string>();
  hasChanged = false;

  constructor(private readonly path: string) {
    using file = OpenFile.tryOpen(path);
    if (!file || !isTrustworthy(file.stats)) return;
    const fields = file.read(0, file.stats.size).toString().split("\0");
    for (let at = 0; at + 1 < fields.length; at += 2) this.#stamps.set(fields[at], fields[at + 1]);
  }

  lookUp(name: string, stats: Stats): string | undefined {
    const stamp = this.#stamps.get(name);
    return stamp?.slice(0, -65) === fingerprint(stats) ? stamp.slice(-64) : undefined;
  }

  async digestsOf(name: string, file: OpenFile, task?: Task): Promise<Digests> {
    const { size } = file.stats;
    const known = this.lookUp(name, file.stats);
    if (known) return { sha256: known, sha1: "", size };
    const takenAtMs = Date.now();
    const digests = await hashStream(file.stream({ task }), { expected: size, sha256Only: true });
    this.record(name, file.stats, digests.sha256, takenAtMs);
    return digests;
  }

  /** `takenAtMs` is when the hashing began. */
  record(name: string, stats: Stats, sha256: string, takenAtMs: number): void {
    if (!hasSettled(snapshotOf(stats), takenAtMs)) return;
    this.#stamps.set(name, `${fingerprint(stats)} ${sha256}`);
    this.hasChanged = true;
  }

  /** Any version is right, so it needs no lock, and a failure costs only a rehash. */
  async save(isWanted: (name: string) => boolean): Promise<void> {
    if (!this.hasChanged) return;
    const { StagedFile } = await import("../disk/staging.ts");
    const kept = [...this.#stamps].filter(([name]) => isWanted(name));
    try {
      using staged = await StagedFile.create(destinationOf(this.path), { mode: 0o644 });
      staged.write(Buffer.from(kept.flat().join("\0")));
      await staged.publish(this.path);
    } catch (error) {
      ignore(DiskError)(error);
    }
  }
}
