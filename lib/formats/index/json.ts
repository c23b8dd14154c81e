// JSON as the existing Python tool holds it: keys in file order, integers apart from floats.
import { type ParseErrorCode, printParseErrorCode, visit } from "jsonc-parser";
import { ContaError } from "../../base/errors.ts";
import { conflictLine, printable, quote, unicodeEscape } from "../../base/text.ts";
import { free } from "../../streams/bytes.ts";

/** An integer is a `bigint` and a float a `number`. */
export type Json = null | boolean | string | bigint | number | Json[] | JsonObject;
export type JsonObject = Map<string, Json>;

export interface JsonDocument {
  value: Json;
  /** The line on which each object and array starts. */
  lines: Map<Json, number>;
}

const DEPTH_LIMIT = 100;

/**
 * A mistake is reported as `name:line`. A leading BOM is ignored. `takeItem` is given each item of a
 * list at the top in place of that list, which for a million of them would not fit in memory.
 */
export function parseJson(
  source: string,
  name: string,
  takeItem?: (item: Json, line: number) => void,
): JsonDocument {
  const text = source.startsWith("\ufeff") ? ` ${source.slice(1)}` : source;
  const conflict = conflictLine(text);
  if (conflict) {
    const next = name.endsWith("meta.json")
      ? 'run "conta build", which makes this file again'
      : "keep the entries of both sides, and remove the markers";
    throw new ContaError(`${printable(name)}:${conflict}: has git's conflict markers: ${next}`);
  }
  const lines = new Map<Json, number>();
  const root: Json[] = [];
  const open: (Json[] | JsonObject)[] = [root];
  let key = "";
  const fail = (line: number, mistake: string): never => {
    throw new ContaError(`${printable(name)}:${line + 1}: not valid JSON: ${mistake}`);
  };
  const isInTakenList = (): boolean =>
    takeItem !== undefined && open.length === 2 && Array.isArray(open[1]);
  let itemLine = 1;
  const add = (value: Json): void => {
    const parent = open[open.length - 1];
    if (parent instanceof Map) parent.set(key, value);
    else if (isInTakenList()) takeItem?.(value, 1);
    else parent.push(value);
  };
  const begin = (container: Json[] | JsonObject, line: number): void => {
    if (open.length > DEPTH_LIMIT) fail(line, `nested more than ${DEPTH_LIMIT} deep`);
    if (isInTakenList()) itemLine = line + 1;
    else add(container);
    open.push(container);
    if (!takeItem) lines.set(container, line + 1);
  };
  const end = (): void => {
    const container = open.pop();
    if (container && isInTakenList()) takeItem?.(container, itemLine);
  };

  let separator = { offset: -1, line: 0 };
  visit(text, {
    onObjectBegin: (_offset, _length, line) => begin(new Map(), line),
    onArrayBegin: (_offset, _length, line) => begin([], line),
    onObjectEnd: end,
    onArrayEnd: end,
    onSeparator: (_character, offset, _length, line) => void (separator = { offset, line }),
    onObjectProperty(property, _offset, _length, line) {
      const parent = open[open.length - 1];
      if (parent instanceof Map && parent.has(property)) {
        fail(line, `the key ${quote(property)} appears twice`);
      }
      key = property;
    },
    onLiteralValue(value: string | number | boolean | null, offset, length) {
      const literal = typeof value === "number" ? text.slice(offset, offset + length) : "";
      add(/^-?\d+$/.test(literal) ? BigInt(literal) : value);
    },
    onError(code, offset, length, line) {
      const trailing = /^,\s*[\]}]$/.test(text.slice(Math.max(0, separator.offset), offset + 1));
      if (trailing) fail(separator.line, "remove the comma after the last item");
      fail(
        line,
        text.trim()
          ? describeMistake(code, text.slice(offset, offset + length))
          : "the file is empty",
      );
    },
  }, { disallowComments: true });
  return { value: root[0], lines };
}

function describeMistake(code: ParseErrorCode, found: string): string {
  const name = printParseErrorCode(code);
  if (name === "InvalidCommentToken") return "comments are not allowed";
  if (name === "InvalidSymbol") {
    return `unexpected ${quote(found.slice(0, 40))} (strings need straight "double" quotes)`;
  }
  return name.replace(/(?<=.)[A-Z]/g, " $&").toLowerCase();
}

export interface JsonStyle {
  /** Write what is not printable ASCII as `\uXXXX`. */
  ascii?: boolean;
  /** One item a line, two spaces a level. Otherwise all is on one line. */
  indent?: boolean;
}

/** The bytes of Python's `json.dumps`. */
export function formatJson(value: Json, style: JsonStyle = {}, margin = "\n"): string {
  if (typeof value === "string") {
    const text = JSON.stringify(value);
    return style.ascii ? text.replace(/[^ -~]/g, unicodeEscape) : text;
  }
  if (typeof value === "number") return formatFloat(value);
  if (value === null || typeof value !== "object") return String(value);
  const inner = style.indent ? `${margin}  ` : "";
  const items: string[] = [];
  if (value instanceof Map) {
    value.forEach((item, key) =>
      items.push(`${formatJson(key, style)}: ${formatJson(item, style, inner)}`)
    );
  } else for (const item of value) items.push(formatJson(item, style, inner));
  const body = style.indent && items.length > 0
    ? inner + items.join(`,${inner}`) + margin
    : items.join(", ");
  return value instanceof Map ? `{${body}}` : `[${body}]`;
}

/** Python's `repr`, which changes to an exponent at other sizes than JavaScript does. */
function formatFloat(value: number): string {
  const [digits, exponent] = value.toExponential().split("e");
  const power = Number(exponent);
  if (power < -4 || power >= 16) {
    return `${digits}e${exponent[0]}${exponent.slice(1).padStart(2, "0")}`;
  }
  if (Object.is(value, -0)) return "-0.0";
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

/**
 * One item a line, as the shard files and the index have their lists, between `before` and `after`.
 * It gives bytes, since a string of this size would be copied several times on its way to the disk.
 */
export function formatList(
  before: string,
  items: Iterable<string>,
  after: string,
): Buffer<ArrayBuffer> {
  let bytes = Buffer.allocUnsafeSlow(1 << 16);
  let length = 0;
  function append(text: string): void {
    const most = length + 3 * text.length;
    if (most > bytes.length) {
      // Pages that are never written cost nothing.
      const larger = Buffer.allocUnsafeSlow(Math.min(8 * most, most + 2 ** 29));
      bytes.copy(larger, 0, 0, length);
      free(bytes);
      bytes = larger;
    }
    length += bytes.write(text, length);
  }
  append(`${before}[\n`);
  let separator = "";
  for (const item of items) {
    append(separator + item);
    separator = ",\n";
  }
  append(`\n]${after}`);
  return bytes.subarray(0, length);
}
