import { lazy } from "../base/concurrency.ts";
import type { Reporter } from "../base/reporter.ts";
import type { Network, NetworkSettings } from "../net/network.ts";
import type { StoreSettings } from "../net/s3/access.ts";
import { Cache } from "./cache.ts";

/** What a format needs to fetch into the cache. */
export interface Services {
  cache: Cache;
  reporter: Reporter;
  /** Loaded on the first call, which a hit never makes. */
  network(): Promise<Network>;
}

export function createServices(
  settings: NetworkSettings & { cache: string },
  reporter: Reporter,
  stores?: () => Promise<readonly StoreSettings[]>,
): Services {
  const cache = new Cache(settings.cache);
  const network = lazy(async () => {
    const { createNetwork } = await import("../net/network.ts");
    return createNetwork(
      { ...settings, stores: await stores?.() },
      reporter,
      () => cache.prepare("tmp"),
    );
  });
  return { cache, reporter, network };
}
