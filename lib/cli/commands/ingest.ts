import { printable } from "../../base/text.ts";
import { readTextIfAny } from "../../disk/read.ts";
import { ingest as ingestFiles, type Ingested } from "../../maintain/ingest.ts";
import { listInputs } from "../../maintain/inputs.ts";
import { formatPinLine, withPins } from "../../project/pin_list.ts";
import { pinNamesFor } from "../../project/pin_paths.ts";
import { GZIP, ZSTD } from "../../streams/codecs.ts";
import type { Invocation } from "../command.ts";
import { isTerminal, printLines } from "../stdout.ts";

export async function ingest({ operands, flag, value, reporter }: Invocation): Promise<void> {
  const [shard, checkout, ...paths] = operands;
  const list = value("pins");
  const inputs = listInputs(
    paths,
    { checkout, pins: list, allowSecrets: flag("allow-secrets") },
    reporter,
  );
  const alsoWrite = list === undefined
    ? undefined
    : pinWriter(list, inputs.map(({ path }) => path));
  const companions = [...flag("no-gzip") ? [] : [GZIP], ...flag("zstd") ? [ZSTD] : []];
  const ingested = await ingestFiles(inputs, { shard, checkout, companions, alsoWrite }, reporter);
  const lines = ingested.map(({ sha256, path }) => formatPinLine(sha256, path));
  printLines(isTerminal(1) ? lines.map(printable) : lines);
}

/** Fails at once if the files cannot be pinned there, and reads the list again when it is time. */
function pinWriter(
  list: string,
  paths: readonly string[],
): (files: readonly Ingested[]) => [string, string][] {
  const names = pinNamesFor(paths, list);
  withPins(readTextIfAny(list) ?? "", list, new Map());
  return (files) => {
    const pins = new Map(files.map((file, at) => [names[at], file]));
    return [[list, withPins(readTextIfAny(list) ?? "", list, pins)]];
  };
}
