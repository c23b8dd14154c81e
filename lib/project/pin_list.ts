// Pin lists as text: the lines that sha256sum prints, or a JSON list of {"description", "hash"}.
import { posix } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import { ContaError, messageOf } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import { printable, quote } from "../base/text.ts";
import { matches, parseReference, type Reference } from "../client/reference.ts";
import { appendDescriptions, parseDescriptions } from "../formats/index/descriptions.ts";
import type { Digests } from "../streams/digests.ts";

export const NOTHING_WRITTEN = "Nothing was written. Mend the list, then run the command again.";

export interface Pin {
  line: number;
  reference: Reference;
  /** As written, with escapes undone. */
  name: string;
}

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r" };
/** Keeps each line's ending with it, whichever system wrote it. */
const AFTER_LINE_END = /(?<=\n|\r(?!\n))/;

export function formatPinLine(reference: string, name: string): string {
  const escaped = name.replace(/[\\\n\r]/g, (character) => ESCAPES[character]);
  return `${escaped === name ? "" : "\\"}${reference}  ${escaped}`;
}

/** Also after a comment or a Markdown fence, so that the mistake is named as one in JSON. */
function isJson(text: string): boolean {
  return /^\s*(?:(?:\/\/|```).*[\r\n]\s*)?[[{]/.test(text);
}

/** Every line that cannot be read is reported, by number. */
export function parsePins(text: string, file: string): Pin[] {
  const findings = new Findings();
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
        return { reference: parseReference(hash), name: unambiguous(description, false) };
      })
    )
    : text.split(AFTER_LINE_END).flatMap((line, index) =>
      /^\s*(#|$)/.test(line) ? [] : read(index + 1, () => parseLine(line))
    );
  findings.throwIfAny(NOTHING_WRITTEN);
  return pins;
}

function parseLine(text: string): Omit<Pin, "line"> {
  const line = text.trimStart().replace(/[\r\n]+$/, "");
  const fields = (
    /^(?<escaped>\\?)SHA(?:1|256) ?\((?<name>.+)\) ?= ?(?<reference>\S+)\s*$/s.exec(line) ??
      /^(?<escaped>\\?)(?<reference>\S+)[ \t][ *]?(?<name>.+)$/s.exec(line)
  )?.groups;
  if (!fields) throw new ContaError("expected a hash, two spaces and a path");
  const reference = parseReference(fields.reference);
  const name = !fields.escaped ? fields.name : fields.name.replace(/\\.?/gs, (escape) => {
    const character = Object.keys(ESCAPES).find((key) => ESCAPES[key] === escape);
    if (!character) {
      throw new ContaError(`${quote(escape)} is not one of the escapes \\\\, \\n and \\r`);
    }
    return character;
  });
  return { reference, name: unambiguous(name, fields.escaped !== "") };
}

/** Refuses the names that are more likely a slip than a file's real name. */
export function unambiguous(name: string, escaped: boolean): string {
  if (/^[^\S\r\n]|[^\S\r\n]$/.test(name)) {
    throw new ContaError(`the path ${quote(name)} starts or ends with a space: remove it`);
  }
  if (!escaped && name.includes("\\")) {
    throw new ContaError(`the path ${quote(name)} has a backslash: write "/" between folders`);
  }
  return name;
}

/** `text` with each of `files` pinned under its name. All other lines stay as they are. */
export function withPins(text: string, file: string, files: ReadonlyMap<string, Digests>): string {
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
    for (const { index, digests } of changed) {
      body = applyEdits(body, modify(body, [index, "hash"], digests.sha1, {}));
    }
    return bom +
      appendDescriptions(
        body,
        added.map(([description, { sha1 }]) => ({ description, hash: sha1 })),
      );
  }
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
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
