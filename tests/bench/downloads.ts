// A cold download, as the command line, the library and a shell pipeline do it.
import { execFileSync } from "node:child_process";
import { PROJECT } from "../support/world.ts";
import { type Contestant, DENO, EXECUTABLE, type Rig } from "./rig.ts";

/** What the requests for each copy of a blob look like. */
export const RAW = /\/[0-9a-f]{40}$/;
export const GZIP = /\.gz$/;

export const CLEAN_UP = "rm -rf cache file";

/** `file` is the original, to compare with. */
export function pipeline(source: string, file: string, sha256: string): Contestant {
  return {
    command: `${source} | tee file | openssl dgst -sha256`,
    prepare: CLEAN_UP,
    check: `cmp file ${file}; grep -q ${sha256} stdout`,
  };
}

/** For each build, a command like `conta path` that calls `resolve()` on the same runtime. */
export function libraryPath(rig: Rig): (conta: string) => string {
  rig.write(
    "library.ts",
    `import { resolve } from "${PROJECT}/lib/mod.ts";
    console.log((await resolve(process.argv.slice(2))).join("\\n"));`,
  );
  const bun = execFileSync("npx", ["-y", "bun@1.5.0", "-p", "process.execPath"]).toString().trim();
  return (conta) => `${conta === EXECUTABLE ? bun : DENO} library.ts`;
}
