// What the user of a clone has agreed to: the stores that it may write to, and what it may send there.
import { join } from "node:path";
import type { Reporter } from "../../base/reporter.ts";
import { isHex, isRecord, listOf, parseJsonIfValid, stringsIn } from "../../base/text.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import type { Places } from "./places.ts";
import { changeRecordFile, type ClonePlace, readRecordFile } from "./record_file.ts";

const RECORD_FILE = { name: "record.json", parse: parseRecord, format: formatRecord };

/** One project's part. A store goes by its `storeKey`. */
export interface Consent {
  /** The stores that conta.toml named when conta was first used in the clone. */
  firstUsed: Set<string>;
  /** Those from `store add` and `store trust`. */
  trusted: Set<string>;
  /** The hashes of all that was added in this clone. A plain push sends these, and the next. */
  own: Set<string>;
  /** Those that it has fetched from a pin's URL. */
  fetched: Set<string>;
  /** Those that were pinned here unseen, as by `import pooch`. They await a push, and grant nothing. */
  claimed: Set<string>;
  /** Earlier versions that are lost, and that the user has agreed to push without. */
  skipped: Set<string>;
}

export type HashKind = "own" | "fetched" | "claimed" | "skipped";

/** By each project's prefix. */
export type CloneRecord = Map<string, Consent>;

export function consentIn(record: CloneRecord, prefix: string): Consent {
  return record.getOrInsertComputed(prefix, () => parseConsent({}));
}

function parseConsent(fields: Record<string, unknown>): Consent {
  const hashes = (kind: HashKind): Set<string> =>
    new Set(listOf(fields[kind]).filter((hash) => isHex(hash, 64)));
  return {
    firstUsed: new Set(stringsIn(fields.firstUsed)),
    trusted: new Set(stringsIn(fields.trusted)),
    own: hashes("own"),
    fetched: hashes("fetched"),
    claimed: hashes("claimed"),
    skipped: hashes("skipped"),
  };
}

/** What cannot be read grants nothing, and neither does a record that was made for another `seal`. */
export function parseRecord(text: string, seal: number): CloneRecord {
  const value = parseJsonIfValid(text);
  if (!isRecord(value) || value.format !== 1 || value.seal !== seal) return new Map();
  return new Map(
    listOf(value.projects).filter(isRecord).map((
      each,
    ) => [String(each.prefix), parseConsent(each)]),
  );
}

export function formatRecord(record: CloneRecord, seal: number): string {
  const projects = Array.from(record, ([prefix, consent]) => ({
    prefix,
    ...Object.fromEntries(Object.entries(consent).map(([key, set]) => [key, [...set]])),
  }));
  return JSON.stringify({ format: 1, seal, projects });
}

export function hasRecord({ clone }: Places): boolean {
  return lstatIfAny(join(clone, RECORD_FILE.name)) !== undefined;
}

export function readRecord(places: ClonePlace): CloneRecord {
  return readRecordFile(RECORD_FILE, places);
}

export function readConsent(places: Places): Consent {
  return consentIn(readRecord(places), places.prefix);
}

export async function changeRecord(
  places: Places,
  reporter: Reporter,
  change: (record: CloneRecord) => void,
): Promise<void> {
  await changeRecordFile(RECORD_FILE, places, reporter, change);
}

export async function noteHashes(
  places: Places,
  reporter: Reporter,
  kind: HashKind,
  hashes: ReadonlySet<string>,
): Promise<void> {
  if (hashes.size === 0) return;
  await changeRecord(places, reporter, (record) => {
    const consent = consentIn(record, places.prefix);
    consent[kind] = consent[kind].union(hashes);
  });
}
