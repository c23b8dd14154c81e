// Packs executables as archives in dist/, and lists those in dist/SHA256SUMS. With no argument it
// packs what `deno task compile` made. With --bun it builds with Bun, for the platforms named or this one.
import { createHash } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { buildWithBun, run, THIS_PLATFORM } from "./builds.ts";

function pack(name: string, platform: string, build: (output: string) => void): string {
  const program = platform.startsWith("windows") ? "conta.exe" : "conta";
  const archive = `${name}-${platform}.tar.gz`;
  mkdirSync("dist/package", { recursive: true });
  build(`dist/package/${program}`);
  copyFileSync("LICENSE", "dist/package/LICENSE");
  run("tar", ["-czf", `../${archive}`, program, "LICENSE"], { cwd: "dist/package" });
  rmSync("dist/package", { recursive: true });
  console.log(`dist/${archive}`);
  return `${
    createHash("sha256").update(readFileSync(`dist/${archive}`)).digest("hex")
  }  ${archive}\n`;
}

const [flag, ...named] = process.argv.slice(2);
const lines = flag === "--bun"
  ? (named.length > 0 ? named : [THIS_PLATFORM]).map((platform) =>
    pack("conta-bun", platform, (output) => buildWithBun(output, platform))
  )
  : [
    pack("conta", THIS_PLATFORM, (output) => copyFileSync(join("dist", basename(output)), output)),
  ];
writeFileSync("dist/SHA256SUMS", lines.join(""));
