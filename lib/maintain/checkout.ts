// A shard's checkout: the blobs in data/, and their descriptions in metadata.json.
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { ContaError, DataError, ignoring } from "../base/errors.ts";
import type { Findings } from "../base/findings.ts";
import type { Task } from "../base/reporter.ts";
import { isHex, printable, quote } from "../base/text.ts";
import { namesIn, type OpenFile } from "../disk/open_file.ts";
import { realPathIfAny } from "../disk/paths.ts";
import { readTextIfAny } from "../disk/read.ts";
import { parseDescriptions } from "../formats/index/descriptions.ts";
import type { Shard } from "../formats/index/sources.ts";
import { type Codec, CODECS } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { refuseLfsPointer } from "../worktree/lfs_pointer.ts";

/** A blob whose copies in the checkout have been verified. */
export interface Measured extends Digests {
  /** Of each copy, raw first. */
  sizes: Map<Codec, number>;
}

export function dataPath(checkout: string, name = ""): string {
  return join(checkout, "data", name);
}

/** What a fresh clone of an empty repository may hold. */
const BOILERPLATE = /^(\.|readme|licen[cs]e|copying)/i;

/** With its checkout left out, `ingest` would take the first folder of files for it. */
export function refuseForeignFolder(checkout: string): void {
  if (realPathIfAny(checkout) === realpathSync(".")) return;
  const visible = (folder: string): string[] =>
    namesIn(folder).filter((name) => !BOILERPLATE.test(name));
  const blobs = visible(dataPath(checkout));
  const metadata = ignoring(ContaError, () => readTextIfAny(join(checkout, "metadata.json")));
  const isCheckout = blobs.some((name) => /^[0-9a-f]{40}(\.\w+)?$/.test(name)) ||
    /^\s*\[\s*\]\s*$|"hash"\s*:\s*"[0-9a-f]{40}"/i.test(metadata ?? "");
  const [other] = [
    ...visible(checkout).filter((name) => name !== "data"),
    ...blobs.map((name) => `data/${name}`),
  ];
  if (isCheckout || other === undefined) return;
  throw new ContaError(
    `${quote(checkout)} holds other files, such as ${
      quote(other)
    }, and is not a shard's checkout. ` +
      `Give the checkout before the files: conta ingest <shard> <checkout> <file|folder>...`,
  );
}

/** Hashes one copy, and requires it to hold the blob `expected`. */
export async function verifyCopy(
  file: OpenFile,
  codec: Codec,
  expected: { sha1: string; sha256?: string },
  task?: Task,
): Promise<Digests> {
  const corrupt = (why: string): ContaError =>
    new ContaError(`${printable(file.path)}: is corrupt: ${why}; restore it from the host`);
  refuseLfsPointer(file);
  const digests = await file.hash(codec, task).catch((error: unknown) => {
    throw error instanceof DataError ? corrupt(error.message) : error;
  });
  if (digests.sha1 !== expected.sha1) throw corrupt(`its content has the SHA-1 ${digests.sha1}`);
  if (digests.sha256 !== (expected.sha256 ?? digests.sha256)) {
    throw corrupt(`its content has the right SHA-1 but the SHA-256 ${digests.sha256}`);
  }
  return digests;
}

export interface Metadata {
  path: string;
  text: string;
  /** By SHA-1. */
  descriptions: Map<string, string>;
}

export function readMetadata(checkout: string, findings: Findings): Metadata {
  const path = join(checkout, "metadata.json");
  const text = findings.attempt(() => readTextIfAny(path)) ?? "[\n\n]\n";
  const descriptions = new Map<string, string>();
  const items = findings.attempt(() => parseDescriptions(text, path)) ?? [];
  for (const { line, description, hash = "" } of items) {
    const where = `${printable(path)}:${line}`;
    const sha1 = hash.trim().toLowerCase();
    if (!isHex(sha1, 40)) findings.warnings.add(`${where}: ${quote(hash)} is not a SHA-1`);
    else if (descriptions.has(sha1)) {
      findings.warnings.add(`${where}: ${sha1} is repeated; the first counts`);
    } else descriptions.set(sha1, description ?? "");
  }
  return { path, text, descriptions };
}

/** Brings `shard` up to date with what was measured. What it advertises may only grow. */
export function register(
  shard: Shard,
  file: string,
  measured: Iterable<Measured>,
  metadata: Metadata,
  now: string,
  findings: Findings,
): void {
  for (const { sha1, sha256, sizes } of measured) {
    const record = shard.getOrInsertComputed(
      sha1,
      () => ({ sha1, sha256, description: "", size: new Map(), firstIndexedAt: now }),
    );
    const where = `${printable(file)}: entry ${sha1}`;
    if (record.sha256 !== sha256) {
      findings.problems.add(`${where}: the blob's SHA-256 is ${sha256}`);
    }
    for (const codec of CODECS) {
      const [format, bytes] = [codec.key, sizes.get(codec)];
      const recorded = record.size.get(format);
      if (recorded !== undefined && Number(recorded) !== bytes) {
        const found = bytes === undefined ? "is missing" : `has ${bytes} bytes, not ${recorded}`;
        findings.problems.add(`${where}: the ${format} copy ${found}; restore it from the host`);
      } else if (bytes !== undefined) {
        record.size.set(format, BigInt(bytes));
      }
    }
  }
  for (const [sha1, description] of metadata.descriptions) {
    const record = shard.get(sha1);
    if (record) record.description = description;
    else findings.warnings.add(`${printable(metadata.path)}: ${sha1} has no blob in the shard`);
  }
}
