// The normalised tree. A tar stream and a local folder both come through here, so the limits, the
// hash and what is written to disk all rest on the same entries.
import { yieldToEventLoop } from "../../base/concurrency.ts";
import { DataError } from "../../base/errors.ts";
import { type ByteStream, sink } from "../../streams/bytes.ts";
import { HashingTee } from "../../streams/tee.ts";
import { escapeProblem } from "../../worktree/names.ts";
import { quoteRaw, type RawName } from "../../worktree/raw_names.ts";
import { type Child, hashOfDirectory, hashOfFile, hashOfSymlink } from "./hash.ts";

export const LIMITS = {
  entries: 4_194_304,
  pathBytes: 65_536,
  nameBytes: 255,
  targetBytes: 4095,
  depth: 1024,
  allPathBytes: 256 * 1024 * 1024,
};

const SMALL_BYTES = 128 * 1024;
const HASHED_AT_ONCE = 64;

export interface TreeFile {
  executable: boolean;
  size: number;
  /** Must be read before the next entry is asked for. */
  content: ByteStream;
}

export type TreeEntry =
  & { path: RawName }
  & (
    | { kind: "directory" }
    | { kind: "symlink"; target: RawName }
    | { kind: "file" } & TreeFile
  );

/** Is told of each node once, parents first. */
export interface TreeSink {
  directory(path: RawName): void;
  symlink(path: RawName, target: RawName): void;
  file(path: RawName, executable: boolean, content: ByteStream): Promise<void>;
}

type Folder = Map<RawName, Folder | Child>;

/** The ObjectHash of the directory that `entries` describe. */
export async function digestTree(
  entries: AsyncIterable<TreeEntry> | Iterable<TreeEntry>,
  sink?: TreeSink,
): Promise<string> {
  const root: Folder = new Map();
  let [count, pathBytes] = [0, 0];
  /** Of the latest files, which are hashed while the next ones are read. */
  const hashing: Promise<unknown>[] = [];
  for await (const entry of entries) {
    const parts = partsOf(entry.path);
    const path = parts.join("/");
    const target = entry.kind === "symlink" ? entry.target : "";
    pathBytes += path.length + target.length;
    if (++count > LIMITS.entries) throw new DataError(`more than ${LIMITS.entries} entries`);
    if (pathBytes > LIMITS.allPathBytes) {
      throw new DataError("paths and link targets add up to over 256 MiB");
    }
    if (target.length > LIMITS.targetBytes) {
      throw new DataError(`${quoteRaw(path)} has a link target over 4095 bytes`);
    }

    const folder = descend(
      root,
      entry.kind === "directory" ? parts : parts.slice(0, -1),
      path,
      sink,
    );
    const name = parts[parts.length - 1];
    await yieldToEventLoop();
    if (entry.kind === "directory") continue;
    if (folder.has(name)) throw new DataError(`the path ${quoteRaw(path)} is repeated`);
    if (entry.kind === "symlink") {
      sink?.symlink(path, target);
      folder.set(name, { kind: "symlink", hash: hashOfSymlink(target) });
      continue;
    }
    const child: Child = { kind: "file", hash: "" };
    folder.set(name, child);
    const { digests } = await readFile(path, entry, sink);
    const hashed = digests.then((found) => child.hash = hashOfFile(found, entry.executable));
    // Until it is hashed, a file is held in memory.
    if (entry.size > SMALL_BYTES) await hashed;
    else if (hashing.push(hashed) > HASHED_AT_ONCE) await hashing.shift();
  }
  await Promise.all(hashing);
  return hashOfFolder(root);
}

const ESCAPES = {
  absolute: "is absolute",
  parent: 'has a ".." component',
  root: "names the root",
  nul: "has a NUL",
};

function partsOf(path: RawName): RawName[] {
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  const refusal = (problem: string): DataError =>
    new DataError(`the path ${quoteRaw(path.slice(0, 300))} ${problem}`);
  const escape = escapeProblem(path);
  if (path.length > LIMITS.pathBytes) throw refusal("is over 65536 bytes");
  if (escape) throw refusal(ESCAPES[escape]);
  if (parts.length > LIMITS.depth) throw refusal("is more than 1024 deep");
  if (parts.some((part) => part.length > LIMITS.nameBytes)) {
    throw refusal("has a component over 255 bytes");
  }
  return parts;
}

/** Finds or makes each of `parts` as a directory, so that nothing is ever reached through a link. */
function descend(root: Folder, parts: readonly RawName[], path: RawName, sink?: TreeSink): Folder {
  let folder = root;
  for (const [depth, part] of parts.entries()) {
    const child = folder.getOrInsertComputed(part, () => {
      sink?.directory(parts.slice(0, depth + 1).join("/"));
      return new Map();
    });
    if (!(child instanceof Map)) {
      const blocker = quoteRaw(parts.slice(0, depth + 1).join("/"));
      throw new DataError(
        `the path ${quoteRaw(path)} needs a directory where the ${child.kind} ${blocker} is`,
      );
    }
    folder = child;
  }
  return folder;
}

/** The ObjectHash of a file. */
export async function digestFile(file: TreeFile): Promise<string> {
  const { digests } = await readFile("", file);
  return hashOfFile(await digests, file.executable);
}

/** Resolves once the content has been read, to the tee that it went through. */
async function readFile(
  path: RawName,
  { executable, size, content }: TreeFile,
  tree?: TreeSink,
): Promise<HashingTee> {
  const tee = new HashingTee({ expected: size, sha256Only: true });
  const hashed = content.pipeThrough(tee);
  await (tree ? tree.file(path, executable, hashed) : hashed.pipeTo(sink()));
  return tee;
}

function hashOfFolder(folder: Folder): string {
  return hashOfDirectory(Array.from(folder, ([name, child]) => [
    name,
    child instanceof Map ? { kind: "directory", hash: hashOfFolder(child) } : child,
  ]));
}
