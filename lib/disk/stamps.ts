import { DiskError, ignore } from "../base/errors.ts";
import type { Stats } from "../platform/native.ts";
import { fingerprint, OpenFile } from "./open_file.ts";
import { hasSettled, isTrustworthy, snapshotOf } from "./receipts.ts";
import { destinationOf } from "./write.ts";

/**
 * The SHA-256 of a folder's files, each with what `stat` said when it was hashed. They follow the
 * rule for receipts, but are stored together, so that a look at many files reads only one.
 */
export class Stamps {
  /** By name: the fingerprint, a space and the SHA-256. */
  readonly #stamps = new Map<string, string>();
  hasChanged = false;

  /** `text` is what `format` gave. */
  constructor(text = "") {
    const fields = text.split("\0");
    for (let at = 0; at + 1 < fields.length; at += 2) this.#stamps.set(fields[at], fields[at + 1]);
  }

  lookUp(name: string, stats: Stats): string | undefined {
    const stamp = this.#stamps.get(name);
    return stamp?.slice(0, -65) === fingerprint(stats) ? stamp.slice(-64) : undefined;
  }

  /** `takenAtMs` is when the reading began. */
  record(name: string, stats: Stats, sha256: string, takenAtMs: number): void {
    if (!hasSettled(snapshotOf(stats), takenAtMs)) return;
    this.#stamps.set(name, `${fingerprint(stats)} ${sha256}`);
    this.hasChanged = true;
  }

  forget(name: string): void {
    this.hasChanged = this.#stamps.delete(name) || this.hasChanged;
  }

  format(isWanted: (name: string) => boolean): string {
    return [...this.#stamps].filter(([name]) => isWanted(name)).flat().join("\0");
  }
}

/** Undefined where there is none, or another user could have written it. */
export function readStampFile(path: string): Buffer<ArrayBuffer> | undefined {
  using file = OpenFile.tryOpen(path);
  return file && isTrustworthy(file.stats) ? file.read(0, file.stats.size) : undefined;
}

/** Any version is right, so it needs no lock, and a failure costs only a rehash. */
export async function writeStampFile(path: string, bytes: Uint8Array): Promise<void> {
  const { StagedFile } = await import("./staging.ts");
  try {
    using staged = await StagedFile.create(destinationOf(path), { mode: 0o644 });
    staged.write(bytes);
    await staged.publish(path);
  } catch (error) {
    ignore(DiskError)(error);
  }
}
