import { availableParallelism } from "node:os";
import { mapAll } from "../base/concurrency.ts";
import { ContaError } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import type { Reporter } from "../base/reporter.ts";
import { counted, formatTimestamp, quote } from "../base/text.ts";
import { sweep } from "../disk/temporaries.ts";
import { appendDescriptions } from "../formats/index/descriptions.ts";
import { mergeShards } from "../formats/index/generate.ts";
import { formatShard, type Shard } from "../formats/index/sources.ts";
import type { Codec } from "../streams/codecs.ts";
import { commit, lockRepository } from "./build.ts";
import {
  dataPath,
  type Measured,
  readMetadata,
  refuseForeignFolder,
  register,
} from "./checkout.ts";
import type { Input } from "./inputs.ts";
import {
  NOTHING_CHANGED,
  readRepository,
  type Repository,
  shardNamed,
  shardPath,
  versionOfSources,
} from "./repository.ts";
import { storeBlob } from "./store_blob.ts";

const HUGGING_FACE_FOLDER_LIMIT = 10_000;

export type Ingested = Input & Measured;

export interface IngestOptions {
  shard: string;
  checkout: string;
  companions: readonly Codec[];
  /** Further files to write along with the index, or not at all. */
  alsoWrite?: (ingested: readonly Ingested[]) => [path: string, text: string][];
}

interface State {
  repository: Repository;
  shard: Shard;

  findings: Findings;
}

function readState({ shard, checkout }: IngestOptions): State {
  const findings = new Findings();
  const repository = readRepository(findings);
  readMetadata(checkout, findings);
  findings.throwIfAny(NOTHING_CHANGED);
  return { repository, shard: shardNamed(repository, shard), findings };
}

/** Copies files into a shard's checkout, records them and rebuilds the index. */
export async function ingest(
  inputs: readonly Input[],
  options: IngestOptions,
  reporter: Reporter,
): Promise<Ingested[]> {
  const version = versionOfSources();
  const first = readState(options);
  const ingested = await storeAll(inputs, first, options, reporter);

  // Only this part is locked, so another ingest may have changed the sources since they were read.
  using _lock = await lockRepository(reporter, options.checkout);
  const { repository, shard, findings } = version === versionOfSources()
    ? first
    : readState(options);
  const metadata = readMetadata(options.checkout, findings);
  findings.throwIfAny(NOTHING_CHANGED);
  const added = ingested.flatMap(({ sha1, description, path }) => {
    const known = metadata.descriptions.get(sha1);
    if (known === undefined) metadata.descriptions.set(sha1, description);
    else if (known !== description) {
      reporter.warn(`${quote(path)} is already listed as ${quote(known)}`);
    }
    return known === undefined ? [{ description, hash: sha1 }] : [];
  });
  const file = shardPath(options.shard);
  register(shard, file, ingested, metadata, formatTimestamp(Date.now()), findings);
  warnOfFolderLimit(repository, options.shard, shard, findings);
  await commit(
    repository,
    [
      [metadata.path, appendDescriptions(metadata.text, added)],
      [file, formatShard(shard)],
      ...options.alsoWrite?.(ingested) ?? [],
    ],
    findings,
    reporter,
  );
  return ingested;
}

async function storeAll(
  inputs: readonly Input[],
  { repository, shard }: State,
  options: IngestOptions,
  reporter: Reporter,
): Promise<Ingested[]> {
  const findings = new Findings();
  refuseForeignFolder(options.checkout);
  refuseOtherNames(repository, options.shard);
  // Only two shards can contradict each other.
  if (repository.shards.size > 1) mergeShards(repository.shards, findings);
  findings.throwIfAny(NOTHING_CHANGED);
  await sweep(dataPath(options.checkout));
  using task = reporter.task(
    `ingesting ${counted(inputs.length, "file")}`,
    inputs.reduce((sum, { size }) => sum + size, 0),
  );
  const results = await mapAll(inputs, availableParallelism() + 1, async (input) => {
    try {
      return [{ ...input, ...await storeBlob(input.path, { ...options, shard, task }) }];
    } catch (error) {
      if (!(error instanceof ContaError)) throw error;
      findings.problems.add(error.message);
      return [];
    }
  });
  findings.throwIfAny(NOTHING_CHANGED);
  return results.flat();
}

/** A checkout names its blobs by SHA-1, so its host would answer every other name with a 404. */
function refuseOtherNames({ versions }: Repository, id: string): void {
  for (const { folder, table } of versions) {
    const [path] = String(table.get(id)?.get("url")).split(/[?#]/);
    if (!path.includes("{sha256}")) continue;
    throw new ContaError(
      `the shard ${
        quote(id)
      } has {sha256} in its URL, but ingest names each blob by its SHA-1, so ` +
        `no download would find it. Write {sha1} there, in ${folder}/shards.json.`,
    );
  }
}

function warnOfFolderLimit(
  { versions }: Repository,
  id: string,
  shard: Shard,
  findings: Findings,
): void {
  const files = shard.values().reduce((sum, { size }) => sum + size.size, 0);
  const onHuggingFace = versions.some(({ table }) => table.get(id)?.get("type") === "huggingface");
  if (!onHuggingFace || files < 0.9 * HUGGING_FACE_FOLDER_LIMIT) return;
  findings.warnings.add(
    `the shard ${quote(id)} has ${files} files, and Hugging Face takes at most 10,000 in a ` +
      `folder: start another with "conta init"`,
  );
}
