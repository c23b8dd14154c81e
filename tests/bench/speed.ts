// conta against the pipelines that do the same job.
import { existsSync } from "node:fs";
import { blob } from "../support/blobs.ts";
import { FROM_SOURCE, settle } from "../support/world.ts";
import { CLEAN_UP, GZIP, libraryPath, pipeline, RAW } from "./downloads.ts";
import { type Contestant, EXECUTABLE, MIB, models, type Rig, table } from "./rig.ts";

export async function speed(rig: Rig): Promise<void> {
  const { sha1, sha256, bytes } = blob("big", models(200 * MIB));
  const big = rig.write("big", bytes);
  const [zstd, raw, gzip, capped] = [
    await rig.publish("zstd", "", big, "--no-gzip --zstd"),
    await rig.publish("raw", "", big, "--no-gzip"),
    await rig.publish("gzip", "", big),
    await rig.publish("slow", "/capped", big, "--no-gzip"),
  ];
  console.log(
    `\nThe data gzips to ${
      (rig.stat(`www/gzip/data/${sha1}.gz`).size / bytes.length).toFixed(2)
    } of its size.`,
  );
  table("Case", "Peer", "Bun / peer", "Deno / peer", "Target");

  const prepare = CLEAN_UP;
  const coldPath = (index: string, fetches: RegExp) => (conta: string): Contestant => ({
    command: `CONTA_INDEX=${index} ${conta} path ${sha256}`,
    prepare,
    check: "cmp $(cat stdout) big",
    fetches,
  });
  const rawUrl = `${rig.url}/raw/data/${sha1}`;
  const inflating = pipeline(`curl -s ${rig.url}/gzip/data/${sha1}.gz | pigz -d`, "big", sha256);
  await rig.compare(
    "cold `path`, 200 MiB raw",
    "0.75 / 0.95",
    pipeline(`curl -s ${rawUrl}`, "big", sha256),
    coldPath(raw, RAW),
  );
  await rig.compare("cold `path`, 200 MiB from gzip", "0.7 / 1.0", inflating, coldPath(gzip, GZIP));
  await rig.compare("cold `get > file`, 200 MiB from gzip", "0.8 / 1.15", inflating, (conta) => ({
    command: `CONTA_INDEX=${gzip} ${conta} get ${sha256} > file`,
    prepare,
    check: "cmp file big",
    fetches: GZIP,
  }));
  await rig.compare(
    "cold `path`, 200 MiB from zstd",
    "0.5 / 0.6",
    inflating,
    coldPath(zstd, /\.zst$/),
  );
  const library = libraryPath(rig);
  await rig.compare("cold `resolve()` of the library, from gzip", "", inflating, (conta) => ({
    ...coldPath(gzip, GZIP)(conta),
    command: `CONTA_INDEX=${gzip} ${library(conta)} ${sha256}`,
  }));
  await rig.compare("cold `path`, 200 MiB at 20 MB/s a connection", "0.5 / 0.6", {
    command:
      `aria2c -q -x8 -s8 -k1M --checksum=sha-256=${sha256} -o file ${rig.url}/capped/slow/data/${sha1}`,
    prepare,
    check: "cmp file big",
  }, coldPath(capped, RAW));

  const small = Array.from(
    { length: 200 },
    (_, at) => blob(`small/${at}`, bytes.subarray(at * 102_400, (at + 1) * 102_400)),
  );
  for (const each of small) rig.write(each.name, each.bytes);
  const far = await rig.publish("many", "/far", rig.path("small"), "--no-gzip");
  rig.write(
    "curl.conf",
    small.map(({ sha1 }) => `url=${rig.url}/far/many/data/${sha1}\noutput=file/${sha1}\n`).join(""),
  );
  rig.write("sums", small.map(({ sha1, sha256 }) => `${sha256}  file/${sha1}\n`).join(""));
  await rig.compare("cold `path`, 200 blobs of 100 KiB, 30 ms a response", "0.95 / 1.1", {
    command: "curl -s --parallel --parallel-max 16 -K curl.conf; sha256sum --quiet -c sums",
    prepare: `${prepare}; mkdir file`,
  }, (conta) => ({
    command: `CONTA_INDEX=${far} ${conta} path ${small.map(({ sha256 }) => sha256).join(" ")}`,
    prepare,
    check: "cmp <(xargs sha256sum < stdout | cut -c1-64) <(cut -c1-64 sums)",
    fetches: RAW,
  }));

  rig.env.CONTA_INDEX = raw;
  await rig.ok(`path ${sha256}`);
  await settle();
  await rig.ok(`path ${sha256}`);
  // The system's own, since a version manager's shim would flatter conta.
  const python = existsSync("/usr/bin/python3") ? "/usr/bin/python3" : "python3";
  const importing = {
    command: `${python} -c 'import urllib.request, hashlib, gzip, json'`,
    repeat: 10,
  };
  const warmPath = (conta: string): Contestant => ({
    command: `${conta} path ${sha256}`,
    repeat: 10,
    check: `[ $(uniq stdout) = ${rig.cache}/${sha1} ]`,
  });
  await rig.compare("warm `path`", "0.15 / 0.75", importing, warmPath);
  await rig.compare(
    "warm `path`, Deno without its flag",
    "",
    importing,
    (conta) => warmPath(conta === EXECUTABLE ? conta : FROM_SOURCE.join(" ")),
  );
  const copying = (command: string): Contestant => ({
    command: `${command} > file`,
    prepare: "rm -rf file",
    check: "cmp file big",
  });
  await rig.compare(
    "warm `get > file`, 200 MiB plain",
    "1.1 / 1.6",
    copying(`cat cache/${sha1}`),
    (conta) => copying(`${conta} get ${sha256}`),
  );

  for (let at = 0; at < 8; at++) {
    rig.write(`parts/${at}`, bytes.subarray(at * 25 * MIB, (at + 1) * 25 * MIB));
  }
  await rig.compare("`ingest`, 8 files of 25 MiB", "0.5 / 1.0", {
    command: "pigz -9 -k parts/?; sha1sum parts/?; sha256sum parts/?",
    prepare: "rm -f parts/*.gz",
  }, (conta) => ({
    command: `${conta} -C new ingest main . ${rig.dir}/parts/?`,
    prepare: "rm -rf new; mkdir new; conta -C new init main 'data/{sha1}'",
    check: "sha256sum --quiet -c stdout; cmp <(pigz -dc new/data/*.gz) <(cat new/data/*[^z])",
  }), 3);

  await rig.compare("cold `path`, 200 MiB raw, against a bare `curl -o`", "aim: 1.0", {
    command: `curl -s -o file ${rawUrl}`,
    prepare,
    check: "cmp file big",
  }, coldPath(raw, RAW));
}
