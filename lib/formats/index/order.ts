import { caseFold } from "unicode-case-folding";
import { compareCodePoints } from "../../base/text.ts";

/**
 * One string that sorts as its parts do: text, number, text and so on. Two NULs end a text, so that
 * it comes before any that it starts, and a number comes after its length.
 */
function sortKey(description: string): string {
  return description.split(/([0-9]+)/).map((part, at) => {
    if (at % 2 === 0) {
      return (/^[ -~]*$/.test(part) ? part.toLowerCase() : caseFold(part)).replaceAll(
        "\0",
        "\0\x01",
      );
    }
    const digits = part.replace(/^0+/, "");
    return `\0\0${String(digits.length).padStart(9, "0")}${digits}`;
  }).join("");
}

/** By description, ignoring case and with numbers by value: Train-2 comes before train-10. */
export function inNaturalOrder<T extends { description: string; sha1: string }>(
  items: Iterable<T>,
): T[] {
  return Array.from(items, (item) => ({ item, key: sortKey(item.description) }))
    .sort((a, b) =>
      compareCodePoints(a.key, b.key) ||
      compareCodePoints(a.item.description, b.item.description) ||
      compareCodePoints(a.item.sha1, b.item.sha1)
    )
    .map(({ item }) => item);
}
