import type { Reporter } from "../base/reporter.ts";
import type { Config } from "../config.ts";

/** What a command is called with. */
export interface Invocation {
  operands: string[];
  flag(name: string): boolean;
  /** The last value given. */
  value(name: string): string | undefined;
  values(name: string): string[];
  /** Read on demand: a command that needs no cache must run without `HOME`. */
  config(): Config;
  reporter: Reporter;
}
