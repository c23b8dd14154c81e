import { join } from "node:path";
import { ContaError, DataError, UsageError } from "../../base/errors.ts";
import type { Reporter, Task } from "../../base/reporter.ts";
import { printable, quote } from "../../base/text.ts";
import { isExecutable, OpenFile, statIfAny } from "../../disk/open_file.ts";
import { isInside } from "../../disk/paths.ts";
import { StagedFile } from "../../disk/staging.ts";
import { sweep } from "../../disk/temporaries.ts";
import { destinationOf } from "../../disk/write.ts";
import { observe } from "../../streams/bytes.ts";
import { ZSTD } from "../../streams/codecs.ts";
import { SecretGuard } from "../../worktree/secrets.ts";
import { decodeObject } from "./decode.ts";
import { formatEnvelope } from "./envelope.ts";
import { ObjectSource } from "./source.ts";

/** The ObjectHash that `putObject` would give a file or folder. */
export async function hashObject(path: string, reporter: Reporter): Promise<string> {
  return await hashOf(new ObjectSource(path, new SecretGuard(true)), reporter);
}

async function hashOf(source: ObjectSource, reporter: Reporter): Promise<string> {
  using task = reporter.task(`hashing ${printable(source.path)}`, source.size);
  return await source.hash(task);
}

/** Publishes `path` as `<repository>/o/<hash>`, unless that key exists. Resolves to the hash. */
export async function putObject(
  repository: string,
  path: string,
  reporter: Reporter,
  allowSecrets = false,
): Promise<string> {
  if (repository.includes("://")) {
    throw new UsageError("put writes to a folder: upload that to the host afterwards");
  }
  const source = new ObjectSource(path, new SecretGuard(allowSecrets));
  if (isInside(repository, path)) {
    throw new ContaError(
      `the repository ${quote(repository)} lies inside ${quote(path)}: keep it elsewhere`,
    );
  }
  const hash = await hashOf(source, reporter);
  const key = join(repository, "o", hash);
  await sweep(join(repository, "o"));
  if (!statIfAny(key)) {
    using staged = await StagedFile.create(destinationOf(key));
    using task = reporter.task(`packing ${printable(path)}`, source.size);
    await encode(source, staged, task);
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

async function encode(source: ObjectSource, staged: StagedFile, task: Task): Promise<void> {
  const { stats } = source;
  let decodedSize = 0;
  // The envelope comes first and states the payload's length, so that has to be found out.
  using compressed = await StagedFile.scratch(staged.destination);
  await source.payload(task).pipeThrough(observe((chunk) => decodedSize += chunk.length))
    .pipeThrough(ZSTD.encoder(source.size)).pipeTo(compressed.writable);
  const saves = compressed.size < decodedSize;
  staged.write(formatEnvelope({
    kind: stats.isFile() ? "file" : "directory",
    executable: stats.isFile() && isExecutable(stats),
    compression: saves ? "zstd" : "identity",
    decodedSize,
    payloadSize: saves ? compressed.size : decodedSize,
  }));
  using frame = compressed.open();
  await (saves ? frame.stream() : source.payload()).pipeTo(staged.writable);
}

async function readBack(path: string, hash: string, meaning: string, next: string): Promise<void> {
  using file = OpenFile.open(path);
  await decodeObject(file.stream(), hash).catch((cause: unknown) => {
    throw cause instanceof DataError
      ? new ContaError(`${meaning}: ${cause.message}. ${next}`, { cause })
      : cause;
  });
}
