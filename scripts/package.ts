// Packs dist/conta as dist/conta-<system>-<processor>.tar.gz, and lists it in dist/SHA256SUMS.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";

const name = `conta-${
  process.platform === "darwin" ? "macos" : process.platform
}-${process.arch}.tar.gz`;
copyFileSync("LICENSE", "dist/LICENSE");
execFileSync("tar", ["-czf", name, "conta", "LICENSE"], { cwd: "dist" });
const sha256 = createHash("sha256").update(readFileSync(`dist/${name}`)).digest("hex");
writeFileSync("dist/SHA256SUMS", `${sha256}  ${name}\n`);
console.log(`dist/${name}`);
