// A pin list as the lines that sha256sum prints, with or without a PGP signature around them.
import { ContaError, messageOf } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import { conflictLine, printable, quote } from "../../base/text.ts";
import type { Reference } from "../../client/reference.ts";
import { parsePinLine } from "./line.ts";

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

export function isClearsigned(text: string): boolean {
  return /^\s*-----BEGIN PGP SIGNED MESSAGE-----/.test(text);
}

/** Every line that cannot be read is reported, by number. */
export function parsePinLines(text: string, file: string): Pin[] {
  const conflict = conflictLine(text);
  if (conflict) {
    throw new ContaError(
      `${
        printable(file)
      }:${conflict}: has git's conflict markers. Keep the right lines and remove the markers.`,
    );
  }
  const findings = new Findings(false);
  const pins: Pin[] = [];
  for (const [index, line] of signedLines(text).entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    try {
      const { reference, name } = parsePinLine(line);
      pins.push({ line: index + 1, reference, name });
    } catch (error) {
      findings.problems.add(`${printable(file)}:${index + 1}: ${messageOf(error)}`);
    }
  }
  if (pins.length === 0 && findings.problems.size > 5 && !/[0-9a-f]{40}/i.test(text)) {
    throw new ContaError(
      `${quote(file)} is not a pin list: no line has a hash and a path, as sha256sum prints them.`,
    );
  }
  findings.throwIfAny(NOTHING_WRITTEN);
  return pins;
}

/** The lines of `text`. Those of a PGP signature around it are blanked, so that the numbers hold. */
function signedLines(text: string): string[] {
  const lines = text.split(/\r\n|[\r\n]/);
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
