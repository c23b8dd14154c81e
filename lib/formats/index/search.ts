export interface Searchable {
  description: string;
  sha1: string;
  sha256: string;
  shards: readonly { id: string }[];
}

export interface Hit<T> {
  entry: T;
  /** What matched, where it was not the description. `digits` is how much of a hash did. */
  by?: { field: "sha1" | "sha256"; digits: number } | { field: "shard" };
}

/**
 * The search of `conta search` and of the explorer page, which embeds it: it may use nothing from
 * outside its own body.
 */
export function searchIn<T extends Searchable>(entries: readonly T[]): (query: string) => Hit<T>[] {
  const fold = (text: string): string =>
    text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().toUpperCase().toLowerCase()
      .replaceAll("ς", "σ");
  const descriptions = entries.map(({ description }) => fold(description));

  function byHash(entry: T, start: string): Hit<T>["by"] {
    if (entry.sha256.startsWith(start)) return { field: "sha256", digits: start.length };
    if (entry.sha1.startsWith(start)) return { field: "sha1", digits: start.length };
  }

  /** A whole hash settles it, whatever was pasted around it. */
  function byWholeHashes(query: string): Hit<T>[] {
    const hashes = new Set(query.match(/(?<![0-9a-f])([0-9a-f]{64}|[0-9a-f]{40})(?![0-9a-f])/g));
    return entries.flatMap((entry) => {
      const hash = [entry.sha256, entry.sha1].find((each) => hashes.has(each));
      return hash ? [{ entry, by: byHash(entry, hash) }] : [];
    });
  }

  function byWords(query: string): Hit<T>[] {
    const words = query.replace(/\b(conta|sha-?1|sha-?256):\s*(?=["']?[0-9a-f]{4})/g, "").split(
      /\s+/,
    ).map((word) => ({
      word,
      // Fewer digits would match by chance, as the 1 of "train 1" would.
      start: /^["'`]?([0-9a-f]{4,})["'`,;…]*$/.exec(word)?.[1],
    }));
    return entries.flatMap((entry, at) => {
      let by: Hit<T>["by"];
      for (const { word, start } of words) {
        if (descriptions[at].includes(word)) continue;
        const isShard = entry.shards.some(({ id }) =>
          fold(id).startsWith(word) && (word.length > 2 || fold(id) === word)
        );
        by = (start && byHash(entry, start)) || (isShard ? by ?? { field: "shard" } : undefined);
        if (!by) return [];
      }
      return [{ entry, by }];
    });
  }

  return (query) => {
    const exact = byWholeHashes(fold(query));
    return exact.length > 0 ? exact : byWords(fold(query));
  };
}
