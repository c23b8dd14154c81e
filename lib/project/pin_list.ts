// Pin lists as text: the lines that sha256sum prints, or a JSON list of {"description", "hash"}.
import { posix } from "node:path";
import { ContaError, messageOf } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import { conflictLine, newlineOf, printable, quote } from "../base/text.ts";
import { matches, parseReference, type Reference } from "../client/reference.ts";
import {
  appendDescriptions,
  parseDescriptions,
  withHashes,
} from "../formats/index/descriptions.ts";
import type { Digests } from "../streams/digests.ts";
import { formatPinLine, parsePinLine, withoutSlips } from "./pin_line.ts";

export const NOTHING_WRITTEN = "Nothing was written. Mend the list, then run the command again.";

export interface Pin {
  line: number;
  reference: Reference;
  /** As written, with escapes undone. */
  name: string;
}

/** Keeps each line's ending with it, whichever system wrote it. */
export const AFTER_LINE_END = /(?<=\n|\r(?!\n))/;

/** Also after a comment or a Markdown fence, so that the mistake is named as one in JSON. */
export function isJson(text: string): boolean {
  return /^\s*(?:(?:\/\/|```).*[\r\n]\s*)?[[{]/.test(text);
}

/** Every line that cannot be read is reported, by number. */
export function parsePins(text: string, file: string): Pin[] {
  const conflict = conflictLine(text);
  if (conflict) {
    throw new ContaError(
      `${
        printable(file)
      }:${conflict}: has git's conflict markers. Keep the right lines and remove ` +
        `the markers. After "conta hooks install", only two changes to one path conflict.`,
    );
  }
  const findings = new Findings(false);
  const read = (line: number, parse: () => Omit<Pin, "line">): Pin[] => {
    try {
      return [{ line, ...parse() }];
    } catch (error) {
      findings.problems.add(`${printable(file)}:${line}: ${messageOf(error)}`);
      return [];
    }
  };
  const pins = isJson(text)
    ? parseDescriptions(text, file).flatMap(({ line, description, hash }) =>
      read(line, () => {
        if (!description || !hash) {
          throw new ContaError('needs a "description" (the path) and a "hash"');
        }
        return { reference: parseReference(hash), name: withoutSlips(description) };
      })
    )
    : signedLines(text).flatMap((line, index) =>
      /^\s*(#|$)/.test(line) ? [] : read(index + 1, () => parsePinLine(line))
    );
  if (pins.length === 0 && findings.problems.size > 5 && !/[0-9a-f]{40}/i.test(text)) {
    throw new ContaError(
      `${quote(file)} is not a pin list: no line has a hash and a path, as sha256sum prints them.`,
    );
  }
  findings.throwIfAny(NOTHING_WRITTEN);
  return pins;
}

export function isClearsigned(text: string): boolean {
  return /^\s*-----BEGIN PGP SIGNED MESSAGE-----/.test(text);
}

/** The lines of `text`. Those of a PGP signature around it are blanked, so that the numbers hold. */
function signedLines(text: string): string[] {
  const lines = text.split(AFTER_LINE_END);
  if (!isClearsigned(text)) return lines;
  const find = (pattern: RegExp, from: number): number =>
    lines.findIndex((line, at) => at >= from && pattern.test(line));
  const start = find(/^\s*$/, find(/\S/, 0));
  const [signature, end] = [
    find(/^-----BEGIN PGP SIGNATURE/, 0),
    find(/^-----END PGP SIGNATURE/, 0),
  ];
  if (start < 0 || signature < start || end < signature || find(/\S/, end + 1) >= 0) {
    throw new ContaError(
      "the list's PGP signature is cut short, or has text after it: download it again",
    );
  }
  return lines.map((line, at) => at > start && at < signature ? line.replace(/^- /, "") : "");
}

/** `text` with each of `files` pinned under its name. All other lines stay as they are. */
export function withPins(text: string, file: string, files: ReadonlyMap<string, Digests>): string {
  if (isClearsigned(text)) {
    throw new ContaError(`${quote(file)} is signed, and an edit would break that`);
  }
  const pins = parsePins(text, file);
  const listed = new Set(pins.map(({ name }) => posix.normalize(name)));
  const added = [...files].filter(([name]) => !listed.has(name));
  const changed = pins.flatMap((pin, index) => {
    const digests = files.get(posix.normalize(pin.name));
    const isRight = digests && pin.reference.kind !== "object" && matches(pin.reference, digests);
    return digests && !isRight ? [{ pin, index, digests }] : [];
  });
  const [bom] = /^\ufeff?/.exec(text) ?? [""];
  let body = text.slice(bom.length);

  if (isJson(text)) {
    // The existing clients read such lists too, and take only a SHA-1.
    body = withHashes(body, new Map(changed.map(({ index, digests }) => [index, digests.sha1])));
    return bom +
      appendDescriptions(
        body,
        added.map(([description, { sha1 }]) => ({ description, hash: sha1 })),
      );
  }
  const newline = newlineOf(text);
  const lines = body.split(AFTER_LINE_END);
  for (const { pin, digests } of changed) {
    lines[pin.line - 1] = lines[pin.line - 1].replace(
      /[^\r\n]+/,
      () => formatPinLine(digests.sha256, pin.name),
    );
  }
  body = lines.join("");
  if (added.length > 0 && /[^\r\n]$/.test(body)) body += newline;
  return bom + body +
    added.map(([name, { sha256 }]) => formatPinLine(sha256, name) + newline).join("");
}
