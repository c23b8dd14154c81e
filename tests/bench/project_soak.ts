// Four clones add, push, sync and prune on one store and one cache, with random kills and faults.
import assert from "node:assert/strict";
import { sleep } from "../../lib/base/concurrency.ts";
import { noise, sha256 } from "../support/blobs.ts";
import { GIT_ENV } from "../support/projects.ts";
import { Interceptor, s3Error, startSeaweed, WRITER } from "../support/servers.ts";
import { FROM_SOURCE } from "../support/world.ts";
import { EXECUTABLE, type Rig, row, table } from "./rig.ts";
import { draw, SEED } from "./soak.ts";

const RUNS_A_CLONE = 200;
const CLONES = ["p", "q", "r", "s"];
const COMMANDS = ["add data", "add data", "push", "push", "sync", "cache prune --max-size 0"];

export async function projectSoak(rig: Rig): Promise<void> {
  const proxy = await Interceptor.start(rig, await startSeaweed(rig));
  Object.assign(rig.env, GIT_ENV, WRITER, { AWS_ENDPOINT_URL: proxy.url });
  let requests = 0;
  proxy.script = async (_request, pass) => {
    proxy.requests.length = 0;
    const roll = draw(`request ${requests++}`, 60);
    if (roll === 0) return s3Error(503, "SlowDown");
    // The second kind is carried out, and its answer lost.
    return (roll === 1 || (roll === 2 && await pass())) && "cut";
  };
  const outcomes = { done: 0, failed: 0, killed: 0 };
  /** The hash of each pin that a list had when a push exited 0. */
  const promised = new Set<string>();
  const pinsOf = (clone: string): string[][] =>
    rig.exists(`${clone}/conta.sha256`)
      ? rig.text(`${clone}/conta.sha256`).split("\n").filter(Boolean).map((line) =>
        line.split("  ")
      )
      : [];

  await Promise.all(CLONES.map(async (clone) => {
    await rig.sh(`git init -q ${clone}; conta -C ${clone} store add s3://team-data/soak`);
    const large = noise(3_000_000, clone);
    rig.write(`${clone}/data/large`, large);
    let hasEdits = true;
    for (let run = 0; run < RUNS_A_CLONE; run++) {
      const roll = (name: string, limit: number): number => draw(`${clone} ${run} ${name}`, limit);
      const command = hasEdits ? COMMANDS[0] : COMMANDS[roll("command", COMMANDS.length)];
      if (command === COMMANDS[0] && !hasEdits) {
        noise(100, `${run}`).copy(large, roll("place", 2_900_000));
        rig.write(`${clone}/data/large`, large);
        rig.write(`${clone}/data/${roll("name", 20)}`, `${roll("content", 300)}`);
      }
      // They must come back from the outbox, the cache or the store.
      if (command === "sync") rig.remove(`${clone}/data`);

      const onDeno = roll("runtime", 4) === 0;
      const running = rig.spawn([...onDeno ? FROM_SOURCE : [EXECUTABLE], ...command.split(" ")], {
        cwd: clone,
      });
      const signal = (["SIGKILL", "SIGKILL", "SIGTERM"] as const)[roll("signal", 8)];
      if (signal) sleep(roll("when", onDeno ? 1500 : 400)).then(() => running.kill(signal));
      const result = await running.done;
      const where = `${clone}, run ${run} (${command}): ${result.err}`;
      assert.ok(result.signal || result.code === 0 || /HTTP 503|reset|cut/.test(result.err), where);
      const isDone = !result.signal && result.code === 0;
      outcomes[isDone ? "done" : result.signal ? "killed" : "failed"]++;

      if (command === COMMANDS[0]) hasEdits = !isDone;
      if (command === "push" && isDone) { for (const [hash] of pinsOf(clone)) promised.add(hash); }
      if (command !== "sync") continue;
      if (!isDone) await rig.ok("sync", { cwd: clone });
      for (const [hash, name] of pinsOf(clone)) {
        assert.equal(sha256(rig.read(`${clone}/${name}`)), hash, where);
      }
    }
  }));

  proxy.script = () => {};
  await rig.ok("cache verify");
  rig.write("all/list", [...promised].map((hash) => `${hash}  ${hash}\n`).join(""));
  await rig.sh(
    "rm -r cache; cd all; CONTA_OBJECTS=s3://team-data/soak conta sync list; sha256sum --quiet -c list",
  );
  table("Project soak", "Done", "Failed cleanly", "Killed", "Requests", "Pushed versions");
  row(
    `${CLONES.length * RUNS_A_CLONE} runs, seed ${SEED}`,
    ...Object.values(outcomes),
    requests,
    promised.size,
  );
  console.log("\nEvery version that a push had reported could be fetched with an empty cache.");
}
