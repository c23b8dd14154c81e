// Turns files into pieces: cut, hashed, compressed unless they are stored already, and laid in bundles.
import { mapAhead, yieldToEventLoop } from "../base/concurrency.ts";
import { DataError } from "../base/errors.ts";
import { type Task, totalSize } from "../base/reporter.ts";
import { cut } from "../formats/bundles/cuts.ts";
import { FILE_LIMIT, type Kind, type Piece, UNCUT_BYTES } from "../formats/bundles/piece.ts";
import { hashOfFile } from "../formats/objects/hash.ts";
import { type ByteStream, free } from "../streams/bytes.ts";
import { sha256Hex } from "../streams/digests.ts";
import { ENGINES } from "../streams/engines.ts";
import { HashingTee } from "../streams/tee.ts";
import { engineOnThread } from "../streams/threads.ts";
import type { BundleWriter } from "./bundle_writer.ts";

const BATCH_BYTES = 1024 * 1024;
const BATCH_PIECES = 256;
const BATCHES_AHEAD = 3;
/** Less work than this is not worth the start of a thread. */
const THREAD_FROM = { bytes: 4 * 1024 * 1024, files: 1000 };

/** A file or folder to be packed. */
export interface Source {
  kind: Kind;
  /** Of a folder, about. */
  size: number;
  /** The pin that it must have. A folder has one, and its stream fails if it is wrong. */
  hash?: string;
  /** For a file of up to `UNCUT_BYTES`, which is not worth a stream. */
  bytes(): Uint8Array<ArrayBuffer> | Promise<Uint8Array<ArrayBuffer>>;
  stream(): ByteStream;
  /** The pieces of its earlier versions that are where it is going. */
  reusable?(): Promise<Map<string, Piece>>;
}

export interface Packed {
  hash: string;
  /** Of a file's bytes. */
  sha256: string;
}

/** One source on its way. */
interface Job {
  source: Source;
  reusable?: Map<string, Piece>;
  pieces: Piece[];
}

/** A piece on its way or, with `sha256` and no bytes, the end of a large file. */
interface Step {
  job: Job;
  bytes: Uint8Array<ArrayBuffer>;
  size: number;
  role: "whole" | "part" | "end";
  sha256: string;
  /** Where the same bytes are stored already. */
  known?: Piece;
  stored?: Uint8Array;
}

/** The results are in the order of `sources`. Call the writer's `finish` afterwards. */
export async function pack(
  sources: readonly Source[],
  writer: BundleWriter,
  task?: Task,
): Promise<Packed[]> {
  const needsThread = totalSize(sources) >= THREAD_FROM.bytes ||
    sources.length >= THREAD_FROM.files;
  const knownAs = ({ job, role, sha256 }: Step): Piece | undefined =>
    role === "part" ? job.reusable?.get(sha256) ?? writer.parts.get(sha256) : undefined;

  async function prepare(batch: Step[]): Promise<Step[]> {
    const pieces = batch.filter(({ role }) => role !== "end");
    await Promise.all(pieces.map(async (step) => step.sha256 = await sha256Hex(step.bytes)));
    const fresh = pieces.filter((step) => !(step.known = knownAs(step)));
    using engine = needsThread ? engineOnThread("zstd pieces") : ENGINES["zstd pieces"]();
    const encoded = await engine.step(fresh.map(({ bytes }) => bytes), true);
    for (const [at, step] of fresh.entries()) step.stored = encoded[at];
    return batch;
  }

  const results: Packed[] = [];
  async function place(step: Step): Promise<void> {
    const { job: { source, pieces }, role, sha256, size, stored = step.bytes } = step;
    const encoding = stored.length < size ? "zstd" : "plain";
    const content = { hash: sha256, size, encoding } as const;
    if (role === "part") {
      return void pieces.push(
        step.known ?? knownAs(step) ?? await writer.append(content, role, stored),
      );
    }
    const { kind } = source;
    const hash = pinOf(source, sha256, size);
    results.push({ hash, sha256 });
    if (role === "end" || kind === "folder") {
      await writer.addLargeFile({ hash, kind, size, pieces });
    } else if (!writer.has(hash)) {
      writer.addSmallFile({ hash, kind, size }, await writer.append(content, kind, stored));
    }
  }

  for await (const batch of mapAhead(inBatches(stepsOf(sources)), BATCHES_AHEAD, prepare)) {
    for (const step of batch) {
      await place(step);
      if (step.role !== "end") task?.advance(step.size);
      free(step.stored ?? step.bytes);
    }
    await yieldToEventLoop();
  }
  return results;
}

function pinOf({ kind, hash }: Source, sha256: string, size: number): string {
  if (kind === "folder" && hash) return hash;
  const found = hashOfFile({ sha256, size }, kind === "executable");
  if ((hash ?? found) !== found) throw new DataError(`its content changed while it was read`);
  return found;
}

async function* stepsOf(sources: readonly Source[]): AsyncGenerator<Step> {
  for (const source of sources) {
    const job: Job = { source, pieces: [] };
    if (source.kind !== "folder" && source.size <= UNCUT_BYTES) {
      const bytes = await source.bytes();
      yield { job, bytes, size: bytes.length, role: "whole", sha256: "" };
      continue;
    }
    job.reusable = await source.reusable?.();
    const tee = new HashingTee({ limit: FILE_LIMIT, expected: source.size, sha256Only: true });
    for await (const bytes of cut(source.stream().pipeThrough(tee))) {
      yield { job, bytes, size: bytes.length, role: "part", sha256: "" };
    }
    const { sha256, size } = await tee.digests;
    yield { job, bytes: new Uint8Array(), size, role: "end", sha256 };
  }
}

async function* inBatches(steps: AsyncIterable<Step>): AsyncGenerator<Step[]> {
  let [batch, bytes]: [Step[], number] = [[], 0];
  for await (const step of steps) {
    bytes += step.bytes.length;
    if (batch.push(step) < BATCH_PIECES && bytes < BATCH_BYTES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
