// The one record of what is pushed: for each store, what this clone has seen there.
import type { Reporter } from "../../base/reporter.ts";
import { isHex, isRecord, listOf, parseJsonIfValid } from "../../base/text.ts";
import type { Sighting } from "../../store/checks.ts";
import type { Places } from "./places.ts";
import { changeRecordFile, type ClonePlace, readRecordFile } from "./record_file.ts";
import type { Consent } from "./record.ts";

const PUSHED_FILE = { name: "pushed.json", parse: parsePushed, format: formatPushed };

/** Stands for the store of which an earlier release said only "pushed", and not where. */
export const SOME_STORE = "";

export interface StoreRecord {
  /** From its marker. */
  id: string | undefined;
  /** `store add` has named it, and has left it to the first push to make. */
  mayCreate: boolean;
  /** conta.toml has named it, so it is no mere mirror. */
  wasNamed: boolean;
  /** What a push has put or found there, and what a sync has fetched from it. */
  hashes: Set<string>;
  sightings: Map<string, Sighting>;
}

/** By each store's key. */
export type PushedRecord = Map<string, StoreRecord>;

export function storeIn(record: PushedRecord, key: string): StoreRecord {
  return record.getOrInsertComputed(key, () => parseStore({}));
}

export function isInAnyStore(record: PushedRecord, hash: string): boolean {
  return record.values().some(({ hashes }) => hashes.has(hash));
}

/**
 * Tells what awaits a push to the store `home`: what was pinned in this clone, and what is known
 * only from a store that the project has left. `named` are the keys of its stores now.
 */
export function unpushedTest(
  { own, claimed }: Pick<Consent, "own" | "claimed">,
  record: PushedRecord,
  home: string | undefined,
  named: readonly string[],
): (hash: string) => boolean {
  const isIn = (keys: readonly (string | undefined)[], hash: string): boolean =>
    keys.some((key) => key !== undefined && record.get(key)?.hashes.has(hash));
  const left = [...record].filter(([key, { wasNamed }]) => wasNamed && !named.includes(key))
    .map(([key]) => key);
  return (hash) =>
    !isIn([home], hash) &&
    (own.has(hash) || claimed.has(hash) || (isIn(left, hash) && !isIn(named, hash)));
}

function parseStore(fields: Record<string, unknown>): StoreRecord {
  const sightings = new Map<string, Sighting>();
  for (const [name, version, isRelied] of listOf(fields.sightings).map(listOf)) {
    if (typeof name !== "string" || typeof version !== "string") continue;
    sightings.set(name, { version, isRelied: isRelied === true });
  }
  return {
    id: isHex(fields.id, 32) ? fields.id : undefined,
    mayCreate: fields.mayCreate === true,
    wasNamed: fields.wasNamed === true,
    hashes: new Set(listOf(fields.hashes).filter((hash) => isHex(hash, 64))),
    sightings,
  };
}

/** What cannot be read says that nothing is pushed. */
export function parsePushed(text: string, seal: number): PushedRecord {
  const value = parseJsonIfValid(text);
  if (!isRecord(value) || value.format !== 1 || value.seal !== seal) return new Map();
  return new Map(
    listOf(value.stores).filter(isRecord).map((each) => [String(each.key), parseStore(each)]),
  );
}

export function formatPushed(record: PushedRecord, seal: number): string {
  const stores = Array.from(record, ([key, store]) => ({
    key,
    ...store,
    hashes: [...store.hashes],
    sightings: Array.from(
      store.sightings,
      ([name, { version, isRelied }]) => [name, version, isRelied],
    ),
  }));
  return JSON.stringify({ format: 1, seal, stores });
}

export function readPushed(places: ClonePlace): PushedRecord {
  return readRecordFile(PUSHED_FILE, places);
}

export async function changePushed(
  places: Places,
  reporter: Reporter,
  change: (record: PushedRecord) => void,
): Promise<void> {
  await changeRecordFile(PUSHED_FILE, places, reporter, change);
}
