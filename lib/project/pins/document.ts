// A project's pin list, which conta keeps sorted. A comment moves with the pin below it.
import { ContaError } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import { compareCodePoints, newlineOf, quote } from "../../base/text.ts";
import { formatReference, type Reference } from "../../client/reference.ts";
import { LIST_FILE } from "../find.ts";
import { canonicalName, foldersAbove, projectNameProblem } from "./names.ts";
import { formatPinLine } from "./line.ts";
import { isClearsigned, isJson, NOTHING_WRITTEN, parsePinLines } from "./text.ts";

export interface ProjectPin {
  /** A plain file's SHA-256, or else an object. Either way `hex` is its ObjectHash. */
  reference: Reference;
  /** Where a third party publishes it. */
  url?: string;
  comments?: string[];
}

export type Side = "ours" | "theirs";

export const URL_LINE = /^\s*#url\s+(\S+)\s*$/i;

export class PinDocument {
  readonly pins = new Map<string, ProjectPin>();
  /** The paths that both sides of a merge changed, each with the other side's pin. `pins` has ours. */
  readonly conflicts = new Map<string, ProjectPin | undefined>();
  /** It was read from a file that git has left in conflict. */
  isUnmerged = false;
  /** The comments before the first pin, and those after the last. */
  header: string[] = [];
  footer: string[] = [];
  newline = "\n";
  /** Those of removed pins, by the name at which they stood. */
  readonly #orphans = new Map<string, string[]>();

  static parse(text: string): PinDocument {
    if (isJson(text) || isClearsigned(text)) {
      throw new ContaError(
        `${LIST_FILE} must have plain lines in a project, as sha256sum prints them`,
      );
    }
    const document = new PinDocument();
    document.newline = newlineOf(text);
    const lines = text.replace(/^\ufeff/, "").split(/\r\n|[\r\n]/);
    if (lines.at(-1) === "") lines.pop();
    const findings = new Findings(false);
    const lineOf = new Map<string, number>();
    let previous = 0;
    for (const { line, name: written, reference } of parsePinLines(text, LIST_FILE)) {
      const name = canonicalName(written);
      let above = lines.slice(previous, line - 1).map((each) => each.trimEnd());
      if (previous === 0) document.header = above.splice(0, headerLength(above));
      previous = line;
      const url = above.map((each) => URL_LINE.exec(each)?.[1]).findLast(Boolean);
      const earlier = document.pins.get(name);
      const problem = projectNameProblem(written) ??
        pinProblem({ reference, url }, earlier, lineOf.get(name));
      if (problem) findings.problems.add(`${LIST_FILE}:${line}: ${quote(written)} ${problem}`);
      if (above.length > 0) above = above.filter((each) => !URL_LINE.test(each));
      const comments = earlier?.comments?.concat(above) ?? above;
      document.pins.set(name, { reference, url: url ?? earlier?.url, comments });
      lineOf.set(name, line);
    }
    const rest = lines.slice(previous).map((each) => each.trimEnd());
    if (previous === 0) document.header = rest;
    else document.footer = rest;
    for (const [name, outer] of document.nested()) {
      findings.problems.add(
        `${LIST_FILE}:${lineOf.get(name)}: ${quote(name)} lies under ${quote(outer)}, which line ${
          lineOf.get(outer)
        } pins`,
      );
    }
    findings.throwIfAny(NOTHING_WRITTEN);
    return document;
  }

  set(name: string, reference: Reference, url?: string): void {
    this.pins.set(name, { reference, url, comments: this.pins.get(name)?.comments });
    this.conflicts.delete(name);
  }

  delete(name: string): void {
    const comments = this.pins.get(name)?.comments;
    if (comments?.length) this.#orphans.set(name, comments);
    this.pins.delete(name);
    this.conflicts.delete(name);
  }

  settle(name: string, side: Side): void {
    const pin = (side === "ours" ? this.pins : this.conflicts).get(name);
    if (pin) this.set(name, pin.reference, pin.url);
    else this.delete(name);
  }

  /** Each pin that lies under another, with that other. */
  nested(): [name: string, outer: string][] {
    const pairs: [string, string][] = [];
    for (const name of this.pins.keys()) {
      const outer = foldersAbove(name).find((folder) => this.pins.has(folder));
      if (outer !== undefined) pairs.push([name, outer]);
    }
    return pairs;
  }

  format(): string {
    const names = new Set([...this.pins.keys(), ...this.conflicts.keys(), ...this.#orphans.keys()]);
    const body = [...names].sort(compareCodePoints).flatMap((name) => [
      ...this.#orphans.get(name) ?? [],
      ...(this.pins.get(name) ?? this.conflicts.get(name))?.comments ?? [],
      ...this.#linesFor(name),
    ]);
    return [...this.header, ...body, ...this.footer].map((line) => line + this.newline).join("");
  }

  #linesFor(name: string): string[] {
    const ours = pinLines(name, this.pins.get(name));
    if (!this.conflicts.has(name)) return ours;
    const theirs = pinLines(name, this.conflicts.get(name));
    return ["<<<<<<< ours", ...ours, "=======", ...theirs, ">>>>>>> theirs"];
  }
}

function pinLines(name: string, pin: ProjectPin | undefined): string[] {
  if (!pin) return [];
  return [
    ...pin.url ? [`#url ${pin.url}`] : [],
    formatPinLine(formatReference(pin.reference), name),
  ];
}

/** The opening comments stay on top. After a blank line, they belong to the first pin. */
function headerLength(lines: readonly string[]): number {
  const afterBlank = lines.lastIndexOf("") + 1;
  const firstUrl = lines.findIndex((line) => URL_LINE.test(line));
  return Math.min(afterBlank || lines.length, firstUrl < 0 ? lines.length : firstUrl);
}

function pinProblem(
  { reference, url }: ProjectPin,
  earlier: ProjectPin | undefined,
  earlierLine: number | undefined,
): string | undefined {
  if (reference.kind === "sha1") return "has a SHA-1, but a store knows files by SHA-256: pin that";
  if (url && !isPinUrl(url)) return "has a #url that is not http, https or s3";
  if (earlier && earlier.reference.hex !== reference.hex) {
    return `is pinned to another hash on line ${earlierLine}`;
  }
}

/** A list must not send its readers to their own files. */
export function isPinUrl(text: string): boolean {
  return /^(https?|s3):\/\/\S+$/i.test(text);
}
