// The ways to build conta, other than `deno compile`, whose flags are in deno.json.
import { execFileSync, type ExecFileSyncOptions } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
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

/** Its warnings are shown only if it fails. */
function bunBuild(flags: readonly string[], ...operands: string[]): void {
  const layout = "--format=esm --splitting --entry-naming [name].[ext]";
  const words = [layout, ...flags].flatMap((text) => text.split(" "));
  run("npx", ["-y", "bun@1.5.0", "build", ...words, ...operands], { stdio: "pipe" });
}

/** Bun fetches the runtime of another platform by itself. */
export function buildWithBun(output: string, platform = THIS_PLATFORM): void {
  const isNative = platform === THIS_PLATFORM;
  const flags = [
    "--compile --minify --trim --compile-exec-argv=--use-system-ca",
    // Without these, it would obey files in the working directory.
    "--no-compile-autoload-dotenv --no-compile-autoload-bunfig",
    // Machine code needs no warm-up. Its compiler is young, so it serves only where all tests run.
    isNative && platform === "linux-x64" ? "--aot" : "--bytecode",
    ...isNative ? [] : [`--target=bun-${platform.replace("macos", "darwin")}`],
  ];
  run(process.execPath, ["install", "--quiet"]);
  // By way of JavaScript, because `--aot` would check the types and does not know Deno's.
  const plain = mkdtempSync(join(tmpdir(), "conta-build-"));
  try {
    bunBuild(["--target=bun"], "main.ts", WORKER, "--outdir", plain);
    bunBuild(flags, join(plain, "main.js"), join(plain, "worker.js"), "--outfile", output);
  } finally {
    rmSync(plain, { recursive: true });
  }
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
