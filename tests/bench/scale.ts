// Ten times the entries, and ten times the bytes.
import { blob, sha256 } from "../support/blobs.ts";
import { startSeaweed, webdav, WRITER } from "../support/servers.ts";
import { settle } from "../support/world.ts";
import {
  CONTAS,
  type Contestant,
  formatMs,
  isWanted,
  median,
  MIB,
  models,
  type Rig,
  row,
  table,
  writeHuge,
} from "./rig.ts";

const wanted = blob("wanted", 1000);

async function writeIndex(rig: Rig, count: number): Promise<void> {
  await rig.publish(`n${count}`, "", rig.write("wanted", wanted.bytes));
  const path = `www/n${count}/shards/main.json`;
  const records = Array.from({ length: count - 1 }, (_, at) =>
    JSON.stringify({
      sha1: sha256(`a${at}`).slice(0, 40),
      sha256: sha256(`b${at}`),
      description: `scenes/Train-${at}.glb`,
      size: { raw: at, gz: at },
      first_indexed_at: "2026-10-10T18:42:00Z",
    }));
  rig.write(path, rig.text(path).replace("[\n", () => `[\n${records.join(",\n")},\n`));
  await rig.ok(`-C www/n${count} build`);
}

export async function scale(rig: Rig): Promise<void> {
  const sizes = [10_000, 100_000];
  for (const count of sizes) await writeIndex(rig, count);
  const inIndex = (count: number): string =>
    `CONTA_CACHE=cache${count} CONTA_INDEX=${rig.url}/n${count}/version/1/meta.json`;
  const lookup = (conta: string, count: number): Contestant => ({
    command: `${inIndex(count)} ${conta} path ${wanted.sha256}`,
    check: "cmp $(uniq stdout) wanted",
  });
  const cases: [string, string, (conta: string, count: number) => Contestant][] = [
    [
      "`build`",
      "12",
      (conta, count) => ({
        command: `${conta} -C www/n${count} build`,
        prepare: `rm -r www/n${count}/version/1/generated`,
      }),
    ],
    ["`check`", "12", (conta, count) => ({ command: `${conta} -C www/n${count} check` })],
    [
      "first lookup",
      "12",
      (conta, count) => ({ ...lookup(conta, count), prepare: `rm -rf cache${count}` }),
    ],
    [
      "`search`",
      "12",
      (conta, count) => ({
        command: `${inIndex(count)} ${conta} search train-99`,
        check: "grep -q Train-99 stdout",
      }),
    ],
    [
      "`refresh`, nothing new",
      "12",
      (conta, count) => ({ command: `${inIndex(count)} ${conta} refresh` }),
    ],
    ["hit", "1", (conta, count) => ({ ...lookup(conta, count), repeat: 20 })],
  ];
  table("100,000 entries / 10,000", "Bun", "Deno", "Target");
  for (const [name, target, contestant] of cases) {
    if (name === "hit") await settle();
    const cells: string[] = [];
    for (const conta of CONTAS) {
      const [few, many] = (await rig.race(sizes.map((count) => contestant(conta, count)), 3)).map(
        median,
      );
      cells.push(`${(many / few).toFixed(1)} (${formatMs(many)} / ${formatMs(few)})`);
    }
    row(name, ...cells, target);
  }

  await writeIndex(rig, 1_000_000);
  const data = models(200 * MIB);
  for (let at = 0; at < 8; at++) {
    rig.write(`parts/${at}`, data.subarray(at * 25 * MIB, (at + 1) * 25 * MIB));
  }
  table("Peak MiB", "Bun", "Deno", "Target");
  const peaks = [
    [
      "`ingest` of one file into 100,000 entries",
      `-C www/n100000 ingest main . ${rig.path("wanted")}`,
      400,
    ],
    ["`build` of 1,000,000 entries", "-C www/n1000000 build", 3072],
    [
      "`ingest` of 8 files of 25 MiB",
      `-C www/n10000 ingest main $(mktemp -dp $PWD) ${rig.dir}/parts/?`,
      "",
    ],
  ] as const;
  for (const [name, command, target] of peaks) {
    const cells: number[] = [];
    await rig.sh("cp www/n10000/shards/main.json shard");
    for (const conta of CONTAS) {
      cells.push(await rig.peakMemory(`${conta} ${command}`));
      await rig.sh("cp shard www/n10000/shards/main.json");
    }
    row(name, ...cells, target);
  }
}

const NEW_PROJECT =
  "rm -rf p cache; mkdir p; ln huge p; conta -C p store add s3://team-data/$EPOCHREALTIME";

export async function memory(rig: Rig): Promise<void> {
  await writeHuge(rig, "huge");
  await rig.sh("truncate -s 2G zeros");
  const [hash, zeros] = (await rig.sh("openssl dgst -sha256 -r huge zeros")).out.split("\n").map((
    line,
  ) => line.slice(0, 64));
  const index = (name: string): string => `env CONTA_INDEX=${rig.url}/${name}/version/1/meta.json`;
  await rig.publish("huge-slow", "/capped", rig.path("huge"), "--no-gzip");
  await rig.publish("zeros", "", rig.path("zeros"));
  const object = (await rig.ok("object put www/objects huge")).out.trim();
  const same = "| cmp - huge";
  Object.assign(rig.env, WRITER, { AWS_ENDPOINT_URL: await startSeaweed(rig) });
  const dav = await webdav(rig);
  const cases: [
    name: string,
    prepare: string,
    command: (conta: string) => string,
    after?: string,
  ][] = [
    [
      "`ingest`",
      `rm -rf www/huge; mkdir www/huge; conta -C www/huge init main '${rig.url}/huge/data/{sha1}'`,
      (conta) => `${conta} -C www/huge ingest main . ${rig.path("huge")}`,
    ],
    [
      "cold `get` from gzip",
      "rm -rf cache",
      (conta) => `${index("huge")} ${conta} get ${hash}`,
      same,
    ],
    [
      "warm `get` from gzip, slow reader",
      ":",
      (conta) => `${index("huge")} ${conta} get ${hash}`,
      `| (sleep 15; cat) ${same}`,
    ],
    [
      "cold `get`, raw, as ranges",
      "rm -rf cache",
      (conta) => `${index("huge-slow")} ${conta} get ${hash}`,
      same,
    ],
    [
      "warm `get`, plain, slow reader",
      ":",
      (conta) => `${index("huge-slow")} ${conta} get ${hash}`,
      `| (sleep 5; cat) ${same}`,
    ],
    [
      "cold `get` from gzip, all zeros",
      "rm -rf cache",
      (conta) => `${index("zeros")} ${conta} get ${zeros}`,
      "| cmp - zeros",
    ],
    ["`object put`", "rm -rf repository", (conta) => `${conta} object put repository huge`],
    [
      "`object put` to S3",
      "echo $EPOCHREALTIME > prefix",
      (conta) => `${conta} object put s3://team-data/$(cat prefix) huge`,
    ],
    [
      "`upload` to S3",
      "echo $EPOCHREALTIME > prefix",
      (conta) => `${conta} upload www/huge-slow s3://team-data/$(cat prefix)`,
    ],
    [
      "`upload` to WebDAV",
      "echo $EPOCHREALTIME > prefix",
      (conta) => `${conta} upload www/huge-slow ${dav}/$(cat prefix)`,
    ],
    [
      "cold `get object:`",
      "rm -rf cache",
      (conta) => `env CONTA_OBJECTS=${rig.url}/objects ${conta} get ${object}`,
      same,
    ],
    ["A project's `add`", NEW_PROJECT, (conta) => `${conta} -C p add huge`],
    [
      "A project's `push` to S3",
      `${NEW_PROJECT}; conta -C p add huge`,
      (conta) => `${conta} -C p push`,
    ],
    [
      "A project's `sync` from S3",
      "rm -rf p/huge cache",
      (conta) => `${conta} -C p sync`,
      "; cmp huge p/huge",
    ],
    [
      "A project's `push --to`, from the working file",
      "echo $EPOCHREALTIME > prefix",
      (conta) => `${conta} -C p push --to s3://team-data/$(cat prefix)`,
    ],
  ];
  table("Peak MiB for 2 GiB", "Bun", "Deno", "Target");
  for (const [name, prepare, command, after] of cases.filter(([name]) => isWanted(name))) {
    const peaks: number[] = [];
    for (const conta of CONTAS) {
      await rig.sh(prepare);
      peaks.push(await rig.peakMemory(command(conta), after));
    }
    row(name, ...peaks, /object|upload|project/.test(name) ? "192" : "128; Deno 192");
  }
}
