import { basename, dirname, join, relative, resolve } from "node:path";
import { ContaError, ignore, messageOf, UNREACHABLE } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { isWindows } from "../platform/mod.ts";
import { nodeFs } from "../platform/native.ts";
import { lstatIfAny, statIfAny } from "./open_file.ts";

export function realPathIfAny(path: string): string | undefined {
  const refusal = (): ContaError =>
    new ContaError(`${quote(path)} leads to a name that is not UTF-8: rename that`);
  let real: string;
  try {
    real = nodeFs().realpathSync(path);
  } catch (error) {
    if (/valid UTF-8/.test(messageOf(error))) throw refusal();
    return ignore(UNREACHABLE)(error);
  }
  if (isMisspelt(real, path)) throw refusal();
  return real;
}

/** The runtimes turn bytes that are not UTF-8 into U+FFFD, and such a spelling leads elsewhere. */
function isMisspelt(spelling: string, path: string): boolean {
  return spelling.includes("\ufffd") && statIfAny(spelling)?.ino !== statIfAny(path)?.ino;
}

/** The absolute `path`, with links resolved as far as it exists. Undefined if one leads nowhere. */
export function withoutLinks(path: string): string | undefined {
  const absolute = resolve(path);
  if (lstatIfAny(absolute)) return realPathIfAny(absolute);
  const parent = withoutLinks(dirname(absolute));
  return parent && join(parent, basename(absolute));
}

/** A path of this system with "/" between folders, as pins, descriptions and git have it. */
export function withSlashes(path: string): string {
  return isWindows ? path.replaceAll("\\", "/") : path;
}

export function relativeName(from: string, to: string): string {
  return withSlashes(relative(from, to));
}

/** Whether `inner` is `outer` or lies below it. Neither has to exist. */
export function isInside(inner: string, outer: string): boolean {
  const [below, above] = [inner, outer].map((path) =>
    join(withoutLinks(path) ?? resolve(path), "/")
  );
  return isWindows ? below.toLowerCase().startsWith(above.toLowerCase()) : below.startsWith(above);
}
