import { isAbsolute, relative } from "node:path";
import { ContaError } from "../base/errors.ts";
import { counted, firstFew, printable } from "../base/text.ts";
import type { Difference } from "../project/sync_list.ts";
import type { Invocation } from "./command.ts";

/** The patterns of `--only`, which start from `folder`. */
export async function onlyOption(
  { values }: Invocation,
  folder: string,
  names: readonly string[],
): Promise<string[]> {
  if (values("only").length === 0) return [];
  const texts = values("only").map((text) => isAbsolute(text) ? relative(".", text) : text);
  return (await import("../project/pins/selection.ts")).selectionOf(texts, folder, names);
}

export function failOnDifferences(differences: readonly Difference[]): void {
  if (differences.length === 0) return;
  const lines = differences.map(({ name, problem }) => `${printable(name)}: ${problem}`);
  const count = counted(lines.length, "pinned file is", "pinned files are");
  throw new ContaError(`${count} not right:${firstFew(lines)}\nRun "conta sync".`);
}
