// Moves unpushed content into the outbox: from the cache, where earlier releases kept it, and from .conta/.
import { join } from "node:path";
import { mapAll } from "../../base/concurrency.ts";
import { DataError, ignore } from "../../base/errors.ts";
import { type Reporter, totalSize } from "../../base/reporter.ts";
import type { Services } from "../../cache/services.ts";
import { Outbox } from "../../store/outbox.ts";
import { bundledSource, sourceIfRight } from "../../store/sources.ts";
import type { Project } from "../project.ts";
import { outboxOf } from "./outbox.ts";
import { outboxFolder, type Places } from "./places.ts";
import { changePushed, readPushed, SOME_STORE, storeIn } from "./pushed.ts";
import { readConsent } from "./record.ts";
import type { WorkingCopy } from "./working_copy.ts";

/** Resolves to those of `unpushed` that it could not find. */
export async function fillOutbox(
  project: Project,
  { cache, reporter }: Services,
  copies: readonly WorkingCopy[],
  unpushed: ReadonlySet<string>,
): Promise<Set<string>> {
  const { places } = project;
  const { own } = readConsent(places);
  // Without git the outbox lies among the project's files, where a mere claim must bring nothing.
  const waiting = places.isInTree ? own.intersection(unpushed) : unpushed;
  const outbox = outboxOf(places, { cache, reporter });
  const names = new Map(
    copies.flatMap(({ held }) => Array.from(held, ([name, { hash }]) => [hash, name])),
  );
  const due = [...waiting.difference(await outbox.entriesOf(waiting))];
  const found = await mapAll(due, 4, async (hash) => {
    const name = names.get(hash);
    return await sourceIfRight(cache, cache.path("objects", hash), hash) ??
      (name === undefined ? undefined : await sourceIfRight(cache, project.path(name), hash));
  });
  const sources = found.filter((source) => source !== undefined);
  using task = reporter.task("moving unpushed files to the outbox", totalSize(sources));
  await outbox.add(sources, task);

  const stored = new Set(copies.flatMap(({ earlier }) => [...earlier.stored]));
  await changePushed(places, reporter, (record) => {
    const some = storeIn(record, SOME_STORE);
    some.hashes = some.hashes.union(stored).difference(unpushed);
  });
  return new Set(due.filter((_hash, at) => !found[at]));
}

/** For a project that had no git until now. */
export async function adoptOldClone(
  places: Places,
  oldFolder: string,
  reporter: Reporter,
): Promise<void> {
  const clone = join(oldFolder, "clone");
  const old = new Outbox(outboxFolder({ clone, prefix: "" }), reporter);
  const files = [...(await old.entriesOf(await old.hashes())).values()].map((entry) =>
    old.file(entry)
  );
  const sound = await mapAll(
    files,
    4,
    (file) => file.verify().then(() => [bundledSource(file)]).catch(ignore(DataError)),
  );
  await new Outbox(outboxFolder(places), reporter).add(sound.flatMap((each) => each ?? []));

  const pushed = readPushed({ isInTree: true, clone });
  if (pushed.size === 0) return;
  await changePushed(places, reporter, (record) => {
    for (const [key, store] of pushed) record.getOrInsert(key, store);
  });
}
