// Runs the tests, and ends with a line that counts them. The end-to-end ones run on Deno's bundled
// module graph and on Bun's build, or on the executable CONTA_BIN alone.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buildWithBun, bundleForDeno } from "./builds.ts";

function deno(args: string[], env: Record<string, string> = {}): number {
  return spawnSync(process.execPath, args, { stdio: "inherit", env: { ...process.env, ...env } })
    .status ?? 1;
}

const folder = mkdtempSync(join(tmpdir(), "conta-report-"));

function commands(): Record<string, string[]> {
  if (process.env.CONTA_BIN) return { executable: [resolve(process.env.CONTA_BIN)] };
  buildWithBun("dist/conta");
  // With an empty DENO_DIR, nothing can come from a cache that a user would lack.
  const deno = [
    "env",
    `DENO_DIR=${join(folder, "deno")}`,
    process.execPath,
    ...bundleForDeno("dist/bundle"),
  ];
  return { deno, bun: [resolve("dist/conta")] };
}
const report = join(folder, "junit.xml");
const status = deno([
  "test",
  "-A",
  "--no-check",
  "--parallel",
  `--junit-path=${report}`,
  ...process.argv.slice(2),
], {
  CONTA_COMMANDS: process.env.CONTA_COMMANDS ?? JSON.stringify(commands()),
  // The end-to-end tests spend much of their time waiting.
  DENO_JOBS: process.env.DENO_JOBS ?? String(availableParallelism() + 1),
});
const count = (tag: string): number =>
  readFileSync(report, "utf8").match(new RegExp(`<${tag}[ />]`, "g"))?.length ?? 0;
const [all, skipped, failed] = [
  count("testcase"),
  count("skipped"),
  count("failure") + count("error"),
];
// The data is not public, so a fork says that it has none.
const excused = process.env.CONTA_CONFORMANCE === "none"
  ? readFileSync(report, "utf8").match(/\(needs conformance\)"/g)?.length ?? 0
  : 0;
rmSync(folder, { recursive: true });

const unexcused = process.env.CONTA_NO_SKIPS ? skipped - excused : 0;
if (unexcused > 0) console.log("A test was skipped, and CONTA_NO_SKIPS counts that as a failure.");
const rest = skipped > unexcused ? `, ${skipped - unexcused} skipped` : "";
console.log(`${all - failed - skipped} passed, ${failed + unexcused} failed${rest}`);
process.exit(status || Math.min(failed + unexcused, 1));
