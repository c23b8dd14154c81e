// `deno task fuzz [PARSER...]`. Only a result or one of conta's own errors passes.
// FUZZ_SECONDS is the time for each parser, and FUZZ_SEED chooses the inputs.
import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { TARGETS } from "./targets.ts";

const seconds = Number(Deno.env.get("FUZZ_SECONDS") ?? 120);
const seed = Deno.env.get("FUZZ_SEED") ?? "1";
const names = Deno.args.length > 0 ? Deno.args : Object.keys(TARGETS);
if (!names.every((name) => name in TARGETS)) {
  console.error(`The parsers are ${Object.keys(TARGETS).join(", ")}.`);
  Deno.exit(2);
}

for (const name of names) {
  const saved = Deno.makeTempFileSync({ prefix: `conta-fuzz-${name}-` });
  const program = fileURLToPath(new URL("run.ts", import.meta.url));
  const args = [
    "run",
    "-A",
    "--v8-flags=--max-old-space-size=512",
    program,
    name,
    String(seconds),
    seed,
    saved,
  ];
  const { status } = spawnSync(Deno.execPath(), args, {
    stdio: "inherit",
    timeout: (seconds + 20) * 1000,
    killSignal: "SIGKILL",
  });
  if (status === 0) {
    rmSync(saved);
    continue;
  }
  console.error(`${name}: failed on the input in ${saved}`);
  Deno.exitCode = 1;
}
