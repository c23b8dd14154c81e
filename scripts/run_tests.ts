// Runs the tests on Deno and on an executable, and ends with a line that counts them.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";

function deno(args: string[], env: Record<string, string> = {}): number {
  return spawnSync(process.execPath, args, { stdio: "inherit", env: { ...process.env, ...env } })
    .status ?? 1;
}

if (!process.env.CONTA_BIN && deno(["task", "compile:bun"]) !== 0) process.exit(1);
const folder = mkdtempSync(join(tmpdir(), "conta-report-"));
const report = join(folder, "junit.xml");
const status = deno([
  "test",
  "-A",
  "--no-check",
  "--parallel",
  `--junit-path=${report}`,
  ...process.argv.slice(2),
], {
  CONTA_BIN: process.env.CONTA_BIN ?? "dist/conta",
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
rmSync(folder, { recursive: true });

const allowsSkips = !process.env.CONTA_NO_SKIPS;
if (skipped > 0 && !allowsSkips) {
  console.log("A test was skipped, and CONTA_NO_SKIPS counts that as a failure.");
}
const lost = failed + (allowsSkips ? 0 : skipped);
console.log(
  `${all - failed - skipped} passed, ${lost} failed${
    allowsSkips && skipped > 0 ? `, ${skipped} skipped` : ""
  }`,
);
process.exit(status || Math.min(lost, 1));
