// Many runs against hosts that fail at random, with random kills, on one shared cache.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { mapAll, sleep } from "../../lib/base/concurrency.ts";
import { blob, noise } from "../support/blobs.ts";
import type { Script, Seen } from "../support/host.ts";
import { FROM_SOURCE } from "../support/world.ts";
import { EXECUTABLE, type Rig, row, table } from "./rig.ts";

const RUNS = 1000;
export const SEED = Deno.env.get("SOAK_SEED") ?? "1";

/** A whole number below `limit` that depends only on the seed and on `what`. */
export function draw(what: string, limit: number): number {
  return createHash("sha256").update(`${SEED} ${what}`).digest().readUInt32LE() % limit;
}

function fault({ path, nth }: Seen, host: string): Script {
  const roll = (name: string, limit: number): number =>
    draw(`${host} ${path} ${nth} ${name}`, limit);
  const at = roll("at", 300_000);
  const faults: Script[] = [
    { reset: true },
    { silent: true },
    { status: 404 },
    { status: 503 },
    { status: 429, headers: { "retry-after": "0" } },
    { status: 302, headers: { location: path } },
    { cutAfter: at, abrupt: true },
    { cutAfter: at, abrupt: true, framing: "close" },
    { cutAfter: at, abrupt: true, ignoreRange: true },
    { stallAfter: at },
    { body: noise(at, path) },
    { body: "<html>Sign in</html>" },
    { headers: { "content-encoding": "gzip" } },
    { headers: { "content-range": `bytes ${at}-${at + 9}/*` } },
  ];
  return faults[roll("kind", 3 * faults.length)] ?? { pace: [65_536, roll("pace", 8)] };
}

export async function soak(rig: Rig): Promise<void> {
  const blobs = [0, 1, 5000, 300_000, 400_000, 1_000_000].map((size) => blob(`${size}`, size));
  const hosts = rig.store(blobs, { hosts: 2 });
  for (const [name, host] of Object.entries(hosts)) host.script = (request) => fault(request, name);
  const outcomes = { delivered: 0, failed: 0, killed: 0 };

  await mapAll(Array.from({ length: RUNS }, (_, run) => run), 4, async (run) => {
    const roll = (name: string, limit: number): number => draw(`${run} ${name}`, limit);
    const { sha1, sha256, bytes } = blobs[roll("blob", blobs.length)];
    const output = `out/${run}`;
    const args =
      [["get", sha256], ["get", sha1, "-o", output], ["path", sha256]][roll("command", 3)];
    // Most runs are to be cold, and some lose their file while they work.
    if (roll("cold", 4) > 0) {
      for (const ending of ["", ".gz"]) rig.remove(`cache/${sha1}${ending}`);
    }
    const onDeno = roll("runtime", 4) === 0;
    const env = { CONTA_TIMEOUT: "0.5", CONTA_COMPRESSED_CACHE: `${roll("compressed", 2)}` };
    const running = rig.spawn([...onDeno ? FROM_SOURCE : [EXECUTABLE], ...args], { env });
    const signal = (["SIGKILL", "SIGKILL", "SIGTERM"] as const)[roll("signal", 10)];
    if (signal) sleep(roll("when", onDeno ? 500 : 120)).then(() => running.kill(signal));
    const result = await running.done;

    const where = `run ${run} (${args.join(" ")}): ${result.err}`;
    if (rig.exists(output)) assert.ok(rig.read(output).equals(bytes), where);
    const expected = args[0] === "path"
      ? Buffer.from(`${rig.cache}/${sha1}\n`)
      : args.length > 2
      ? Buffer.alloc(0)
      : bytes;
    const length = result.signal ? result.bytes.length : result.code === 0 ? expected.length : 0;
    assert.ok(result.bytes.equals(expected.subarray(0, length)), where);
    assert.ok(result.signal || result.code !== 0 || args.length === 2 || rig.exists(output), where);
    assert.ok(
      result.signal || result.code === 0 || /cannot get|cannot read an index/.test(result.err),
      where,
    );
    assert.doesNotMatch(result.err, /is damaged/, where);
    outcomes[result.signal ? "killed" : result.code === 0 ? "delivered" : "failed"]++;
  });

  for (const name of rig.cached()) {
    const stored = rig.read(`cache/${name}`);
    assert.equal(
      blob("", name.endsWith(".gz") ? gunzipSync(stored) : stored).sha1,
      name.slice(0, 40),
    );
  }
  for (const host of Object.values(hosts)) host.script = () => undefined;
  await rig.sh(`rm -f cache/${blobs[0].sha1}*`);
  for (const each of blobs) await rig.gets(each);
  assert.deepEqual(rig.files("cache/conta.d/tmp"), []);
  await rig.ok("cache verify");
  table("Soak", "Delivered", "Failed cleanly", "Killed", "Requests");
  row(
    `${RUNS} runs, seed ${SEED}`,
    ...Object.values(outcomes),
    Object.values(hosts).reduce((sum, host) => sum + host.requests.length, 0),
  );
  console.log("\nNo run gave a wrong byte, and the cache needed no repair.");
}
