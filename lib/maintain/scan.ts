import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { mapAll } from "../base/concurrency.ts";
import { ContaError } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import type { Reporter, Task } from "../base/reporter.ts";
import { counted, formatTimestamp, printable, quote } from "../base/text.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { isTemporaryName, sweep } from "../disk/temporaries.ts";
import { formatShard } from "../formats/index/sources.ts";
import { anchored } from "../platform/mod.ts";
import { type Codec, CODECS } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { commit, lockRepository } from "./build.ts";
import { dataPath, type Measured, readMetadata, register, verifyCopy } from "./checkout.ts";
import { NOTHING_CHANGED, readRepository, shardNamed, shardPath } from "./repository.ts";

/** Verifies and measures every copy in a checkout, records them and rebuilds the index. */
export async function scan(id: string, checkout: string, reporter: Reporter): Promise<void> {
  if (!statIfAny(dataPath(checkout))?.isDirectory()) {
    throw new ContaError(`${quote(checkout)} has no data/ folder: name the shard's checkout`);
  }
  // Held throughout, or a blob ingested meanwhile would look like a missing one.
  using _lock = await lockRepository(reporter, checkout);
  const findings = new Findings();
  const repository = readRepository(findings);
  if (!repository.versions.some(({ table }) => table.has(id))) findings.throwIfAny(NOTHING_CHANGED);
  const shard = shardNamed(repository, id);
  const metadata = readMetadata(checkout, findings);

  await sweep(dataPath(checkout));
  const names = new Set(readdirSync(anchored(dataPath(checkout))).sort());
  const blobs = [...names].filter((name) => /^[0-9a-f]{40}$/.test(name));
  let totalBytes = 0;
  for (const name of names) {
    const where = printable(dataPath(checkout, name));
    const [, sha1, extension = "raw"] = /^([0-9a-f]{40})(?:\.([a-z0-9]+))?$/.exec(name) ?? [];
    if (sha1 && CODECS.some((codec) => name === sha1 + codec.extension)) {
      totalBytes += statIfAny(dataPath(checkout, name))?.size ?? 0;
      if (!names.has(sha1)) {
        findings.problems.add(`${where}: is an orphan: its raw blob is missing`);
      }
    } else if (!isTemporaryName(name) && !shard.get(sha1)?.size.has(extension)) {
      findings.warnings.add(`${where}: is not named like a blob, and is ignored`);
    }
  }
  for (const sha1 of shard.keys().filter((sha1) => !names.has(sha1))) {
    const missing = `${printable(dataPath(checkout, sha1))} is missing; restore it from the host`;
    findings.problems.add(`${printable(shardPath(id))}: entry ${sha1}: ${missing}`);
  }

  using task = reporter.task(`scanning ${printable(id)}`, totalBytes);
  const measured = await mapAll(
    blobs,
    availableParallelism() + 1,
    (sha1) => measure(checkout, sha1, names, task, findings),
  );
  task[Symbol.dispose]();
  const before = shard.size;
  register(shard, shardPath(id), measured.flat(), metadata, formatTimestamp(Date.now()), findings);
  await commit(repository, [[shardPath(id), formatShard(shard)]], findings, reporter);
  reporter.note(`verified ${counted(blobs.length, "blob")}, ${shard.size - before} of them new`);
}

/** Nothing, if a copy is bad. */
async function measure(
  checkout: string,
  sha1: string,
  names: ReadonlySet<string>,
  task: Task,
  findings: Findings,
): Promise<Measured[]> {
  const codecs = CODECS.filter(({ extension }) => names.has(sha1 + extension));
  const sizes = new Map<Codec, number>();
  let digests: Digests | undefined;
  for (const codec of codecs) {
    try {
      using file = OpenFile.open(dataPath(checkout, sha1 + codec.extension));
      digests = await verifyCopy(file, codec, digests ?? { sha1 }, task);
      sizes.set(codec, file.stats.size);
    } catch (error) {
      if (!(error instanceof ContaError)) throw error;
      findings.problems.add(error.message);
    }
  }
  return digests && sizes.size === codecs.length ? [{ ...digests, sizes }] : [];
}
