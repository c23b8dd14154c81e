// Which neighbouring ranges of a file are worth one request.
import type { Span } from "./headers.ts";

export interface Joining {
  /** No gap wider than this is read for nothing. */
  widestGap: number;
  /** Nor more than this in all. The narrowest gaps are closed first. */
  mostWaste?: number;
  longest?: number;
}

export function joinNeighbours<T extends Span>(
  items: readonly T[],
  { widestGap, mostWaste = Infinity, longest = Infinity }: Joining,
): (Span & { items: T[] })[] {
  const sorted = items.toSorted((a, b) => a.start - b.start);
  let reached = 0;
  const gaps = sorted.map(({ start, end }, at) => {
    const width = Math.max(0, start - reached);
    reached = Math.max(reached, end);
    return { at, width };
  }).slice(1);

  const closed = new Set<number>();
  let waste = 0;
  for (const { at, width } of gaps.sort((a, b) => a.width - b.width)) {
    waste += width;
    if (width > widestGap || waste > mostWaste) break;
    closed.add(at);
  }

  const groups: (Span & { items: T[] })[] = [];
  for (const [at, item] of sorted.entries()) {
    const last = groups.at(-1);
    if (last && closed.has(at) && item.end - last.start <= longest) {
      last.end = Math.max(last.end, item.end);
      last.items.push(item);
    } else {
      groups.push({ start: item.start, end: item.end, items: [item] });
    }
  }
  return groups;
}
