import { ContaError } from "../base/errors.ts";
import type { Task } from "../base/reporter.ts";
import { printable, quote } from "../base/text.ts";
import { hashFile } from "../disk/hash_file.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { StagedFile } from "../disk/staging.ts";
import type { Place } from "../disk/write.ts";
import type { Shard } from "../formats/index/sources.ts";
import type { Digests } from "../streams/digests.ts";
import { gzip } from "../streams/gzip.ts";
import { dataPath, type Measured, verifyCopy } from "./checkout.ts";

export interface Destination {
  checkout: string;
  /** What the index already advertises of this checkout. */
  shard: Shard;
  gzip: boolean;
  /** Advanced by each file's size in all. */
  task: Task;
}

/** The share of a file's time that goes to copying it; compressing takes the rest. */
const COPY_SHARE = 0.15;

/** Copies a file into the checkout, with its companion. What is there is verified, never replaced. */
export async function storeBlob(path: string, to: Destination): Promise<Measured> {
  const place: Place = {
    folder: dataPath(to.checkout),
    label: `to ${quote(dataPath(to.checkout))}`,
  };
  const share = (part: number): Task => ({
    advance: (bytes) => to.task.advance(bytes * part),
    [Symbol.dispose]() {},
  });

  using source = OpenFile.open(path);
  using copy = await StagedFile.create(place);
  const digests = await hashFile(source, false, { sink: copy.fill, task: share(COPY_SHARE) });
  if (digests.size !== source.stats.size || !source.isStillAtPath() || hasGrown(source)) {
    throw source.changed();
  }
  const rawPath = dataPath(to.checkout, digests.sha1);
  const gzipPath = `${rawPath}.gz`;

  // Reading the raw copy back verifies it, and the same pass feeds the compressor.
  const isNew = !statIfAny(rawPath);
  using raw = isNew ? copy.open() : OpenFile.open(rawPath);
  using companion = to.gzip && !statIfAny(gzipPath) ? await StagedFile.create(place) : undefined;
  await verifyCopy(raw, false, digests, {
    task: share(1 - COPY_SHARE),
    sink: companion && ((bytes) => companion.fill(gzip(bytes, digests.size))),
  });
  if (isNew && !await copy.publishOnce(rawPath)) await verifyAt(rawPath, false, digests);

  if (companion) {
    await verifyAt(companion.path, true, digests);
    const advertised = to.shard.get(digests.sha1)?.size.get("gz");
    if (advertised !== undefined && Number(advertised) !== companion.size) {
      throw new ContaError(
        `${printable(gzipPath)}: is in the index but missing here, and a new one would differ ` +
          `from it; restore it from the host`,
      );
    }
    if (await companion.publishOnce(gzipPath)) return { ...digests, gzipSize: companion.size };
  }
  if (!statIfAny(gzipPath)) return digests;
  return { ...digests, gzipSize: await verifyAt(gzipPath, true, digests) };
}

/** Catches files whose stated size is not their length, such as those under /proc. */
function hasGrown(file: OpenFile): boolean {
  return file.read(file.stats.size, 1).length > 0;
}

/** Resolves to the size of the file. */
async function verifyAt(path: string, gzipped: boolean, expected: Digests): Promise<number> {
  using file = OpenFile.open(path);
  await verifyCopy(file, gzipped, expected);
  return file.stats.size;
}
