// `conta import pooch`: reads a registry of "name hash [url]" lines into URL pins.
import { createHash } from "node:crypto";
import { mapUntilFailure } from "../../base/concurrency.ts";
import { ContaError, UsageError } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import { printable, quote } from "../../base/text.ts";
import { downloadOnce } from "../../client/download_once.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import { readTextIfAny } from "../../disk/read.ts";
import { admitFile } from "../../formats/objects/admit.ts";
import type { UrlSettings } from "../../formats/urls/job.ts";
import { encodePath } from "../../net/location.ts";
import { observe } from "../../streams/bytes.ts";
import { requirePublicUrl } from "../add_url.ts";
import type { Connection } from "../connect.ts";
import type { Edit } from "../edit.ts";
import { trackedFiles } from "../git/run.ts";
import { pinNameProblem } from "../pins/names.ts";
import { refuseNested } from "../files/nested.ts";
import { AFTER_LINE_END, NOTHING_WRITTEN } from "../pins/text.ts";
import { foldersOfTheirOwn } from "./grouping.ts";

export interface RegistryEntry {
  line: number;
  name: string;
  algorithm: string;
  hex: string;
  url?: string;
}

const HEX_DIGITS = new Map([["md5", 32], ["sha1", 40], ["sha256", 64], ["sha512", 128]]);
/** Words are split as a shell does. */
const WORD = /(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s"'\\])+/g;

export function parseRegistry(text: string, file: string): RegistryEntry[] {
  const findings = new Findings(false);
  const entries = text.split(AFTER_LINE_END).flatMap((source, index) => {
    if (/^\s*(#|$)/.test(source)) return [];
    const [name, hash = "", url, extra] = source.match(WORD)?.map(unquoted) ?? [];
    const [, algorithm = "sha256", hex = ""] =
      /^(?:(\w+):)?([0-9a-f]+)$/.exec(hash.toLowerCase()) ?? [];
    if (
      extra === undefined && !source.replace(WORD, "").trim() &&
      HEX_DIGITS.get(algorithm) === hex.length
    ) {
      return [{ line: index + 1, name, algorithm, hex, url }];
    }
    findings.problems.add(
      `${printable(file)}:${index + 1}: expected a name, a hash (${
        [...HEX_DIGITS.keys()].join(", ")
      }) and at most a URL`,
    );
    return [];
  });
  findings.throwIfAny(NOTHING_WRITTEN);
  return entries;
}

function unquoted(word: string): string {
  return word.replace(
    /"((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)/g,
    (_all, double?: string, single?: string, escaped?: string) =>
      double?.replace(/\\(["\\])/g, "$1") ?? single ?? escaped ?? "",
  );
}

/** The names start from the working directory. Resolves to how many were pinned. */
export async function importPooch(
  edit: Edit,
  { settings }: Connection,
  file: string,
  { baseUrl, keepQuery }: { baseUrl?: string; keepQuery: boolean },
): Promise<number> {
  const text = readTextIfAny(file);
  if (text === undefined) throw new ContaError(`there is no registry ${quote(file)}`);
  const tracked = trackedFiles(edit.project.root);
  const entries = parseRegistry(text, file).map((entry) => {
    const where = `${printable(file)}:${entry.line}: ${quote(entry.name)}`;
    const url = entry.url?.replaceAll(" ", "%20") ??
      (baseUrl && `${baseUrl.replace(/\/$/, "")}/${encodePath(entry.name)}`);
    if (!url) throw new UsageError(`${where} has no URL of its own: give --base-url`);
    requirePublicUrl(url, keepQuery);
    const problem = pinNameProblem(entry.name);
    if (problem) throw new ContaError(`${where} ${problem}`);
    const name = edit.project.nameOf(entry.name);
    if (tracked.has(name)) {
      throw new ContaError(`${where} is a file that git tracks: import in another folder`);
    }
    return { ...entry, name, url };
  });
  refuseNested(edit.project, entries.map(({ name }) => name));

  await mapUntilFailure(entries, filesAtOnce(settings.jobs), async (entry) => {
    const hex = entry.algorithm === "sha256"
      ? entry.hex
      : await sha256ByDownload(edit, settings, entry);
    const pinned = edit.list.pins.get(entry.name)?.reference.hex ?? hex;
    if (pinned !== hex) {
      throw new ContaError(
        `${quote(entry.name)} is already pinned to another hash: unpin it with "conta rm" first`,
      );
    }
    edit.list.set(entry.name, { kind: "sha256", hex }, entry.url);
    edit.markClaimed(hex);
  });
  edit.addFolders(foldersOfTheirOwn(edit, entries.map(({ name }) => name)));
  await edit.save();
  return entries.length;
}

/** A pin needs a SHA-256, so a file that the registry knows by another hash has to be seen. */
async function sha256ByDownload(
  edit: Edit,
  settings: UrlSettings,
  { name, algorithm, hex, url }: RegistryEntry & { url: string },
): Promise<string> {
  using content = await downloadOnce(settings, edit.services, url, { allowHtml: true });
  const digest = createHash(algorithm);
  const observed = content.stream().pipeThrough(observe((chunk) => digest.update(chunk)));
  const file = { content: observed, executable: false, size: content.digests.size };
  const object = await admitFile(edit.services.cache, file, () => {
    const found = digest.digest("hex");
    if (found === hex) return;
    throw new ContaError(
      `${
        quote(name)
      } has the ${algorithm} ${found} at its URL, not the registry's. Nothing was pinned.`,
    );
  });
  edit.markOwn(object.hash);
  return object.hash;
}
