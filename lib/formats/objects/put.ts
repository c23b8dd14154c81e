import { lstatSync, type Stats } from "node:fs";
import { join } from "node:path";
import { causeOf, ContaError, DataError, UsageError } from "../../base/errors.ts";
import type { Reporter, Task } from "../../base/reporter.ts";
import { printable, quote } from "../../base/text.ts";
import { isExecutable, OpenFile, statIfAny } from "../../disk/open_file.ts";
import { isInside } from "../../disk/paths.ts";
import { StagedFile, sweep } from "../../disk/staging.ts";
import { destinationOf } from "../../disk/write.ts";
import { type ByteStream, observe } from "../../streams/bytes.ts";
import { ZSTD } from "../../streams/codecs.ts";
import { rawName } from "../../worktree/raw_names.ts";
import { surveyFolder } from "../../worktree/survey.ts";
import { decodeObject } from "./decode.ts";
import { formatEnvelope } from "./envelope.ts";
import { entriesOf, openUnchanged, unsupported } from "./local_tree.ts";
import { writeTar } from "./tar.ts";
import { digestFile, digestTree } from "./tree.ts";

function rootStats(path: string): Stats {
  let stats: Stats;
  try {
    stats = lstatSync(path);
  } catch (error) {
    throw new ContaError(`cannot read ${quote(path)}: ${causeOf(error)}`);
  }
  if (!stats.isFile() && !stats.isDirectory()) throw unsupported(rawName(path), stats);
  return stats;
}

function sizeOf(path: string, stats: Stats): number {
  return stats.isFile() ? stats.size : surveyFolder(path).size;
}

/** The ObjectHash of a file or folder. */
export async function hashObject(path: string, reporter: Reporter): Promise<string> {
  const stats = rootStats(path);
  using task = reporter.task(`hashing ${printable(path)}`, sizeOf(path, stats));
  if (stats.isDirectory()) return await digestTree(entriesOf(path, task));
  using file = openUnchanged(rawName(path), stats);
  const content = file.stream({ task });
  return await digestFile("", { executable: isExecutable(stats), size: stats.size, content });
}

/** Publishes `path` as `<repository>/o/<hash>`, unless that key exists. Resolves to the hash. */
export async function putObject(
  repository: string,
  path: string,
  reporter: Reporter,
): Promise<string> {
  if (repository.includes("://")) {
    throw new UsageError("put writes to a folder: upload that to the host afterwards");
  }
  const hash = await hashObject(path, reporter);
  const key = join(repository, "o", hash);
  if (isInside(repository, path)) {
    throw new ContaError(
      `the repository ${quote(repository)} lies inside ${quote(path)}: keep it elsewhere`,
    );
  }
  await sweep(join(repository, "o"));
  if (!statIfAny(key)) {
    using staged = await StagedFile.create(destinationOf(key));
    using task = reporter.task(`packing ${printable(path)}`, sizeOf(path, rootStats(path)));
    await encode(path, staged, task);
    await readBack(
      staged.path,
      hash,
      `${quote(path)} changed while it was read`,
      "Run the command again.",
    );
    if (await staged.publishOnce(key)) return hash;
  }
  await readBack(
    key,
    hash,
    `${quote(key)} exists but is damaged`,
    "Remove it, then run the command again.",
  );
  return hash;
}

async function encode(path: string, staged: StagedFile, task: Task): Promise<void> {
  const stats = rootStats(path);
  using file = stats.isFile() ? openUnchanged(rawName(path), stats) : undefined;
  const payload = (task?: Task): ByteStream =>
    file?.stream({ task }) ?? writeTar(entriesOf(path, task));
  let decodedSize = 0;
  // The envelope comes first and states the payload's length, so that has to be found out.
  using compressed = await StagedFile.scratch(staged.destination);
  await payload(task).pipeThrough(observe((chunk) => decodedSize += chunk.length))
    .pipeThrough(ZSTD.encoder(sizeOf(path, stats))).pipeTo(compressed.writable);
  const saves = compressed.size < decodedSize;
  staged.write(formatEnvelope({
    kind: stats.isFile() ? "file" : "directory",
    executable: stats.isFile() && isExecutable(stats),
    compression: saves ? "zstd" : "identity",
    decodedSize,
    payloadSize: saves ? compressed.size : decodedSize,
  }));
  using frame = compressed.open();
  await (saves ? frame.stream() : payload()).pipeTo(staged.writable);
}

async function readBack(path: string, hash: string, meaning: string, next: string): Promise<void> {
  using file = OpenFile.open(path);
  await decodeObject(file.stream(), hash).catch((error: unknown) => {
    throw error instanceof DataError
      ? new ContaError(`${meaning}: ${error.message}. ${next}`)
      : error;
  });
}
