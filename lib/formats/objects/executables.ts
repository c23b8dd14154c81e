// Windows keeps no executable bit, though a folder's hash covers it. So the cache remembers which
// files are executable in each folder that conta has written there.
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import type { Cache } from "../../cache/cache.ts";
import { removeIfPossible } from "../../disk/cleanup.ts";
import { withoutLinks } from "../../disk/paths.ts";
import { readBytesIfAny } from "../../disk/read.ts";
import { isWindows } from "../../platform/mod.ts";
import { rawBytes, type RawName } from "../../worktree/raw_names.ts";

function recordOf(cache: Cache, folder: string): string {
  const path = (withoutLinks(folder) ?? resolve(folder)).toLowerCase();
  return cache.path("executables", createHash("sha256").update(path).digest("hex"));
}

export async function rememberExecutables(
  cache: Cache,
  folder: string,
  paths: readonly RawName[],
): Promise<void> {
  if (!isWindows) return;
  if (paths.length === 0) return removeIfPossible(recordOf(cache, folder));
  const { replaceFiles } = await import("../../disk/replace.ts");
  await replaceFiles([[recordOf(cache, folder), rawBytes(paths.join("\0"))]]);
}

/** Those that `stat` does not show. */
export function executablesIn(cache: () => Cache, folder: string): Set<RawName> {
  return new Set(
    isWindows ? readBytesIfAny(recordOf(cache(), folder))?.toString("latin1").split("\0") : [],
  );
}
