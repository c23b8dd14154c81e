// A vault shaped like the one in the pack index spec.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { sha256 } from "../support/blobs.ts";
import { CONTAS, formatMs, MIB, type Rig, row, table } from "./rig.ts";

/** Seven deep, with about three folders to every four files. Each `cNN/sN` holds 1,520 files. */
function filePaths(count: number): string[] {
  return Array.from({ length: count }, (_, at) => {
    const [section, n] = [Math.floor(at / 1520), at % 1520];
    const page = `raw/c${Math.floor(section / 5)}/s${section % 5}/pub${Math.floor(n / 76)}/page${
      Math.floor(n % 76 / 4)
    }`;
    return `${page}/2026-10-2${n % 4 >> 1}T0100Z/${n % 2 ? "text.md" : "meta.json"}`;
  });
}

const contentOf = (path: string): string => `${path}\n${sha256(path)}\n`.repeat(2);

export async function packs(rig: Rig): Promise<void> {
  for (const [folder, count] of [["tenth", 7600], ["whole", 76_000]] as const) {
    for (const path of filePaths(count)) {
      mkdirSync(dirname(rig.path(`${folder}/${path}`)), { recursive: true });
      writeFileSync(rig.path(`${folder}/${path}`), contentOf(path));
    }
  }
  rig.env.CONTA_PACK_KEY = (await rig.ok("pack keygen key")).out.split("\n")[0];
  const folders = Number((await rig.sh("find whole -mindepth 1 -type d | wc -l")).out);
  console.log(`\nThe vault has 76000 files in ${folders} folders.`);

  const results = new Map<string, string[]>();
  const note = (name: string, target: string, value: string): void =>
    void results.getOrInsert(`${name}|${target}`, []).push(value);
  const vault = `${rig.url}/vault`;
  const bytesIn = async (folder: string): Promise<number> =>
    parseInt((await rig.sh(`du -sb ${folder}`)).out);
  for (const conta of CONTAS) {
    const traffic = async (command: string, check: string): Promise<string> => {
      const log = await rig.sh(
        `: > access.log; start=$EPOCHREALTIME; ${conta} ${command} > stdout; echo $start $EPOCHREALTIME; ${check}`,
      );
      const [start, end] = log.out.split(" ").map(Number);
      const served = rig.served();
      const megabytes = served.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6;
      return `${served.length} requests, ${megabytes.toFixed(2)} MB, ${
        formatMs((end - start) * 1000)
      }`;
    };
    const push = (folder: string): string =>
      `${conta} pack push --key-file key www/vault ${folder}`;
    const first = (folder: string): Promise<number> =>
      rig.time({ command: push(folder), prepare: "rm -rf www/vault cache" });
    const [few, many] = [await first("tenth"), await first("whole")];
    note(
      "first push, 76,000 files / 7,600",
      "12",
      `${(many / few).toFixed(1)} (${formatMs(many)} / ${formatMs(few)})`,
    );
    note(
      "checkout of 1,520 files",
      "30 requests",
      await traffic(
        `pack checkout ${vault} part raw/c9/s4`,
        "diff -r -x '.conta*' part whole/raw/c9/s4; rm -r part",
      ),
    );

    const changed = filePaths(76_000).filter((_, at) => at % 15_300 === 7);
    assert.equal(changed.length, 5);
    const before = await bytesIn("www/vault");
    for (const path of changed) rig.write(`whole/${path}`, `changed by ${conta}: ${path}`);
    const ms = await rig.time({ command: push("whole") });
    note(
      "push of five changed files",
      "150 KB",
      `${((await bytesIn("www/vault") - before) / 1000).toFixed(0)} KB added, ${formatMs(ms)}`,
    );

    rig.remove("cache");
    const folder = dirname(filePaths(50_000)[49_999]);
    const cat = (name: string): Promise<string> =>
      traffic(`pack cat ${vault} ${folder}/${name}`, `cmp stdout whole/${folder}/${name}`);
    note(
      "cold `cat`, one commit after the snapshot",
      `4 MB, ${10 + 2 * folder.split("/").length + 2} requests`,
      await cat("meta.json"),
    );
    note("second `cat` in that folder", "4 requests", await cat("text.md"));
    note("`verify`", "", formatMs(await rig.time({ command: `${conta} pack verify www/vault` })));
    note(
      "`compact`",
      "",
      formatMs(
        await rig.time({
          command: `${conta} pack compact --key-file key www/vault`,
          check: "unzip -tq 'www/vault/bare/packs/snapshots/*.zip'",
        }),
      ),
    );
    note(
      "size of the snapshot's index",
      "",
      `${(await bytesIn("www/vault/bare/packs/indexes/snapshots") / MIB).toFixed(1)} MiB`,
    );
  }
  table("Packs", "Bun", "Deno", "Target");
  for (const [key, values] of results) row(key.split("|")[0], ...values, key.split("|")[1]);
}
