// `conta restore`: discards an edit, or settles a conflict.
import { ContaError } from "../base/errors.ts";
import { firstFew, printable } from "../base/text.ts";
import { add } from "./add.ts";
import { NOTHING_HELD } from "./clone/working_copy.ts";
import type { Connection } from "./connect.ts";
import type { Edit } from "./edit.ts";
import { isModified, survey } from "./files/survey.ts";
import type { Side } from "./pins/document.ts";
import { applyPins } from "./sync.ts";

/** Makes the pinned files at `paths` as their pins say. Resolves to how many it wrote. */
export async function restore(
  edit: Edit,
  connection: Connection,
  paths: readonly string[],
): Promise<number> {
  const names = selected(edit, paths);
  const unmerged = [...names].filter((name) => edit.list.conflicts.has(name));
  if (unmerged.length > 0) {
    throw new ContaError(
      `git has left two pins for:${firstFew(unmerged.map(printable))}\nGive --ours or --theirs.`,
    );
  }
  // Whoever names a file has just changed it, even if no timestamp shows that.
  for (const path of paths) edit.copy.stamps.forget(edit.project.nameOf(path));
  const findings = await survey(edit, (name) => names.has(name));
  const edited = new Set(findings.filter(isModified).map(({ name }) => name));
  // Only an edit is forced. What merely stands in a missing file's way may be other work.
  return await write(edit, connection, edited, true) +
    await write(edit, connection, names.difference(edited), false);
}

/** Settles the conflicts at `paths`, and resolves to their names. */
export async function settle(
  edit: Edit,
  connection: Connection,
  paths: readonly string[],
  side: Side,
): Promise<string[]> {
  const { project, list, copy } = edit;
  const names = selected(edit, paths);
  const unmerged = names.intersection(list.conflicts);
  const findings = await survey(edit, (name) => names.has(name));
  const edits = findings.filter((finding) =>
    finding.state === "conflicted" || (unmerged.has(finding.name) && isModified(finding))
  );
  if (unmerged.size + edits.length === 0 && !list.isUnmerged) {
    throw new ContaError('nothing there is in conflict: "conta status" shows what is');
  }
  for (const name of unmerged) list.settle(name, side);
  // From here on it is an edit of the present pin, like any other, or else a file never seen before.
  for (const { name, pin, held } of side === "ours" ? edits : []) {
    if (held?.hash === NOTHING_HELD.hash) copy.forget(name);
    else if (pin) copy.hold(name, { ...held, hash: pin.reference.hex });
  }
  const edited = new Set(edits.map(({ name }) => name));
  // Only one save, since the one that ends the last conflict stages the list.
  if (side === "ours" && edited.size > 0) {
    const options = { allowSecrets: false, allowIgnored: false, isDryRun: false };
    await add(edit, [...edited].map((name) => project.path(name)), options);
  } else await edit.save();
  if (side === "theirs") await write(edit, connection, edited, true);
  await write(edit, connection, unmerged, false);
  return [...unmerged.union(edited)];
}

function selected({ project, list }: Edit, paths: readonly string[]): Set<string> {
  return new Set(project.select([...list.pins.keys(), ...list.conflicts.keys()], paths));
}

async function write(
  edit: Edit,
  connection: Connection,
  names: ReadonlySet<string>,
  force: boolean,
): Promise<number> {
  return names.size > 0 ? (await applyPins(edit, connection, { names, force })).written : 0;
}
