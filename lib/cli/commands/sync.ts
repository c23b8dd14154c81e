import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { ContaError, UsageError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import { Client } from "../../client/client.ts";
import { realPathIfAny } from "../../disk/paths.ts";
import { decodeText, readTextIfAny } from "../../disk/read.ts";
import { parsePins } from "../../project/pin_list.ts";
import { locatePins } from "../../project/pin_paths.ts";
import { checkPins, syncPins } from "../../project/sync.ts";
import type { Invocation } from "../command.ts";

export async function sync(
  { operands, flag, config, services, reporter }: Invocation,
): Promise<void> {
  if (flag("check") && flag("force")) throw new UsageError("give --check or --force, not both");
  const [list = "conta.sha256"] = operands;
  const name = list === "-" ? "stdin" : list;
  const root = realPathIfAny(dirname(list)) ?? ".";
  const text = list === "-" ? decodeText(readFileSync(0), name) : readTextIfAny(list);
  if (text === undefined) {
    throw new ContaError(
      `there is no pin list ${
        quote(list)
      }. Name one, or make it with "conta ingest --pins" or sha256sum.`,
    );
  }
  const pins = locatePins(parsePins(text, name), dirname(list), name);
  if (pins.length === 0) reporter.warn(`${quote(name)} pins no file`);
  const outputs = await new Client(config(), services()).outputs({
    root,
    force: flag("force") ? "everything" : undefined,
  });
  if (flag("check")) return await checkPins(outputs, pins, config().jobs);
  const written = await syncPins(outputs, pins, config().jobs);
  if (written > 0) reporter.note(`wrote ${written} of ${counted(pins.length, "pinned file")}`);
}
