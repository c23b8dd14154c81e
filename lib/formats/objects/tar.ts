// Tree entries to and from a tar stream.
import { DataError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { ByteReader } from "../../streams/byte_reader.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import { quoteRaw, rawBytes, type RawName } from "../../worktree/raw_names.ts";
import {
  BLOCK,
  formatHeader,
  type Header,
  LONG_NAME_PATH,
  NAME_BYTES,
  paddingAfter,
  parseHeader,
  splitPath,
} from "./tar_header.ts";
import { LIMITS, type TreeEntry } from "./tree.ts";

const ZEROS = Buffer.alloc(2 * BLOCK);
const REFUSED_TYPES: Record<string, string> = {
  1: "a hard link",
  3: "a device",
  4: "a device",
  6: "a FIFO",
  x: "a PAX header",
  g: "a PAX header",
  S: "a sparse file",
};

function isZero(bytes: Buffer): boolean {
  return bytes.equals(ZEROS.subarray(0, bytes.length));
}

export async function* readTar(source: ByteStream): AsyncGenerator<TreeEntry> {
  using reader = new ByteReader(
    source,
    "the tar stream is cut short: it must end with two zero blocks",
  );
  let long: { path?: RawName; target?: RawName } = {};
  for (
    let block = await reader.exactly(BLOCK);
    !isZero(block);
    block = await reader.exactly(BLOCK)
  ) {
    const header = parseHeader(block);
    if (header.type === "L" || header.type === "K") {
      if (long.target !== undefined || (header.type === "L" && long.path !== undefined)) {
        throw new DataError("a tar entry may have one LongName and then one LongLink, no more");
      }
      long[header.type === "L" ? "path" : "target"] = await readLongValue(reader, header);
    } else {
      yield entryOf({ ...header, ...long }, reader);
      long = {};
    }
    if (!isZero(await reader.exactly(paddingAfter(header.size)))) {
      throw new DataError(
        "tar padding is not zero",
      );
    }
  }
  if (long.path ?? long.target) {
    throw new DataError("a tar LongName or LongLink has no entry after it");
  }
  if (!isZero(await reader.exactly(BLOCK)) || !await reader.atEnd()) {
    throw new DataError("the tar stream must end with exactly two zero blocks");
  }
}

async function readLongValue(
  reader: ByteReader,
  { type, path, target, size }: Header,
): Promise<RawName> {
  const [what, limit] = type === "L"
    ? ["LongName", LIMITS.pathBytes]
    : ["LongLink", LIMITS.targetBytes];
  if (path !== LONG_NAME_PATH || target) {
    throw new DataError(
      `a tar ${what} header must be named ${LONG_NAME_PATH}, with no link target`,
    );
  }
  if (size > limit + 1) throw new DataError(`a tar ${what} is over ${limit} bytes`);
  const data = await reader.exactly(size);
  if (size === 0 || data.indexOf(0) !== size - 1) {
    throw new DataError(`a tar ${what} must end with its only NUL`);
  }
  const value = data.toString("latin1", 0, size - 1);
  if (type === "L" ? splitPath(value) : value.length <= NAME_BYTES) {
    throw new DataError(`a tar ${what} holds a value that fits the header`);
  }
  return value;
}

function entryOf({ type, path, target, mode, size }: Header, reader: ByteReader): TreeEntry {
  const refuse = (problem: string): DataError =>
    new DataError(`the tar entry ${quoteRaw(path.slice(0, 300))} ${problem}`);
  if (!"0\u000052".includes(type)) {
    throw refuse(
      `is ${REFUSED_TYPES[type] ?? `of type ${quote(type)}`}, which the tar profile forbids`,
    );
  }
  if ((type === "2") !== (target !== "")) {
    throw refuse("must have a link target if, and only if, it is a symlink");
  }
  if (type === "5" || type === "2") {
    if (size !== 0) throw refuse("is a directory or symlink with a size");
    return type === "5" ? { kind: "directory", path } : { kind: "symlink", path, target };
  }
  return {
    kind: "file",
    path,
    executable: (mode & 0o111) !== 0,
    size,
    content: reader.stream(size),
  };
}

export function writeTar(entries: Iterable<TreeEntry>): ByteStream {
  return ReadableStream.from(blocksOf(entries));
}

async function* blocksOf(entries: Iterable<TreeEntry>): AsyncGenerator<Uint8Array> {
  for (const entry of entries) {
    const header = headerOf(entry);
    if (!splitPath(header.path)) yield longValue("L", header.path);
    if (header.target.length > NAME_BYTES) yield longValue("K", header.target);
    yield formatHeader(header);
    if (entry.kind === "file") yield* entry.content;
    if (header.size % BLOCK) yield new Uint8Array(paddingAfter(header.size));
  }
  yield new Uint8Array(2 * BLOCK);
}

function headerOf(entry: TreeEntry): Header {
  const { path } = entry;
  if (entry.kind === "directory") return { type: "5", path, target: "", mode: 0o755, size: 0 };
  if (entry.kind === "symlink") {
    return { type: "2", path, target: entry.target, mode: 0o777, size: 0 };
  }
  return { type: "0", path, target: "", mode: entry.executable ? 0o755 : 0o644, size: entry.size };
}

function longValue(type: "L" | "K", value: RawName): Buffer {
  const size = value.length + 1;
  const header = formatHeader({ type, path: LONG_NAME_PATH, target: "", mode: 0o644, size });
  return Buffer.concat([header, rawBytes(value), ZEROS.subarray(0, 1 + paddingAfter(size))]);
}
