// What is on this machine's disk, as something to be packed.
import { ContaError, ignore } from "../base/errors.ts";
import type { Cache } from "../cache/cache.ts";
import { lstatIfAny, type OpenFile } from "../disk/open_file.ts";
import { hashOfFile } from "../formats/objects/hash.ts";
import { entriesIn, folderHash, openUnchanged } from "../formats/objects/local_tree.ts";
import { writeTar } from "../formats/objects/tar.ts";
import { type ByteStream, checkedBy, collect } from "../streams/bytes.ts";
import { hashStream } from "../streams/tee.ts";
import { rawName } from "../worktree/raw_names.ts";
import { surveyFolder } from "../worktree/survey.ts";
import { type BundledFile, checkTar } from "./bundled_file.ts";
import type { Source } from "./pack.ts";

/** `open` is called only when the file's turn comes, so that thousands can wait. It fails if the file has changed. */
export function fileSource(open: () => OpenFile, size: number, executable: boolean): Source {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    using file = open();
    yield* file.stream();
  }
  return {
    kind: executable ? "executable" : "file",
    size,
    bytes() {
      using file = open();
      const bytes = file.read(0, size);
      file.assertUnchanged();
      return bytes;
    },
    stream: () => ReadableStream.from(chunks()),
  };
}

export function folderSource(cache: Cache, path: string, hash: string): Source {
  const stream = (): ByteStream =>
    writeTar(entriesIn(cache, path)).pipeThrough(checkedBy((tar) => checkTar(tar, hash)));
  const { size } = surveyFolder(path);
  return { kind: "folder", size, hash, stream, bytes: () => collect(stream()) };
}

export function bundledSource(file: BundledFile): Source {
  const { hash, kind, size } = file.entry;
  const stream = (): ByteStream =>
    kind === "folder"
      ? file.stream().pipeThrough(checkedBy((tar) => checkTar(tar, hash)))
      : file.stream();
  return { kind, size, hash, stream, bytes: () => collect(stream()) };
}

/** What is at `path`, if reading it shows that it has this pin. */
export async function sourceIfRight(
  cache: Cache,
  path: string,
  hash: string,
): Promise<Source | undefined> {
  const stats = lstatIfAny(path);
  try {
    if (stats?.isDirectory()) {
      const isRight = await folderHash(path, cache, { isFresh: true }) === hash;
      return isRight ? folderSource(cache, path, hash) : undefined;
    }
    if (!stats?.isFile()) return undefined;
    const open = (): OpenFile => openUnchanged(rawName(path), stats);
    const options = { expected: stats.size, sha256Only: true };
    const digests = await hashStream(fileSource(open, stats.size, false).stream(), options);
    const executable = digests.sha256 !== hash;
    if (hashOfFile(digests, executable) !== hash) return undefined;
    return { ...fileSource(open, stats.size, executable), hash };
  } catch (error) {
    return ignore(ContaError)(error);
  }
}
