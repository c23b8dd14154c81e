import { resolve } from "node:path";
import { printable } from "../../base/text.ts";
import { withSlashes } from "../../disk/paths.ts";
import { ingest as ingestFiles, type Ingested } from "../../maintain/ingest.ts";
import { listInputs } from "../../maintain/inputs.ts";
import { native } from "../../platform/native.ts";
import { formatPinLine } from "../../project/pins/line.ts";
import { readPinList, withPins } from "../../project/pins/list.ts";
import { pinNamesFor } from "../../project/pins/paths.ts";
import { GZIP, ZSTD } from "../../streams/codecs.ts";
import type { Invocation } from "../command.ts";
import { enterFolder } from "../directory.ts";
import { printLines } from "../stdout.ts";

export function ingest(call: Invocation): Promise<void> {
  return ingestInto(".", call);
}

export async function ingestInto(
  repository: string,
  { operands, flag, value, reporter }: Invocation,
): Promise<void> {
  const [shard, typedCheckout, ...paths] = operands;
  const list = value("pins");
  const options = {
    repository,
    checkout: typedCheckout,
    pins: list,
    allowSecrets: flag("allow-secrets"),
  };
  const inputs = listInputs(paths, options, reporter);
  const alsoWrite = list === undefined
    ? undefined
    : pinWriter(list, inputs.map(({ path }) => path));
  const companions = [...flag("no-gzip") ? [] : [GZIP], ...flag("zstd") ? [ZSTD] : []];
  // The maintainers' code works in the repository, from where these paths must still lead.
  const lasting = (path: string): string => repository === "." ? path : resolve(path);
  const files = inputs.map((input) => ({ ...input, path: lasting(input.path) }));
  const checkout = lasting(typedCheckout);
  enterFolder(repository);
  const ingested = await ingestFiles(files, { shard, checkout, companions, alsoWrite }, reporter);
  const lines = ingested.map(({ sha256 }, at) =>
    formatPinLine(sha256, withSlashes(inputs[at].path))
  );
  printLines(native.isTerminal(1) ? lines.map(printable) : lines);
}

/** Fails at once if the files cannot be pinned there, and reads the list again when it is time. */
function pinWriter(
  list: string,
  paths: readonly string[],
): (files: readonly Ingested[]) => [string, string][] {
  const names = pinNamesFor(paths, list);
  withPins(readPinList(list) ?? "", list, new Map());
  return (files) => {
    const pins = new Map(files.map((file, at) => [names[at], file]));
    return [[list, withPins(readPinList(list) ?? "", list, pins)]];
  };
}
