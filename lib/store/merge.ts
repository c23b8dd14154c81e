// Merges catalogues as they pile up, so that a reader opens few.
import {
  bitsFor,
  blockNumberOf,
  type Entry,
  formatCatalogue,
} from "../formats/bundles/catalogue.ts";
import { DataError, ignore } from "../base/errors.ts";
import type { Catalogues } from "./catalogues.ts";
import type { OpenCatalogue } from "./open_catalogue.ts";
import { worthJoining } from "./tiers.ts";

/** Decoded. A larger one is left as it is, which keeps a merge short and its result fit for one PUT. */
const LARGEST_MERGED = 12 * 1024 * 1024;
/** Of a catalogue that is being merged, this many blocks are read at a time. */
const BLOCKS_A_READ = 16;

/** Gives the entries that are to stand in for some of those in `catalogues`, by `placeKey`. */
export type Rewrite = (catalogues: readonly OpenCatalogue[]) => Promise<Map<string, Entry>>;

export function placeKey({ hash, piece }: Entry): string {
  return `${hash} ${piece.bundle.name} ${piece.start}`;
}

/** The merged ones stay until `removeReplaced`. */
export async function mergeIfDue(catalogues: Catalogues, rewrite?: Rewrite): Promise<void> {
  const live = await catalogues.live();
  const due = (): OpenCatalogue[] =>
    worthJoining(
      live.filter((each) => isMergeable(each) && !catalogues.damaged.has(each.name)),
      ({ head }) => head.entries,
    );
  // Read through first, since the result must never replace what it could not read.
  for (const each of due()) await catalogues.tolerating(each.name, each.check());
  const chosen = due();
  if (chosen.length === 0) return;

  const moved = await rewrite?.(chosen);
  const bits = Math.max(
    bitsFor(chosen.reduce((sum, each) => sum + each.decodedSize, 0)),
    ...chosen.map(({ head }) => head.bits),
  );
  const readers = chosen.map((each) => blockReader(each, bits));
  async function entriesIn(block: number): Promise<Entry[]> {
    const entries = (await Promise.all(readers.map((read) => read(block)))).flat()
      .map((entry) => moved?.get(placeKey(entry)) ?? entry);
    return [...new Map(entries.map((entry) => [placeKey(entry), entry])).values()];
  }
  const older = chosen.flatMap(({ name, head }) => [name, ...head.replaces]);
  const replaces = [...new Set(older).intersection(catalogues.files)];
  await catalogues.write(await formatCatalogue(bits, replaces, entriesIn));
}

/** conta writes none with far more or far fewer blocks than its size calls for. */
function isMergeable({ decodedSize, head }: OpenCatalogue): boolean {
  return decodedSize <= LARGEST_MERGED && Math.abs(head.bits - bitsFor(decodedSize)) <= 2;
}

/** Gives a catalogue's share of each block of one with more `bits`, when asked in order. */
function blockReader(catalogue: OpenCatalogue, bits: number): (block: number) => Promise<Entry[]> {
  const { head } = catalogue;
  let held = new Map<number, Entry[]>();
  let readUpTo = 0;
  return async (block) => {
    const own = block >> (bits - head.bits);
    if (own >= readUpTo) {
      readUpTo = Math.min(own + BLOCKS_A_READ, head.blocks.length);
      const entries = await catalogue.entries(own, readUpTo);
      held = Map.groupBy(entries, ({ hash }) => blockNumberOf(hash, bits));
    }
    return held.get(block) ?? [];
  };
}

/** For a folder of this machine's, which needs no list. */
export async function addAndMerge(
  catalogues: Catalogues,
  entries: readonly Entry[],
): Promise<void> {
  if (entries.length === 0) return;
  await catalogues.add(entries);
  // Another process may be at the same work, and take a catalogue away.
  await mergeIfDue(catalogues).catch(ignore(DataError));
  await catalogues.removeReplaced();
}
