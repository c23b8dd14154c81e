// Shows each command of two jobs: a file by its SHA-256, and a team's large files in git.
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { shellWord } from "../lib/base/text.ts";

const folder = mkdtempSync(join(tmpdir(), "conta-demo-"));
const env = {
  ...process.env,
  // git's hooks call conta by name.
  PATH: `${join(folder, "bin")}:${process.env.PATH}`,
  GIT_CONFIG_GLOBAL: join(folder, "gitconfig"),
  CONTA_OBJECTS: "",
  CONTA_INDEX: folder,
  CONTA_CACHE: join(folder, "cache"),
};

let here = folder;

function show(comment: string, ...lines: string[]): string {
  console.log(`\n# ${comment}`);
  return lines.map((line) => {
    console.log(`$ ${line}`);
    if (line.startsWith("cd ")) {
      here = join(here, line.slice(3));
      return "";
    }
    const { status, stdout } = spawnSync("sh", ["-c", `exec 2>&1; ${line}`], {
      cwd: here,
      env,
      encoding: "utf8",
    });
    if (stdout) console.log(stdout.trimEnd());
    if (status !== 0) throw new Error(`the demo failed at: ${line}`);
    return stdout;
  }).join("");
}

try {
  const command = [process.execPath, "run", "-qA", resolve("main.ts")].map(shellWord).join(" ");
  mkdirSync(join(folder, "bin"));
  writeFileSync(join(folder, "bin/conta"), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  writeFileSync(
    env.GIT_CONFIG_GLOBAL,
    "[user]\nname = demo\nemail = demo@example.invalid\n[init]\ndefaultBranch = main\n",
  );
  for (const copy of ["files", "mine/data"]) {
    cpSync("testdata", join(folder, copy), { recursive: true });
  }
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
    "A team keeps its large files in a shared folder, and their hashes in git.",
    "git init -q --bare origin.git",
    "cd mine",
    "git init -q && git remote add origin ../origin.git",
    "conta store add ../shared",
    'conta add data && git add -A && git commit -qm "Add the data" && git push -q origin main',
    "cd ..",
  );
  show(
    "A teammate, with a cache of their own, gets them.",
    "git clone -q origin.git theirs",
    "cd theirs",
    "CONTA_CACHE=../their-cache conta sync",
    "echo edit >> data/hello.txt && conta status",
    "cd ..",
  );
  show(
    "The first file now comes from the cache, even with its store gone.",
    "rm -r store",
    `conta get ${hash} | cmp - hello.txt && echo the same`,
  );
} finally {
  rmSync(folder, { recursive: true });
}
