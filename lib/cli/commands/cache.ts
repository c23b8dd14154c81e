import { join } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { counted, formatSize, indented, printable } from "../../base/text.ts";
import { blobItems } from "../../cache/blob_items.ts";
import { Cache, SHARED_INDEX } from "../../cache/cache.ts";
import { type Item, pruneCache, verifyCache } from "../../cache/care.ts";
import { readIndexFile } from "../../client/indexes.ts";
import { removeIfPossible } from "../../disk/cleanup.ts";
import type { Index } from "../../formats/index/published.ts";
import { objectItems } from "../../formats/objects/cache_items.ts";
import { packItems } from "../../formats/packs/cache_items.ts";
import { urlItems } from "../../formats/urls/cache_items.ts";
import { bundleItems, sweepBundles } from "../../store/cache_items.ts";
import type { Invocation } from "../command.ts";
import { parseAge, parseSize } from "../quantities.ts";
import { printLines } from "../stdout.ts";

/** Undefined also where the file of that name is something else. */
function sharedIndex(cache: Cache): Index | undefined {
  return readIndexFile(join(cache.root, SHARED_INDEX), false)?.index;
}

function itemsIn(cache: Cache): Item[] {
  const listed = new Set(sharedIndex(cache)?.entries().map(({ sha1 }) => sha1));
  return [
    blobItems(cache, listed),
    objectItems(cache),
    bundleItems(cache),
    urlItems(cache),
    packItems(cache),
  ].flat();
}

function summary(items: readonly Item[]): string {
  return `${counted(items.length, "item")} (${
    formatSize(items.reduce((sum, { size }) => sum + size, 0))
  })`;
}

export function dir({ config }: Invocation): void {
  printLines([config().cache]);
}

export async function verify({ config, reporter }: Invocation): Promise<void> {
  const cache = new Cache(config().cache);
  const items = itemsIn(cache);
  const damage = await verifyCache(cache, items, reporter);
  if (damage.length > 0) {
    throw new ContaError(
      `found ${counted(damage.length, "damaged item")}:${indented(damage)}\n` +
        `What was removed is fetched again when it is next needed.`,
    );
  }
  reporter.note(`verified ${summary(items)}`);
}

export async function prune({ value, flag, config, reporter }: Invocation): Promise<void> {
  const [size, age, dryRun] = [value("max-size"), value("older-than"), flag("dry-run")];
  const limits = {
    maxBytes: size === undefined ? Infinity : parseSize(size, "--max-size"),
    maxAgeMs: age === undefined ? Infinity : parseAge(age, "--older-than"),
  };
  const cache = new Cache(config().cache);
  const { removed, kept } = await pruneCache(
    cache,
    itemsIn(cache),
    { ...limits, dryRun, force: flag("force") },
    reporter,
  );
  if (!dryRun) await sweepBundles(cache);
  if (!dryRun && limits.maxBytes === 0 && sharedIndex(cache)) {
    removeIfPossible(join(cache.root, SHARED_INDEX));
  }
  if (dryRun) printLines(removed.map(({ paths }) => printable(paths[0])));
  const hint = size ?? age ? "" : ". Give --max-size or --older-than to remove some";
  reporter.note(
    `${dryRun ? "would remove" : "removed"} ${summary(removed)}, leaving ${summary(kept)}${hint}`,
  );
  const unpushed = kept.filter((item) => item.isUnpushed?.());
  if (unpushed.length === 0 || flag("force")) return;
  reporter.note(
    `keeping ${
      summary(unpushed)
    } that an earlier conta marked as not pushed, which may be the only ` +
      `copy. Give --force once every branch of each of your projects is pushed`,
  );
}
