// One 512-byte header of the repository's tar profile: POSIX ustar, with GNU long names.
import { DataError } from "../../base/errors.ts";
import type { RawName } from "../../worktree/raw_names.ts";

export const BLOCK = 512;
export const LONG_NAME_PATH = "././@LongLink";
export const NAME_BYTES = 100;
export const CANONICAL_TIMESTAMP = 315_532_800;

const PREFIX_BYTES = 155;
const MAGIC = "ustar\u000000";
const OCTAL_SIZE_LIMIT = 8 ** 11;

/** Offset and length. */
const FIELDS = {
  name: [0, NAME_BYTES],
  mode: [100, 8],
  uid: [108, 8],
  gid: [116, 8],
  size: [124, 12],
  mtime: [136, 12],
  checksum: [148, 8],
  type: [156, 1],
  linkname: [157, NAME_BYTES],
  magic: [257, 8],
  devmajor: [329, 8],
  devminor: [337, 8],
  prefix: [345, PREFIX_BYTES],
} as const;
type Field = keyof typeof FIELDS;

export interface Header {
  type: string;
  path: RawName;
  target: RawName;
  mode: number;
  size: number;
}

export function paddingAfter(size: number): number {
  return (BLOCK - size % BLOCK) % BLOCK;
}

/** The prefix and name fields for `path`, or undefined if it needs a long name. */
export function splitPath(path: RawName): [prefix: RawName, name: RawName] | undefined {
  if (path.length <= NAME_BYTES) return ["", path];
  const slash = path.indexOf("/", Math.max(1, path.length - NAME_BYTES - 1));
  const fits = slash > 0 && slash <= PREFIX_BYTES && slash < path.length - 1;
  return fits ? [path.slice(0, slash), path.slice(slash + 1)] : undefined;
}

function checksumOf(block: Uint8Array): number {
  const [start, length] = FIELDS.checksum;
  let sum = length * 0x20;
  for (let at = 0; at < BLOCK; at++) if (at < start || at >= start + length) sum += block[at];
  return sum;
}

export function parseHeader(block: Buffer): Header {
  const whole = block.toString("latin1");
  const field = (name: Field): string =>
    whole.slice(FIELDS[name][0], FIELDS[name][0] + FIELDS[name][1]);
  const number = (name: Field): number => {
    const digits = /^ *([0-7]+)[\0 ]*$/.exec(field(name))?.[1];
    if (!digits) throw new DataError(`the ${name} field of a tar header is not an octal number`);
    return parseInt(digits, 8);
  };
  const text = (name: Field): RawName => {
    const value = /^([^\0]*)\0*$/.exec(field(name))?.[1];
    if (value === undefined) {
      throw new DataError(`the ${name} field of a tar header goes on after a NUL`);
    }
    return value;
  };

  if (number("checksum") !== checksumOf(block)) {
    throw new DataError("a tar header has a wrong checksum");
  }
  if (field("magic") !== MAGIC) throw new DataError("a tar header lacks the POSIX ustar magic");
  for (const ignored of ["uid", "gid", "mtime"] as const) number(ignored);
  for (const ignored of ["devmajor", "devminor"] as const) {
    if (/[^\0 ]/.test(field(ignored))) number(ignored);
  }
  const [start, length] = FIELDS.size;
  const isBinary = block[start] === 0x80;
  const size = isBinary
    ? block.subarray(start + 1, start + length).reduce((sum, byte) => sum * 256 + byte, 0)
    : number("size");
  if (isBinary && size < OCTAL_SIZE_LIMIT) {
    throw new DataError("a tar size is in base 256 though octal would do");
  }
  const path = text("prefix") ? `${text("prefix")}/${text("name")}` : text("name");
  return { type: field("type"), path, target: text("linkname"), mode: number("mode"), size };
}

/** A path or target that does not fit is cut; a long name before the header must carry it. */
export function formatHeader({ type, path, target, mode, size }: Header): Buffer {
  const block = Buffer.alloc(BLOCK);
  const put = (name: Field, value: string): void =>
    void block.write(value, FIELDS[name][0], FIELDS[name][1], "latin1");
  const [prefix, name] = splitPath(path) ?? ["", path];
  const texts: [Field, string][] = [["name", name], ["prefix", prefix], ["linkname", target], [
    "type",
    type,
  ], ["magic", MAGIC]];
  const numbers: [Field, number][] = [["mode", mode], ["uid", 0], ["gid", 0], [
    "mtime",
    CANONICAL_TIMESTAMP,
  ]];
  if (size < OCTAL_SIZE_LIMIT) {
    numbers.push(["size", size]);
  } else {
    put("size", "\x80");
    block.writeBigUInt64BE(BigInt(size), FIELDS.size[0] + 4);
  }
  for (const [field, value] of texts) put(field, value);
  for (const [field, value] of numbers) {
    put(field, value.toString(8).padStart(FIELDS[field][1] - 1, "0"));
  }
  put("checksum", `${checksumOf(block).toString(8).padStart(6, "0")}\0 `);
  return block;
}
