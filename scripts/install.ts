// Copies dist/conta to $PREFIX/bin, by default ~/.local/bin.
import { copyFileSync, mkdirSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";

const folder = resolve(process.env.PREFIX || join(homedir(), ".local"), "bin");
const target = join(folder, "conta");
mkdirSync(folder, { recursive: true });
// By rename, since a conta that is running cannot be overwritten.
copyFileSync("dist/conta", `${target}.new`);
renameSync(`${target}.new`, target);
console.log(`installed ${target}`);
if (!process.env.PATH?.split(delimiter).includes(folder)) console.log(`add ${folder} to your PATH`);
