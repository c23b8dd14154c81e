/** Where a miss looks, in this order. */
export interface Origins {
  repositories: readonly URL[];
  entryPoints: readonly string[];
  /** Present in a project: the URL that its pin list gives a SHA-256, if any. */
  sourceOf?(sha256: string): string | undefined;
  /** Gathers the hashes that came from those URLs in this run. */
  fetchedFromUrl?: Set<string>;
}
