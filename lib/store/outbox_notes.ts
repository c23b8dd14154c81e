// What an outbox notes beside its content. Losing it costs traffic and time, and never a file.
import { join } from "node:path";
import { isCount, isHex, isRecord, listOf, parseJsonIfValid } from "../base/text.ts";
import { readBytesIfAny, requireOwnFile } from "../disk/read.ts";
import { replaceFiles } from "../disk/replace.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const UNPINNED_FOR_MS = 30 * DAY_MS;
const NOTES_LIMIT = 256 * 1024 * 1024;

export class OutboxNotes {
  /** For a large file, the versions that its path had before it, the latest first. */
  readonly earlier = new Map<string, string[]>();
  readonly unpinnedSince = new Map<string, number>();
  lookedAtMs = 0;

  constructor(text = "") {
    const value = parseJsonIfValid(text);
    if (!isRecord(value) || value.format !== 1) return;
    if (isCount(value.lookedAtMs)) this.lookedAtMs = value.lookedAtMs;
    for (const [hash, versions] of listOf(value.earlier).map(listOf)) {
      if (isHex(hash, 64)) {
        this.earlier.set(
          hash,
          listOf(versions).filter((each) => isHex(each, 64)),
        );
      }
    }
    for (const [hash, sinceMs] of listOf(value.unpinnedSince).map(listOf)) {
      if (isHex(hash, 64) && isCount(sinceMs)) this.unpinnedSince.set(hash, sinceMs);
    }
  }

  /** Of a long line of unpushed versions it keeps the oldest too, which is the one that a store has. */
  follow(hash: string, earlier: string): void {
    const line = [earlier, ...this.earlier.get(earlier) ?? []];
    this.earlier.set(hash, [...new Set([...line.slice(0, 4), ...line.slice(-1)])]);
  }

  isLookDue(nowMs: number): boolean {
    return Math.abs(nowMs - this.lookedAtMs) > DAY_MS;
  }

  /** Notes what nothing pins now. Gives what has been so at every look for long enough. */
  look(unpinned: ReadonlySet<string>, nowMs: number): Set<string> {
    this.lookedAtMs = nowMs;
    for (const hash of this.unpinnedSince.keys()) {
      if (!unpinned.has(hash)) this.unpinnedSince.delete(hash);
    }
    const isExpired = (hash: string): boolean =>
      nowMs - this.unpinnedSince.getOrInsert(hash, nowMs) > UNPINNED_FOR_MS;
    return new Set(unpinned.values().filter(isExpired));
  }

  keepOnly(hashes: ReadonlySet<string>): void {
    for (const notes of [this.earlier, this.unpinnedSince]) {
      for (const hash of notes.keys()) if (!hashes.has(hash)) notes.delete(hash);
    }
  }

  format(): string {
    const { lookedAtMs, earlier, unpinnedSince } = this;
    return JSON.stringify({
      format: 1,
      lookedAtMs,
      earlier: [...earlier],
      unpinnedSince: [...unpinnedSince],
    });
  }
}

export function readNotes(folder: string): OutboxNotes {
  const path = join(folder, "notes.json");
  requireOwnFile(path, NOTES_LIMIT);
  return new OutboxNotes(readBytesIfAny(path)?.toString());
}

/** Call with the outbox locked. */
export async function changeNotes(
  folder: string,
  change: (notes: OutboxNotes) => void,
): Promise<void> {
  const notes = readNotes(folder);
  const before = notes.format();
  change(notes);
  if (notes.format() !== before) await replaceFiles([[join(folder, "notes.json"), notes.format()]]);
}
