import { ContaError } from "../base/errors.ts";
import type { Task } from "../base/reporter.ts";
import { printable, quote } from "../base/text.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { StagedFile } from "../disk/staging.ts";
import type { Shard } from "../formats/index/sources.ts";
import { type Codec, CODECS, RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { dataPath, type Measured, verifyCopy } from "./checkout.ts";

export interface StoreOptions {
  checkout: string;
  /** What the index already advertises of this checkout. */
  shard: Shard;
  /** The companions to make. Others that are there already are verified and recorded too. */
  companions: readonly Codec[];
  /** Advanced by each file's size in all. */
  task: Task;
}

/** The share of a file's time that goes to copying it; compressing takes the rest. */
const COPY_SHARE = 0.15;

/** Copies a file into the checkout, with its companions. What is there is verified, never replaced. */
export async function storeBlob(path: string, options: StoreOptions): Promise<Measured> {
  const { checkout, shard, task } = options;
  const destination = { folder: dataPath(checkout), label: `to ${quote(dataPath(checkout))}` };
  const share = (part: number): Task => ({
    advance: (bytes) => task.advance(bytes * part),
    [Symbol.dispose]() {},
  });

  using source = OpenFile.open(path);
  using copy = await StagedFile.create(destination);
  const digests = await source.hash(RAW, share(COPY_SHARE), copy.writable);
  if (digests.size !== source.stats.size || !source.isStillAtPath() || hasGrown(source)) {
    throw source.changed();
  }
  const pathOf = (codec: Codec): string => dataPath(checkout, digests.sha1 + codec.extension);
  const sizes = new Map<Codec, number>();
  const publishOrVerify = async (codec: Codec, staged?: StagedFile): Promise<void> => {
    const isNew = staged && await staged.publishOnce(pathOf(codec));
    sizes.set(codec, isNew ? staged.size : await verifyAt(pathOf(codec), codec, digests));
  };

  const isStored = statIfAny(pathOf(RAW)) !== undefined;
  if (!isStored) await verifyAt(copy.path, RAW, digests);
  await publishOrVerify(RAW, isStored ? undefined : copy);

  const due = options.companions.filter((codec) => !statIfAny(pathOf(codec)));
  if (due.length === 0) share(1 - COPY_SHARE).advance(digests.size);
  for (const codec of CODECS.filter((codec) => codec !== RAW)) {
    if (!due.includes(codec)) {
      if (statIfAny(pathOf(codec))) await publishOrVerify(codec);
      continue;
    }
    using raw = OpenFile.open(pathOf(RAW));
    using companion = await StagedFile.create(destination);
    await raw.stream({ task: share((1 - COPY_SHARE) / due.length) })
      .pipeThrough(codec.encoder(digests.size)).pipeTo(companion.writable);
    await verifyAt(companion.path, codec, digests);
    const advertised = shard.get(digests.sha1)?.size.get(codec.key);
    if (advertised !== undefined && Number(advertised) !== companion.size) {
      throw new ContaError(
        `${
          printable(pathOf(codec))
        }: is in the index but missing here, and a new one would differ ` +
          `from it; restore it from the host`,
      );
    }
    await publishOrVerify(codec, companion);
  }
  return { ...digests, sizes };
}

/** Catches files whose stated size is not their length, such as those under /proc. */
function hasGrown(file: OpenFile): boolean {
  return file.read(file.stats.size, 1).length > 0;
}

/** Resolves to the size of the file. */
async function verifyAt(path: string, codec: Codec, expected: Digests): Promise<number> {
  using file = OpenFile.open(path);
  await verifyCopy(file, codec, expected);
  return file.stats.size;
}
