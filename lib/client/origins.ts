/** Where a miss looks, in this order. */
export interface Origins {
  repositories: readonly URL[];
  entryPoints: readonly string[];
  /** Present in a project: the URL that its pin list gives a SHA-256, if any. */
  sourceOf?(sha256: string): string | undefined;
  /** Gathers the hashes that came in this run: from those URLs, and by the `href` of each repository. */
  fetched?: { fromUrl: Set<string>; fromStore: Map<string, Set<string>> };
}

export function noteFetched({ fetched }: Origins, repository: URL, hash: string): void {
  fetched?.fromStore.getOrInsert(repository.href, new Set()).add(hash);
}
