// Objects and the URL cache.
import { blob } from "../support/blobs.ts";
import { settle } from "../support/world.ts";
import { CLEAN_UP, pipeline } from "./downloads.ts";
import { CONTAS, formatMs, median, MIB, models, type Rig, row, table } from "./rig.ts";

export async function formats(rig: Rig): Promise<void> {
  const data = models(200 * MIB);
  const size = Math.floor(data.length / 5000);
  for (let at = 0; at < 5000; at++) {
    rig.write(`tree/${at % 50}/${at}`, data.subarray(at * size, (at + 1) * size));
  }
  const object = (await rig.ok("object put www/objects tree")).out.trim();
  await rig.sh("tar -c -C tree . | zstd -q -9 -o www/tree.tar.zst");
  table("Case", "Peer", "Bun / peer", "Deno / peer", "Target");
  await rig.compare("cold `path object:`, 200 MiB in 5,000 files", "1.25", {
    command:
      `curl -s ${rig.url}/tree.tar.zst | zstd -d | tar -x -C out; find out -type f -exec sha256sum {} +`,
    prepare: "rm -rf out; mkdir out",
    check: "diff -r out tree",
  }, (conta) => ({
    command: `CONTA_OBJECTS=${rig.url}/objects ${conta} path ${object}`,
    prepare: "rm -rf cache",
    check: "diff -r $(cat stdout) tree",
  }));

  rig.write("www/models", data);
  await rig.compare(
    "cold `fetch`, 200 MiB",
    "",
    pipeline(`curl -s ${rig.url}/models`, "www/models", blob("models", data).sha256),
    (conta) => ({
      command: `${conta} fetch ${rig.url}/models`,
      prepare: CLEAN_UP,
      check: "cmp $(cat stdout) www/models",
    }),
  );

  const { sha256, bytes } = blob("warm", 24 * MIB);
  rig.env.CONTA_INDEX = await rig.publish("warm", "", rig.write("www/warm.nc", bytes));
  rig.env.EARTHSCIDATADIR = rig.path("esio");
  const commands = [`path ${sha256}`, `fetch --immutable ${rig.url}/warm.nc`];
  for (const _pass of ["download", "settle"]) {
    for (const command of commands) await rig.ok(command);
    await settle();
  }
  const warm = (conta: string, command: string) => ({
    command: `${conta} ${command}`,
    repeat: 20,
    check: "cmp $(uniq stdout) www/warm.nc",
  });
  const cells: string[] = [];
  for (const conta of CONTAS) {
    const [path, fetch] = (await rig.race(commands.map((command) => warm(conta, command)))).map(
      median,
    );
    cells.push(`${(fetch / path).toFixed(2)} (${formatMs(fetch)})`);
  }
  row("warm `fetch --immutable`", "its own warm `path`", ...cells, "1.5");
}
