// One line of a pin list, in the forms that sha256sum, BSD and OpenSSL print.
import { ContaError } from "../../base/errors.ts";
import { printable, quote } from "../../base/text.ts";
import { looksLikeReference, parseReference, type Reference } from "../../client/reference.ts";

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r" };
const TAGGED = /^(?<escaped>\\?)SHA(?:1|256|2-256) ?\((?<name>.+)\) ?= ?(?<reference>\S+)\s*$/is;
const PLAIN = /^(?<escaped>\\?)(?<reference>\S+)[ \t][ *]?(?<name>.+)$/s;

/** What else a name may be meant as, and how to write that meaning. */
const OTHER_MEANINGS: readonly [RegExp, string][] = [
  [/\s(#|\/\/|;|--\s)/, "if that is a comment, give it a line of its own that starts with #"],
  [/^["'`“‘].*["'`”’]$/s, "if the quotes are not part of the name, remove them"],
  [/(^|\s)\w+:\/\//, 'if that is its source, write "#url URL" on the line above'],
  [
    /^~(\/|$)|\$[{(A-Za-z_]|%[A-Z_]{3,}%/,
    "nothing is expanded here, so write the path below the list's folder",
  ],
  [/[*?]/, "a pin is one file and no pattern, so write its name"],
  [/[,;]$/, "if the last mark is a separator, remove it"],
  [/^-$/, "that is how sha256sum calls its stdin, so write the file's name"],
  [/\t|^\d+ {2,}/, "if those are columns, keep only the hash and the path"],
  [/^\s|^\p{Cf}|\p{Cf}$/u, "if the space or invisible character is a slip, remove it"],
];

/** A name that could be misread gets a "./" in front, which `sha256sum -c` reads too. */
export function formatPinLine(reference: string, name: string): string {
  const needsPrefix = !/^(\.?\/|\w[\w./-]*$)/.test(name) &&
    OTHER_MEANINGS.some(([pattern]) => pattern.test(name));
  const escaped = name.replace(/[\\\n\r]/g, (character) => ESCAPES[character]);
  const mark = escaped !== name || /\s$/.test(name) ? "\\" : "";
  return `${mark}${reference}  ${needsPrefix ? "./" : ""}${escaped}`;
}

export function parsePinLine(text: string): { reference: Reference; name: string } {
  const line = text.trimStart().replace(/[\r\n]+$/, "");
  const fields = (TAGGED.exec(line) ?? PLAIN.exec(line))?.groups;
  if (!fields) throw new ContaError("expected a hash, two spaces and a path");
  if (
    fields.reference.length !== 64 && !looksLikeReference(fields.reference) &&
    looksLikeReference(fields.name.split(/\s/)[0])
  ) {
    throw new ContaError(
      'the hash must come first. For a pooch registry, use "conta import pooch"',
    );
  }
  const reference = parseReference(fields.reference);
  const name = fields.escaped ? unescaped(fields.name) : withoutSlips(fields.name);
  if (name.endsWith("/") && reference.kind !== "object") {
    throw new ContaError(
      `${quote(name)} ends in "/", but this hash is a file's: write the file's name`,
    );
  }
  const other = /^(\.?\/|\w[\w./-]*$)/.test(name)
    ? undefined
    : OTHER_MEANINGS.find(([pattern]) => pattern.test(name));
  if (!other) return { reference, name };
  throw new ContaError(
    `the path ${quote(name)} is ambiguous: ${other[1]}; if the file really has that name, write ./${
      printable(name)
    }`,
  );
}

function unescaped(name: string): string {
  return name.replace(/\\.?/gs, (escape) => {
    const character = Object.keys(ESCAPES).find((key) => ESCAPES[key] === escape);
    if (character) return character;
    throw new ContaError(`${quote(escape)} is not one of the escapes \\\\, \\n and \\r`);
  });
}

/** Refuses the names that are far more likely a slip than a file's real name. */
export function withoutSlips(name: string): string {
  if (/^[^\S\r\n]|[^\S\r\n]$/.test(name)) {
    throw new ContaError(`the path ${quote(name)} starts or ends with a space: remove it`);
  }
  if (name.includes("\\")) {
    throw new ContaError(`the path ${quote(name)} has a backslash: write "/" between folders`);
  }
  return name;
}
