// A clone knows a project by its folder, which `git mv` or a pull can change.
import { renameSync } from "node:fs";
import { join } from "node:path";
import { DiskError, ignore, ignoring, UNWRITABLE } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { SETTINGS_FILE } from "../find.ts";
import type { ProjectSettings } from "../pins/settings.ts";
import { outboxFolder, type Places } from "./places.ts";
import { changeRecord, type Consent, consentIn, readRecord } from "./record.ts";
import { trustIn } from "./trust.ts";

const KINDS = ["firstUsed", "trusted", "own", "fetched", "claimed", "skipped"] as const;

/**
 * Takes over what the clone knew of a project that is gone, and that had accepted this one's first
 * store. See `mayInherit`.
 */
export async function inheritFromMoved(
  { places, settings }: { places: Places; settings: ProjectSettings },
  reporter: Reporter,
): Promise<void> {
  const [home] = settings.stores;
  const known = readRecord(places);
  const heir = consentIn(known, places.prefix);
  const [prefix] =
    [...known].find(([prefix, consent]) =>
      home && trustIn(consent, home, places.top) !== "none" && mayInherit(heir, consent) &&
      KINDS.some((kind) => !consent[kind].isSubsetOf(heir[kind])) &&
      !lstatIfAny(join(places.top, prefix, SETTINGS_FILE))
    ) ?? [];
  if (prefix === undefined) return;
  await changeRecord(places, reporter, (record) => {
    const [consent, earlier] = [consentIn(record, places.prefix), consentIn(record, prefix)];
    if (!mayInherit(consent, earlier)) return;
    for (const kind of KINDS) consent[kind] = consent[kind].union(earlier[kind]);
    // If it has an outbox already, the other stays where it is, and is still read.
    ignoring(
      [...UNWRITABLE, "ENOTEMPTY"],
      () => renameSync(outboxFolder({ ...places, prefix }), outboxFolder(places)),
    );
  }).catch(ignore(DiskError));
}

/** Any commit can move a project. Neither one's content may gain a store by that. */
export function mayInherit(heir: Consent, earlier: Consent): boolean {
  const [ours, theirs] = [heir, earlier].map(({ firstUsed, trusted }) => firstUsed.union(trusted));
  return KINDS.every((kind) => heir[kind].size === 0) ||
    ours.symmetricDifference(theirs).size === 0;
}
