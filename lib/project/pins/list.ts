// Pin lists as text: the lines that sha256sum prints, or a JSON list of {"description", "hash"}.
import { posix } from "node:path";
import { ContaError, messageOf } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import { newlineOf, printable, quote } from "../../base/text.ts";
import { matches, parseReference } from "../../client/reference.ts";
import { statIfAny } from "../../disk/open_file.ts";
import { readTextIfAny, requireSize } from "../../disk/read.ts";
import {
  appendDescriptions,
  parseDescriptions,
  withHashes,
} from "../../formats/index/descriptions.ts";
import type { Digests } from "../../streams/digests.ts";
import { LIST_FILE } from "../find.ts";
import { LIMITS } from "./own_files.ts";
import { formatPinLine, withoutSlips } from "./line.ts";
import {
  AFTER_LINE_END,
  isClearsigned,
  isJson,
  NOTHING_WRITTEN,
  parsePinLines,
  type Pin,
} from "./text.ts";

/** A list that is no project's may be a link or a pipe, but not a link to a device that never ends. */
export function readPinList(path: string): string | undefined {
  const stats = statIfAny(path);
  if (stats && !stats.isFile() && !stats.isFIFO() && !stats.isSocket()) {
    throw new ContaError(`${quote(path)} is not a regular file: name a pin list`);
  }
  requireSize(path, stats?.size ?? 0, LIMITS[LIST_FILE]);
  return readTextIfAny(path);
}

export function parsePins(text: string, file: string): Pin[] {
  if (!isJson(text)) return parsePinLines(text, file);
  const findings = new Findings(false);
  const pins = parseDescriptions(text, file).flatMap(({ line, description, hash }) => {
    try {
      if (!description || !hash) {
        throw new ContaError('needs a "description" (the path) and a "hash"');
      }
      return [{ line, reference: parseReference(hash), name: withoutSlips(description) }];
    } catch (error) {
      findings.problems.add(`${printable(file)}:${line}: ${messageOf(error)}`);
      return [];
    }
  });
  findings.throwIfAny(NOTHING_WRITTEN);
  return pins;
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
