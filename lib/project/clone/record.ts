// What the user of a clone has agreed to: the stores that it may write to, and what it may send there.
import { join } from "node:path";
import type { Reporter } from "../../base/reporter.ts";
import { isHex, isRecord, listOf, parseJsonIfValid, stringsIn } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny, requireOwnFile } from "../../disk/read.ts";
import { lock, type Places, RECORD_LIMIT } from "./places.ts";

const RECORD_FILE = "record.json";

/** One project's part. A store goes by its `storeKey`. */
export interface Consent {
  /** The stores that conta.toml named when conta was first used in the clone. */
  firstUsed: Set<string>;
  /** Those from `store add` and `store trust`. */
  trusted: Set<string>;
  /** The hashes of all that was added in this clone, or that it fetched from a pin's URL. */
  own: Set<string>;
}

/** By each project's prefix. */
export type CloneRecord = Map<string, Consent>;

export function consentIn(record: CloneRecord, prefix: string): Consent {
  return record.getOrInsert(prefix, { firstUsed: new Set(), trusted: new Set(), own: new Set() });
}

/** What cannot be read grants nothing, and neither does a record that was made for another `seal`. */
export function parseRecord(text: string, seal: number): CloneRecord {
  const value = parseJsonIfValid(text);
  if (!isRecord(value) || value.format !== 1 || value.seal !== seal) return new Map();
  return new Map(
    listOf(value.projects).filter(isRecord).map(({ prefix, firstUsed, trusted, own }) => [
      String(prefix),
      {
        firstUsed: new Set(stringsIn(firstUsed)),
        trusted: new Set(stringsIn(trusted)),
        own: new Set(listOf(own).filter((hash) => isHex(hash, 64))),
      },
    ]),
  );
}

export function formatRecord(record: CloneRecord, seal: number): string {
  const projects = Array.from(record, ([prefix, { firstUsed, trusted, own }]) => ({
    prefix,
    firstUsed: [...firstUsed],
    trusted: [...trusted],
    own: [...own],
  }));
  return JSON.stringify({ format: 1, seal, projects });
}

/** Among the project's files, a record could have come in an archive. That cannot know its folder's inode. */
function sealOf({ isInTree, clone }: Pick<Places, "isInTree" | "clone">): number {
  return isInTree ? lstatIfAny(clone)?.ino ?? -1 : 0;
}

export function hasRecord({ clone }: Places): boolean {
  return lstatIfAny(join(clone, RECORD_FILE)) !== undefined;
}

export function readRecord(places: Pick<Places, "isInTree" | "clone">): CloneRecord {
  const path = join(places.clone, RECORD_FILE);
  requireOwnFile(path, RECORD_LIMIT);
  return parseRecord(readBytesIfAny(path)?.toString() ?? "", sealOf(places));
}

export function readConsent(places: Places): Consent {
  return consentIn(readRecord(places), places.prefix);
}

export async function changeRecord(
  places: Places,
  reporter: Reporter,
  change: (record: CloneRecord) => void,
): Promise<void> {
  const { replaceFiles } = await import("../../disk/replace.ts");
  using _lock = await lock(places, "clone", reporter);
  const record = readRecord(places);
  change(record);
  await replaceFiles([[join(places.clone, RECORD_FILE), formatRecord(record, sealOf(places))]]);
}

/** Lets a plain push send this content. */
export async function noteOwn(
  places: Places,
  reporter: Reporter,
  hashes: ReadonlySet<string>,
): Promise<void> {
  if (hashes.size === 0) return;
  await changeRecord(places, reporter, (record) => {
    const consent = consentIn(record, places.prefix);
    consent.own = consent.own.union(hashes);
  });
}
