import { caseFold } from "unicode-case-folding";
import { inNaturalOrder } from "../formats/index/order.ts";
import type { Entry } from "../formats/index/published.ts";

/** The entries that match every word, in the description or as the start of a hash. */
export function searchEntries(entries: readonly Entry[], words: readonly string[]): Entry[] {
  const fold = (text: string): string => caseFold(text).normalize();
  const tests = words.flatMap((word) => fold(word).split(/\s+/)).map((word) => ({
    word,
    // Fewer digits would match by chance, as the 1 of "train 1" would.
    prefix: /^(?:(?:conta|sha1|sha256):)?([0-9a-f]{4,})$/.exec(word)?.[1],
  }));
  return inNaturalOrder(entries.filter(({ description, sha1, sha256 }) => {
    const text = fold(description);
    return tests.every(({ word, prefix }) =>
      text.includes(word) ||
      (prefix !== undefined && (sha256.startsWith(prefix) || sha1.startsWith(prefix)))
    );
  }));
}
