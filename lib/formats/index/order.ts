import { caseFold } from "unicode-case-folding";
import { compareCodePoints } from "../../base/text.ts";

/** Text, number, text, … and so two keys always hold the same type at the same place. */
type SortKey = (string | bigint)[];

function sortKey(description: string): SortKey {
  return description.split(/([0-9]+)/).map((part, at) => at % 2 ? BigInt(part) : caseFold(part));
}

function compareKeys(a: SortKey, b: SortKey): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    const [x, y] = [a[at], b[at]];
    if (x === y) continue;
    if (typeof x === "string" && typeof y === "string") return compareCodePoints(x, y);
    return x < y ? -1 : 1;
  }
  return a.length - b.length;
}

/** By description, ignoring case and with numbers by value: Train-2 comes before train-10. */
export function inNaturalOrder<T extends { description: string; sha1: string }>(
  items: Iterable<T>,
): T[] {
  return Array.from(items, (item) => ({ item, key: sortKey(item.description) }))
    .sort((a, b) =>
      compareKeys(a.key, b.key) || compareCodePoints(a.item.description, b.item.description) ||
      compareCodePoints(a.item.sha1, b.item.sha1)
    )
    .map(({ item }) => item);
}
