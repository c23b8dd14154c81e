import { join } from "node:path";
import { formatSize, printable } from "../../base/text.ts";
import { CACHED_CODECS } from "../../cache/cache.ts";
import { statIfAny } from "../../disk/open_file.ts";
import { inNaturalOrder } from "../../formats/index/order.ts";
import { searchIn } from "../../formats/index/search.ts";
import { native } from "../../platform/native.ts";
import type { Invocation } from "../command.ts";
import { alignColumns, printJson, printLines } from "../stdout.ts";

export async function search(
  { operands, flag, config, client, reporter }: Invocation,
): Promise<void> {
  const indexes = await client().indexes();
  const index = await indexes.any();
  const entries = inNaturalOrder(
    searchIn(index.entries())(operands.join(" ")).map(({ entry }) => entry),
  );
  if (flag("json")) return printJson(entries.map(({ published }) => published));
  if (entries.length === 0) {
    return reporter.note('nothing matches. "conta refresh" gets the newest index.');
  }

  const folders = [config().cache, ...config().searchPaths];
  const isCached = (sha1: string): boolean =>
    folders.some((folder) =>
      CACHED_CODECS.some(({ extension }) => statIfAny(join(folder, sha1 + extension)))
    );
  const rows = entries.map(({ sha1, sha256, shards, firstIndexedAt, description }) => [
    sha256,
    shards.at(0)?.rawSize === undefined ? "-" : formatSize(shards[0].rawSize ?? 0),
    printable(firstIndexedAt?.slice(0, 10) ?? "-"),
    isCached(sha1) ? "cached" : "-",
    printable(description),
  ]);
  if (native.isTerminal(1)) rows.unshift(["SHA-256", "SIZE", "INDEXED", "CACHED", "DESCRIPTION"]);
  printLines(alignColumns(rows, [1]));
}
