// The ways to build conta, other than `deno compile`, whose flags are in deno.json.
import { execFileSync, type ExecFileSyncOptions } from "node:child_process";
import { rmSync } from "node:fs";
import { join, resolve } from "node:path";

export const WORKER = "lib/streams/worker.ts";

/** As the archives name it. */
export const THIS_PLATFORM = `${
  { darwin: "macos", win32: "windows" }[String(process.platform)] ?? "linux"
}-${process.arch}`;

export function run(
  program: string,
  args: readonly string[],
  options: ExecFileSyncOptions = {},
): void {
  execFileSync(program, args, { stdio: "inherit", ...options });
}

/** Bun fetches the runtime of another platform by itself. */
export function buildWithBun(output: string, platform = THIS_PLATFORM): void {
  const flags = [
    "--compile --bytecode --format=esm --splitting --minify --trim --entry-naming [name].[ext]",
    // Without these, it would obey files in the working directory.
    "--no-compile-autoload-dotenv --no-compile-autoload-bunfig",
    "--compile-exec-argv=--use-system-ca",
  ].join(" ").split(" ");
  const target = platform === THIS_PLATFORM
    ? []
    : [`--target=bun-${platform.replace("macos", "darwin")}`];
  run(process.execPath, ["install", "--quiet"]);
  run("npx", [
    "-y",
    "bun@1.5.0",
    "build",
    ...flags,
    ...target,
    "main.ts",
    WORKER,
    "--outfile",
    output,
  ]);
}

/**
 * The whole module graph as files, to stand in for `deno compile` where that cannot run. Gives the
 * arguments with which Deno runs it, with no project file and no download.
 */
export function bundleForDeno(folder: string): string[] {
  rmSync(folder, { recursive: true, force: true });
  run(process.execPath, ["bundle", "--quiet", "--code-splitting", "--outdir", folder, "main.ts"]);
  run(process.execPath, ["bundle", "--quiet", "-o", join(folder, "worker.ts"), WORKER]);
  return ["run", "-A", "--no-config", "--cached-only", resolve(folder, "main.js")];
}

if (import.meta.main) buildWithBun("dist/conta");
