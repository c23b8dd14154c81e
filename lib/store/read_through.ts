// Puts files together from a store as a new clone would, to see that it can.
import type { Backend } from "../backends/backend.ts";
import { mapUntilFailure } from "../base/concurrency.ts";
import { DataError, ignore } from "../base/errors.ts";
import type { Services } from "../cache/services.ts";
import type { Entry } from "../formats/bundles/catalogue.ts";
import { BundledFile } from "./bundled_file.ts";
import { Fetcher } from "./fetcher.ts";
import { Stretches } from "./stretches.ts";

/** Whether each entry gives its pin. Of one pin's `copies`, none is read after the first that does. */
export async function readThrough(
  backend: Backend,
  copies: readonly Entry[][],
  services: Services,
): Promise<Map<Entry, boolean>> {
  const stretches = new Stretches(services.cache);
  const ahead = new Fetcher(backend, stretches, services, { isFresh: true });
  ahead.prepare(copies.map(([{ piece }]) => piece));
  const verdicts = new Map<Entry, boolean>();
  await mapUntilFailure(copies, 8, async (entries) => {
    for (const entry of entries) {
      const fetcher = new Fetcher(backend, stretches, services, { ahead, isFresh: true });
      const isRight = await new BundledFile(entry, fetcher).verify().then(() => true).catch(
        ignore(DataError),
      );
      stretches.takeBack(fetcher.fetched);
      verdicts.set(entry, isRight ?? false);
      if (isRight) return;
    }
  });
  stretches.takeBack(ahead.fetched);
  return verdicts;
}
