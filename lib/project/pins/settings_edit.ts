// conta.toml, edited as text so that its comments and layout stay.
import { ContaError, ignoring } from "../../base/errors.ts";
import { newlineOf } from "../../base/text.ts";
import { SETTINGS_FILE } from "../find.ts";
import { type ListKey, parseSettings, type ProjectSettings } from "./settings.ts";

export const NEW_SETTINGS = "folders = [] # where status and add look for new files\n";

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`;
const ITEM_OR_COMMENT = new RegExp(String.raw`#.*|(${STRING})([ \t]*,[ \t]*)?`, "g");
const STORE_HEADER = /^[ \t]*\[\[\s*store\s*\]\]/;

/** JSON's escapes are TOML's too. */
function tomlString(text: string): string {
  return JSON.stringify(text).replaceAll("\x7f", "\\u007f");
}

export function withList(text: string, key: ListKey, wanted: readonly string[]): string {
  const present = parseSettings(text, "/")[key];
  const added = [...new Set(wanted).difference(new Set(present))].map(tomlString);
  if (added.length === 0 && present.every((item) => wanted.includes(item))) return text;

  let nth = 0;
  const edit = (_all: string, opening: string, items: string): string => {
    const kept = items.replace(
      ITEM_OR_COMMENT,
      (all, item?: string) => item && !wanted.includes(present[nth++]) ? "" : all,
    );
    return `${opening}${withItems(kept, added, newlineOf(text))}]`;
  };
  const list = new RegExp(
    String.raw`^(\ufeff?[ \t]*${key}[ \t]*=[ \t]*\[)((?:${STRING}|#.*|[^\]"'#])*)\]`,
    "m",
  );
  const edited = list.test(text)
    ? text.replace(list, edit)
    : `${key} = [${added.join(", ")}]${newlineOf(text)}${text.replace(/^\ufeff/, "")}`;
  return confirmed(
    edited,
    (settings) => new Set(settings[key]).symmetricDifference(new Set(wanted)).size === 0,
  );
}

function withItems(items: string, added: readonly string[], newline: string): string {
  if (!items.includes("\n")) {
    return [items.trim().replace(/,$/, ""), ...added].filter(Boolean).join(", ");
  }
  // At the front, where no comma or comment of the last item is in the way.
  const lines = added.map((item) => `  ${item},${newline}`).join("");
  return items.replace("\n", () => `\n${lines}`);
}

export function withStore(text: string, fields: Record<string, string | undefined>): string {
  const lines = Object.entries(fields).flatMap(([key, value]) =>
    value === undefined ? [] : `${key} = ${tomlString(value)}`
  );
  const gap = /(^|\n\s*\n)$/.test(text) ? [] : text.endsWith("\n") ? [""] : ["", ""];
  const edited = text + [...gap, "[[store]]", ...lines, ""].join(newlineOf(text));
  return confirmed(edited, ({ stores }) => stores.at(-1)?.location === fields.url);
}

export function withoutStore(text: string, nth: number): string {
  const count = parseSettings(text, "/").stores.length;
  let table = -1;
  const lines = text.split(/(?<=\n)/).filter((line) => {
    if (STORE_HEADER.test(line)) table++;
    return table !== nth || line.trimStart().startsWith("#");
  });
  return confirmed(lines.join(""), ({ stores }) => stores.length === count - 1);
}

/** TOML has other ways to say the same, and an edit that missed one must not be saved. */
function confirmed(text: string, isRight: (settings: ProjectSettings) => boolean): string {
  const settings = ignoring(ContaError, () => parseSettings(text, "/"));
  if (settings && isRight(settings)) return text;
  throw new ContaError(
    `cannot edit ${SETTINGS_FILE} in the form it has: write folders = ["…"], patterns = ["…"] and [[store]] tables`,
  );
}
