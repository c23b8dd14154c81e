// `deno task bench [SECTION...]` prints the tables of docs/performance.md. A wrong output stops it.
import { cpus } from "node:os";
import { which } from "../support/world.ts";
import { formats } from "./formats.ts";
import { git } from "./git.ts";
import { growth } from "./growth.ts";
import { packs } from "./packs.ts";
import { pieces } from "./pieces.ts";
import { projectSoak } from "./project_soak.ts";
import { Rig } from "./rig.ts";
import { memory, scale } from "./scale.ts";
import { soak } from "./soak.ts";
import { speed } from "./speed.ts";
import { team } from "./team.ts";
import { untuned } from "./untuned.ts";

const SECTIONS = new Map(
  Object.entries({
    team,
    git,
    pieces,
    speed,
    untuned,
    formats,
    scale,
    growth,
    memory,
    packs,
    soak,
    "project-soak": projectSoak,
  }),
);
const missing = [
  "nginx",
  "curl",
  "aria2c",
  "pigz",
  "openssl",
  "zstd",
  "unzip",
  "time",
  "git-lfs",
  "dvc",
  "s5cmd",
  "weed",
].filter((
  name,
) => !which(name));
const unknown = Deno.args.filter((name) => !SECTIONS.has(name));
if (missing.length + unknown.length > 0) {
  console.error(
    missing.length > 0
      ? `Install ${missing.join(", ")} first.`
      : `The sections are ${[...SECTIONS.keys()].join(", ")}.`,
  );
  Deno.exit(2);
}

console.log(`${cpus().length} cores of ${cpus()[0].model}, Deno ${Deno.version.deno}`);
for (const [name, section] of SECTIONS) {
  if (Deno.args.length > 0 && !Deno.args.includes(name)) continue;
  using rig = await Rig.start();
  await section(rig);
}
Deno.exit(0);
