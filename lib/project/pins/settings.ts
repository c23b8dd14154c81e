// conta.toml, read.
import { fileURLToPath } from "node:url";
import { parse as parseToml, TomlError } from "smol-toml";
import { ContaError, UsageError } from "../../base/errors.ts";
import { conflictLine, isRecord, printable, quote } from "../../base/text.ts";
import { parseLocation } from "../../net/location.ts";
import type { StoreSettings } from "../../net/s3/access.ts";
import { isRegion, parseEndpoint } from "../../net/s3/address.ts";
import { SETTINGS_FILE } from "../find.ts";
import { canonicalName, projectNameProblem } from "./names.ts";
import { patternProblem } from "./patterns.ts";

export interface ProjectStore extends Omit<StoreSettings, "trust"> {
  /** As it is written in the file. */
  location: string;
  /** The working tree that a relative folder starts from, if it is not the present one. */
  top?: string;
}

export interface ProjectSettings {
  /** Where `status` and `add` look for new files. */
  folders: string[];
  /** Files that they look for everywhere else. */
  patterns: string[];
  entryPoints: string[];
  stores: ProjectStore[];
}

/** As `store add` takes it. */
export function describeStore({ location, endpoint, region, profile }: ProjectStore): string {
  const options = Object.entries({ endpoint, region, profile }).filter(([, text]) => text);
  return printable([location, ...options.map(([key, text]) => `--${key} ${text}`)].join(" "));
}

/** What an editor or a web page puts in, and the eye misses. */
const HINTS: [RegExp, string][] = [
  [/[“”‘’]/, ' (use straight "quotes")'],
  [/\r./, " (save it with LF or CRLF line ends)"],
  [/\u00a0/, " (it has a no-break space: type a plain one)"],
  [/^```/, " (remove the Markdown fence)"],
];
const STORE_KEYS = ["url", "endpoint", "region", "profile"];

/** Relative paths start from `root`. A mistake is reported by line. */
export function parseSettings(source: string, root: string): ProjectSettings {
  const text = source.replace(/^\ufeff/, "");
  const { folders = [], patterns = [], index = [], store = [], ...others } = parseTable(text);
  const at = <T>(key: string, nthStore: number | undefined, read: () => T): T => {
    try {
      return read();
    } catch (cause) {
      if (!(cause instanceof ContaError)) throw cause;
      throw new ContaError(`${SETTINGS_FILE}:${lineOf(text, key, nthStore)}: ${cause.message}`);
    }
  };
  for (const key of Object.keys(others)) {
    at(
      key,
      undefined,
      () =>
        refuse(`${quote(key)} is not a setting: there are folders, patterns, index and [[store]]`),
    );
  }
  const tables = at(
    "store",
    undefined,
    () =>
      Array.isArray(store) && store.every(isRecord)
        ? store
        : refuse("write [[store]], with a url below it"),
  );
  return {
    folders: at("folders", undefined, () => strings(folders, "folders").map(parseFolder)),
    patterns: at("patterns", undefined, () => strings(patterns, "patterns").map(parsePattern)),
    entryPoints: at("index", undefined, () =>
      strings(index, "index").map((location) => {
        const url = parsePublicLocation(location, root);
        return url.protocol === "file:" ? fileURLToPath(url) : location;
      })),
    stores: tables.map((table, nth) => {
      const field = (key: string): string | undefined =>
        at(key, nth, () => storeField(key, table[key]));
      Object.keys(table).forEach(field);
      const location = field("url") ?? at("store", nth, () => refuse("this store needs a url"));
      const url = at("url", nth, () => parsePublicLocation(location, root));
      return {
        location,
        url,
        endpoint: field("endpoint"),
        region: field("region"),
        profile: field("profile"),
      };
    }),
  };
}

function parseTable(text: string): Record<string, unknown> {
  const conflict = conflictLine(text);
  if (conflict) {
    refuse(`${SETTINGS_FILE}:${conflict}: has git's conflict markers: resolve the merge`);
  }
  try {
    return parseToml(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message repeats the lines, which may hold a secret.
    const mistake = error.message.split("\n")[0].replace("Invalid TOML document: ", "");
    const line = text.split("\n")[error.line - 1] ?? "";
    const [, hint = ""] = HINTS.find(([pattern]) => pattern.test(line)) ?? [];
    return refuse(`${SETTINGS_FILE}:${error.line}: not valid TOML: ${printable(mistake)}${hint}`);
  }
}

function refuse(problem: string): never {
  throw new ContaError(problem);
}

function strings(value: unknown, key: string): string[] {
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return value;
  return refuse(`${key} must be a list of strings, such as ["data"]`);
}

export function parseFolder(text: string): string {
  const problem = text.includes("\\") ? 'has a backslash: write "/"' : projectNameProblem(text);
  return problem ? refuse(`the folder ${quote(text)} ${problem}`) : canonicalName(text);
}

export function parsePattern(text: string): string {
  const problem = patternProblem(text);
  return problem ? refuse(`the pattern ${quote(text)} ${problem}`) : text;
}

/** The two settings that say which files are conta's. */
export const LIST_KEYS = ["folders", "patterns"] as const;
export type ListKey = typeof LIST_KEYS[number];

export function storeField(key: string, value: unknown): string | undefined {
  if (!STORE_KEYS.includes(key)) {
    const next = ["folders", "patterns", "index"].includes(key)
      ? "move it above the first [[store]]"
      : `there are ${STORE_KEYS.join(", ")}, and credentials stay out of this file`;
    refuse(`${quote(key)} is not a setting of a store: ${next}`);
  }
  if (value === undefined) return undefined;
  if (typeof value !== "string" || value === "") return refuse(`${key} must be a string`);
  if (key === "endpoint") parseEndpoint(value, "the endpoint");
  if (key === "region" && !isRegion(value)) refuse(`${quote(value)} is not a region`);
  return value;
}

/** The file is committed, so it may hold no secret. */
export function parsePublicLocation(location: string, folder: string): URL {
  const url = parseLocation(location, "the location", folder);
  if (!url.username && !url.password && !url.search && !url.hash) return url;
  throw new UsageError(
    `a location in ${SETTINGS_FILE} may hold no login or query, since the file is committed: ` +
      `put the login in CONTA_AUTH_TOKENS or .netrc`,
  );
}

/** The parser gives no positions, so the key is looked for: at the top, or in that store's table. */
function lineOf(text: string, key: string, nthStore: number | undefined): number {
  const lines = text.split("\n");
  const headers = [...lines.keys()].filter((at) => /^\s*\[\[\s*store\s*\]\]/.test(lines[at]));
  const from = nthStore === undefined ? 0 : headers[nthStore] ?? 0;
  const keyOf = (line: string): string | undefined => /^[\s["']*([^\s"'=.\]]*)/.exec(line)?.[1];
  return Math.max(from, lines.findIndex((line, at) => at >= from && keyOf(line) === key)) + 1;
}
