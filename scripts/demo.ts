// Makes a small store from testdata/ and gets a file back by its SHA-256, showing each command.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const folder = mkdtempSync(join(tmpdir(), "conta-demo-"));
const env = {
  ...process.env,
  DENO: process.execPath,
  MAIN: join(process.cwd(), "main.ts"),
  CONTA_INDEX: folder,
  CONTA_CACHE: join(folder, "cache"),
};

function show(comment: string, ...lines: string[]): string {
  console.log(`\n# ${comment}`);
  return lines.map((line) => {
    console.log(`$ ${line}`);
    const script = `conta() { "$DENO" run -A "$MAIN" "$@"; }; exec 2>&1; ${line}`;
    const { status, stdout } = spawnSync("sh", ["-c", script], {
      cwd: folder,
      env,
      encoding: "utf8",
    });
    if (stdout) console.log(stdout.trimEnd());
    if (status !== 0) throw new Error(`the demo failed at: ${line}`);
    return stdout;
  }).join("");
}

try {
  cpSync("testdata", join(folder, "files"), { recursive: true });
  console.log("# In a temporary folder, with CONTA_INDEX and CONTA_CACHE pointing into it.");
  const listing = show(
    "A maintainer makes a store.",
    "conta init demo 'store/data/{sha1}'",
    "conta ingest demo store files",
    "conta check",
  );
  const hash = /^(\w{64}) {2}files\/hello\.txt$/m.exec(listing)?.[1];
  show(
    "A user finds a file, and gets it by its SHA-256.",
    "conta search hello",
    `conta get ${hash} > hello.txt`,
    "cat hello.txt",
  );
  show(
    "From now on it comes from the cache, even with the store gone.",
    "rm -r store",
    `conta get ${hash} | cmp - hello.txt && echo the same`,
  );
} finally {
  rmSync(folder, { recursive: true });
}
