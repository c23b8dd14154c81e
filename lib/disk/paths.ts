import { lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { bestEffort } from "../base/errors.ts";

/** The absolute `path`, with links resolved as far as it exists. Undefined if one leads nowhere. */
export function withoutLinks(path: string): string | undefined {
  const absolute = resolve(path);
  if (bestEffort(() => lstatSync(absolute, { throwIfNoEntry: false }))) {
    return bestEffort(() => realpathSync(absolute));
  }
  const parent = withoutLinks(dirname(absolute));
  return parent && join(parent, basename(absolute));
}

/** Whether `inner` is `outer` or lies below it. Neither has to exist. */
export function isInside(inner: string, outer: string): boolean {
  const [below, above] = [inner, outer].map((path) =>
    join(withoutLinks(path) ?? resolve(path), "/")
  );
  return below.startsWith(above);
}
