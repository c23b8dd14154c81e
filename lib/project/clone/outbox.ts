import type { Services } from "../../cache/services.ts";
import { Outbox } from "../../store/outbox.ts";
import { CacheShelf } from "../../store/shelves.ts";
import { outboxFolder, type Places } from "./places.ts";

export function outboxOf(
  places: Places,
  { cache, reporter }: Pick<Services, "cache" | "reporter">,
): Outbox {
  return new Outbox(
    outboxFolder(places),
    reporter,
    places.isInTree ? new CacheShelf(cache) : undefined,
  );
}
