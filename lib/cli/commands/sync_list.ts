import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { counted, printable, quote } from "../../base/text.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { realPathIfAny } from "../../disk/paths.ts";
import { decodeText } from "../../disk/read.ts";
import { canonicalName, warnOfCollisions } from "../../project/pins/names.ts";
import { parsePins, readPinList } from "../../project/pins/list.ts";
import { locatePins } from "../../project/pins/paths.ts";
import { isClearsigned } from "../../project/pins/text.ts";
import { matcherFor } from "../../project/pins/selection.ts";
import { differencesFrom, syncPins } from "../../project/sync_list.ts";
import type { Invocation } from "../command.ts";
import { printLines } from "../stdout.ts";
import { failOnDifferences, onlyOption } from "../sync_shared.ts";

/** `conta sync` on a pin list that is no project's. */
export async function syncList(call: Invocation, list: string): Promise<void> {
  const { flag, reporter } = call;
  const name = list === "-" ? "stdin" : list;
  const root = realPathIfAny(dirname(list)) ?? ".";
  const text = list === "-" ? decodeText(readFileSync(0), name) : readPinList(list);
  if (text === undefined) {
    throw new ContaError(
      `there is no pin list ${
        quote(list)
      }. Name one, or make it with "conta add", "conta ingest --pins" or sha256sum.`,
    );
  }
  const all = locatePins(parsePins(text, name), dirname(list), name);
  if (all.length === 0) reporter.warn(`${quote(name)} pins no file`);
  if (isClearsigned(text)) {
    reporter.warn(`the PGP signature of ${quote(name)} was not checked: "gpg --verify" does that`);
  }
  const names = all.map((pin) => canonicalName(pin.name));
  warnOfCollisions(names, reporter);
  const only = await onlyOption(call, "", names);
  const isSelected = only.length > 0 ? matcherFor(only) : () => true;
  const pins = all.filter((_pin, at) => isSelected(names[at]));

  const outputs = await call.client().outputs({
    root,
    isFromList: true,
    force: flag("force") ? "everything" : undefined,
  });
  const jobs = filesAtOnce(4 * call.config().jobs);
  if (flag("check")) return failOnDifferences(await differencesFrom(outputs, pins, jobs));
  if (flag("dry-run")) {
    const differences = await differencesFrom(outputs, pins, jobs);
    const caveat = (problem: string): string =>
      problem === "differs" && !flag("force") ? " (only if what is there can be had again)" : "";
    return printLines(
      differences.map(({ name, problem }) => `write   ${printable(name)}${caveat(problem)}`),
    );
  }
  call.client().expect(
    pins.filter(({ path }) => !lstatIfAny(path)).map(({ reference }) => reference),
  );
  const written = await syncPins(outputs, pins, jobs);
  if (written > 0) reporter.note(`wrote ${written} of ${counted(pins.length, "pinned file")}`);
}
