// What a project's store costs in requests and bytes, on a slow link, and when it is large or old.
import { pathToFileURL } from "node:url";
import { FolderBackend } from "../../lib/backends/folder.ts";
import { sleep } from "../../lib/base/concurrency.ts";
import { silentReporter } from "../../lib/base/reporter.ts";
import { createServices } from "../../lib/cache/services.ts";
import { configFromEnv } from "../../lib/config.ts";
import { BundleWriter } from "../../lib/store/bundle_writer.ts";
import { pack, type Source } from "../../lib/store/pack.ts";
import { Store } from "../../lib/store/store.ts";
import { slicesOf } from "../../lib/streams/bytes.ts";
import { noise, sha256 } from "../support/blobs.ts";
import { Clone, GIT_ENV } from "../support/projects.ts";
import { Interceptor, metered, startSeaweed, type Traffic, WRITER } from "../support/servers.ts";
import { CONTAS, formatMs, isWanted, type Rig, row, table } from "./rig.ts";
import { writeTree } from "./team.ts";

type Measure = Awaited<ReturnType<typeof metered>>;

const mb = (bytes: number): string => `${(bytes / 1e6).toFixed(2)} MB`;
const CLEAN = "rm -rf one* two* few* origin.git data cache plain";

function sizeOf(rig: Rig, folder: string): number {
  return rig.files(folder).reduce((sum, name) => sum + rig.stat(`${folder}/${name}`).size, 0);
}

function report(name: string, { requests, up, down }: Traffic, limit = ""): void {
  row(name, requests, mb(up), mb(down), limit);
}

export async function pieces(rig: Rig): Promise<void> {
  Object.assign(rig.env, GIT_ENV, WRITER, { AWS_REGION: "us-east-1" });
  const endpoint = await startSeaweed(rig);
  const measure = await metered(rig, endpoint);
  table("On S3", "Requests", "Up", "Down", "At most");
  for (const [name, part] of Object.entries({ smallFiles, largeFile, manyPushes, millionFiles })) {
    if (isWanted(name)) await part(rig, measure);
    await rig.sh(CLEAN);
  }
  if (isWanted("slowLink")) await slowLink(rig, endpoint);
  if (isWanted("realPairs")) await realPairs(rig);
}

async function smallFiles(rig: Rig, measure: Measure): Promise<void> {
  const location = "s3://team-data/small";
  const one = await Clone.start(rig, { "data/first": "" }, location);
  for (let at = 0; at < 3000; at++) rig.write(`one/data/${at % 30}/${at}`, noise(4000, `${at}`));
  await one.commit(":");
  report("Push 3,000 files of 4 KB", await measure(() => one.sh("git push -q")), "30 requests");
  report("`sync` them", await measure(() => Clone.of(rig, "two")), "30 requests");
  const get = (): Promise<unknown> =>
    rig.ok(`get ${sha256(noise(4000, "5"))}`, { env: { CONTA_OBJECTS: location } });
  report("`get` one of them", await measure(get), "6 requests, 0.5 MB");
  for (const [what, only] of [["a folder", "data/7"], ["scattered", "'data/*/*[2-4]7'"]]) {
    await rig.sh("rm -rf few*");
    const traffic = await measure(() => Clone.of(rig, "few", `conta sync --only ${only}`));
    report(`\`sync --only\` ${rig.files("few/data").length} of them, ${what}`, traffic, "1.5 MB");
  }
}

async function largeFile(rig: Rig, measure: Measure): Promise<void> {
  const first = noise(100_000_000, "first");
  const one = await Clone.start(rig, { "data/first": "" }, "s3://team-data/large");
  rig.write("one/data/large", first);
  await one.commit(":");
  await one.sh("git push -q");
  const two = await Clone.of(rig, "two");
  for (let place = 1; place < 10; place++) {
    noise(100_000, `${place}`).copy(first, place * 9_700_000);
  }
  rig.write(
    "one/data/large",
    Buffer.concat([first.subarray(0, 4_000_001), noise(100_000, "in"), first.subarray(4_000_001)]),
  );
  for (
    const [what, script, limit] of [["100 MB with 1% changed in ten places", ":", "4 MB"], [
      "it after `chmod +x`",
      "chmod +x data/large",
      "0.5 MB",
    ]]
  ) {
    await one.commit(script);
    report(`Push ${what}`, await measure(() => one.sh("git push -q")), limit);
    report(
      "Pull that",
      await measure(() => two.sh("git pull -q; cmp data/large ../one/data/large")),
      limit,
    );
  }
  row(
    `The pusher's cache: ${mb(sizeOf(rig, "one.cache"))}. The puller's: ${
      mb(sizeOf(rig, "two.cache"))
    }`,
    "",
    "",
    "",
    "130 MB",
  );
}

async function manyPushes(rig: Rig, measure: Measure): Promise<void> {
  const large = noise(100_000_000, "large");
  function edit(round: number): void {
    noise(10_000, `${round}`).copy(
      large,
      parseInt(sha256(`${round}`).slice(0, 8), 16) % 99_000_000,
    );
    rig.write("one/data/large", large);
  }
  const changes = {
    "200 pushes of a new file of 20 KB": (round: number) =>
      rig.write(`one/data/${round}`, noise(20_000, `${round}`)),
    "200 edits of 10 KB in a file of 100 MB": edit,
  };
  for (const [at, [what, change]] of Object.entries(changes).entries()) {
    await rig.sh(CLEAN);
    const one = await Clone.start(rig, { "data/first": "" }, `s3://team-data/many-${at}`);
    report(
      `${what}, in all`,
      await measure(async () => {
        for (let round = 0; round < 200; round++) {
          change(round);
          await one.sh("conta add; conta push");
        }
      }),
    );
    await one.sh("git commit -qam all; git push -q");
    report("A cold `sync` after them", await measure(() => Clone.of(rig, "two")));
    await rig.sh("diff -r one/data two/data");
  }
}

/** Written by conta's own store layer in a hundred pushes, since a million files would take long to make. */
async function millionFiles(rig: Rig, measure: Measure): Promise<void> {
  const store = await Store.open(
    new FolderBackend(pathToFileURL(rig.path("million")), silentReporter),
    createServices(configFromEnv(undefined, { cache: rig.cache }), silentReporter),
  );
  await store.mark();
  for (let push = 0; push < 100; push++) {
    const sources = Array.from({ length: 10_000 }, (_, at): Source => {
      const bytes = (): Uint8Array<ArrayBuffer> => new TextEncoder().encode(`file ${push} ${at}`);
      return { kind: "file", size: bytes().length, bytes, stream: () => slicesOf(bytes()) };
    });
    await using writer = new BundleWriter((bundle, bytes) => store.putBundle(bundle, bytes));
    await pack(sources, writer);
    await store.publish(await writer.finish());
  }
  const location = "s3://team-data/million";
  await rig.ok(`upload million ${location}`);
  async function timed(name: string, work: () => Promise<unknown>): Promise<void> {
    const start = performance.now();
    const traffic = await measure(work);
    report(`${name} (${formatMs(performance.now() - start)})`, traffic);
  }
  await timed(
    "`get` one file from a store of a million",
    () => rig.ok(`get ${sha256("file 7 7")}`, { env: { CONTA_OBJECTS: location } }),
  );
  await rig.sh(`mkdir one; cd one; conta store add ${location}; echo new > new; conta add new`);
  await timed("Push one file to it", () => rig.ok("-C one push"));
}

/** Each answer is held back for 30 ms, by a proxy that shares the two cores. */
async function slowLink(rig: Rig, endpoint: string): Promise<void> {
  const proxy = await Interceptor.start(rig, endpoint);
  proxy.script = () => sleep(30).then(() => void (proxy.requests.length = 0));
  rig.env.AWS_ENDPOINT_URL = rig.env.S3_ENDPOINT_URL = proxy.url;
  writeTree(rig);
  table("With 30 ms of delay", "s5cmd", "Bun", "Deno");
  const commands = [
    ["", "s5cmd cp data s3://team-data/far/", "s5cmd cp 's3://team-data/far/*' two/"],
    ...CONTAS.map((conta, at) => [
      `mkdir one; cp -r data one; cd one; conta store add s3://team-data/far-${at}; conta add data; mkdir ../two; cp conta.* ../two`,
      `${conta} -C one push`,
      `${conta} -C two sync`,
    ]),
  ];
  const [up, down]: string[][] = [[], []];
  for (const [prepare, push, sync] of commands) {
    up.push(formatMs(await rig.time({ prepare: `rm -rf one two; ${prepare}`, command: push })));
    down.push(
      formatMs(
        await rig.time({ prepare: "rm -rf cache", command: sync, check: "diff -r data two/data" }),
      ),
    );
  }
  row("`push` the tree", ...up);
  row("`sync` it", ...down);
  await rig.sh(CLEAN);
}

/** `BENCH_PAIRS` names a folder with a folder for each pair, which holds `1/` and `2/`. */
async function realPairs(rig: Rig): Promise<void> {
  const pairs = Deno.env.get("BENCH_PAIRS");
  if (!pairs) return;
  const tools = {
    conta: ["conta store add store", "conta add data; conta push"],
    restic: ["restic -r store init", "restic -r store backup data"],
    casync: [":", "casync make --without=all --store=store data.caidx data"],
  };
  table("Added by the second version", "Its size", ...Object.keys(tools));
  for (
    const { name } of [...Deno.readDirSync(pairs)].sort((a, b) => a.name.localeCompare(b.name))
  ) {
    const cells = [mb(sizeOf(rig, `${pairs}/${name}/2`))];
    for (const [start, save] of Object.values(tools)) {
      const options = { cwd: "one", env: { RESTIC_PASSWORD: "dummy" } };
      await rig.sh("rm -rf one; mkdir one");
      await rig.sh(`${start}; cp -r '${pairs}/${name}/1' data; ${save}`, options);
      const before = sizeOf(rig, "one/store");
      await rig.sh(`rm -r data; cp -r '${pairs}/${name}/2' data; ${save}`, options);
      cells.push(mb(sizeOf(rig, "one/store") - before));
    }
    row(name, ...cells);
  }
}
