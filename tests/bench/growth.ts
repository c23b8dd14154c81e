// Every command that works on many files, on ten times as many.
import { sha256 } from "../support/blobs.ts";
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
  [
    "`ingest --pins`, JSON",
    "ingest --no-gzip --pins pins.json main ../checkout data",
    "conta init main x/{sha1}; " + staleJsonPins(),
  ],
];

function staleJsonPins(): string {
  const line = `{"description": "%p", "hash": "${"0".repeat(40)}"},\\n`;
  return `{ echo [; find data -type f -printf '${line}' | sed '$s/,$//'; echo ]; } > pins.json`;
}

export async function growth(rig: Rig): Promise<void> {
  rig.env.CONTA_INDEX = "";
  const times = new Map<string, number[]>();
  for (const [nth, conta] of CONTAS.entries()) {
    for (const count of [FEW, 10 * FEW]) {
      const folder = `${nth}-${count}/project`;
      for (let at = 0; at < count; at++) {
        rig.write(`${folder}/data/${Math.floor(at / 200)}/${at}`, `${at} ${sha256(`${at}`)}\n`);
      }
      rig.env.CONTA_CACHE = rig.path(`${nth}-${count}/cache`);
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
