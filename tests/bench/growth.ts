// Every command that works on many files, on ten times as many.
import { sha256 } from "../support/blobs.ts";
import { GIT_ENV } from "../support/projects.ts";
import { CONTAS, formatMs, type Rig, row, table } from "./rig.ts";

const FEW = Number(Deno.env.get("BENCH_FILES") ?? 100_000) / 10;

/** In the order of a project's life. Each runs in the folder of one project, after its own set-up. */
const STEPS: [name: string, command: string, prepare?: string][] = [
  ["`add`", "add data", "conta store add ../store"],
  ["`status`", "status", "sleep 3; conta status"],
  ["`add` of one edit", "add", "echo edit >> data/0/0"],
  ["`push`", "push"],
  ["`push`, nothing new", "push"],
  ["`cache verify`", "cache verify"],
  ["`cache prune`", "cache prune --max-size 0"],
  ["cold `sync`", "sync", "mv data ../data"],
  ["`sync`, nothing new", "sync", "sleep 3; conta sync"],
  ["`sync --check`", "sync --check"],
  ["`ls`", "ls"],
  ["`status --remote`", "status --remote"],
  ["`object hash`", "object hash data"],
  ["`object put`", "object put ../objects data"],
  [
    "`ingest --pins`, JSON",
    "ingest --no-gzip --pins pins.json main ../checkout data",
    "conta init main ../checkout/data/{sha1}; " + staleJsonPins(),
  ],
  ["`scan`", "scan main ../checkout"],
  ["`site`", "site ../site"],
  ["`upload`", "upload ../checkout ../host"],
  ["`rm`", "rm data"],
  [
    "`import pooch`",
    "import pooch ../registry --base-url http://127.0.0.1:1/",
    "(cd ..; find data -type f -exec sha256sum {} + | awk '{ print $2, $1 }' > registry)",
  ],
  [
    "cold `sync` of a plain list",
    "-C ../plain sync list",
    "mkdir ../plain; grep -v '^#' conta.sha256 > ../plain/list; conta cache prune --max-size 0",
  ],
  [
    "`import lfs`",
    "-C ../lfs import lfs",
    `git init -q ../lfs; cd ../lfs; mv ../data .; git lfs install --local; git lfs track 'data/**'
    git add -A; git -c gc.auto=0 commit -qm data`,
  ],
];

function staleJsonPins(): string {
  const line = `{"description": "%p", "hash": "${"0".repeat(40)}"},\\n`;
  return `{ echo [; find data -type f -printf '${line}' | sed '$s/,$//'; echo ]; } > pins.json`;
}

export async function growth(rig: Rig): Promise<void> {
  Object.assign(rig.env, GIT_ENV);
  const times = new Map<string, number[]>();
  for (const [nth, conta] of CONTAS.entries()) {
    for (const count of [FEW, 10 * FEW]) {
      const folder = `${nth}-${count}/project`;
      for (let at = 0; at < count; at++) {
        rig.write(`${folder}/data/${Math.floor(at / 200)}/${at}`, `${at} ${sha256(`${at}`)}\n`);
      }
      rig.env.CONTA_CACHE = rig.path(`${nth}-${count}/cache`);
      rig.env.CONTA_OBJECTS = rig.path(`${nth}-${count}/store`);
      for (const [name, command, prepare = ""] of STEPS) {
        const ms = await rig.time({
          command: `${conta} -q -C ${folder} ${command}`,
          prepare: `cd ${folder}; ${prepare}`,
        });
        times.getOrInsert(name, []).push(ms);
      }
    }
  }
  table(`${10 * FEW} files / ${FEW}`, "Bun", "Deno", "Target");
  const cell = (few: number, many: number): string =>
    `${(many / few).toFixed(1)} (${formatMs(many)})`;
  for (const [name, [a, b, c, d]] of times) row(name, cell(a, b), cell(c, d), 12);
}
