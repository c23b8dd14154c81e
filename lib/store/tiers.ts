const FACTOR = 4;

/**
 * Which of many small things to join into one. Things are in one tier if their sizes have as many
 * digits in base four, and a tier of four is joined with all below it. So few are left, and each
 * unit is written again only once for each tier.
 */
export function worthJoining<T>(items: readonly T[], sizeOf: (item: T) => number): T[] {
  const tierOf = (size: number): number => Math.max(1, size).toString(FACTOR).length;
  const tiers = Map.groupBy(items, (item) => tierOf(sizeOf(item)));
  let chosen: T[] = [];
  const below: T[] = [];
  for (const [tier, members] of [...tiers].sort(([a], [b]) => a - b)) {
    // What is being joined already may land in this tier, and fill it.
    const joinedSize = chosen.reduce((sum, item) => sum + sizeOf(item), 0);
    const arrivals = chosen.length > 0 && tierOf(joinedSize) >= tier ? 1 : 0;
    for (const member of members) below.push(member);
    if (members.length + arrivals >= FACTOR) chosen = [...below];
  }
  return chosen;
}
