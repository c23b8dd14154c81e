import type { Reporter } from "../base/reporter.ts";
import type { Config } from "../config.ts";
import type { Network } from "../net/network.ts";
import type { Cache } from "./cache.ts";

/** What every format is given to work with. */
export interface Context {
  config: Config;
  cache: Cache;
  reporter: Reporter;
  /** Loaded on the first call, which a hit never makes. */
  network(): Promise<Network>;
}
