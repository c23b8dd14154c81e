import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ignoring, UNREACHABLE } from "../base/errors.ts";
import { lstatIfAny } from "./open_file.ts";

export function realPathIfAny(path: string): string | undefined {
  return ignoring(UNREACHABLE, () => realpathSync(path));
}

/** The absolute `path`, with links resolved as far as it exists. Undefined if one leads nowhere. */
export function withoutLinks(path: string): string | undefined {
  const absolute = resolve(path);
  if (lstatIfAny(absolute)) return realPathIfAny(absolute);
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
