import assert from "node:assert/strict";
import { sleep } from "../../lib/base/concurrency.ts";
import { blob } from "../support/blobs.ts";
import { asUser, e2e, until } from "../support/world.ts";

const a = blob("a.bin", 400_000);
const b = blob("b.bin");

/** Starts a download that hangs halfway, until `release`. */
async function stuck(w, data, args = `path ${a.sha256}`) {
  const { promise, resolve: release } = Promise.withResolvers();
  const before = data.seen(a.sha1).length;
  data.script = ({ path, nth }) =>
    path.includes(a.sha1) && nth === before && { stallAfter: 100_000, until: promise };
  const running = w.start(args, { env: { CONTA_TIMEOUT: "200" } });
  await until(() => data.seen(a.sha1)[before]?.sent > 0 && w.temporaries().length > 0);
  return { ...running, release };
}

e2e("eight processes after one blob make one download, however long it takes", async (w) => {
  const { data } = w.store([a]);
  data.script = () => ({ pace: [8000, 100] });
  const env = { CONTA_TIMEOUT: "2" };
  await Promise.all(
    [0, 1, 2, 3].flatMap(() => [w.gets(a, { env }), w.ok(`path ${a.sha1}`, { env })]),
  );
  assert.equal(data.requests.length, 1);
  assert.deepEqual([w.temporaries(), w.files("cache/conta.d/locks")], [[], []]);
});

e2e(
  "a killed holder frees the lock at once, and the next download removes what it left",
  async (w) => {
    const { data } = w.store([a]);
    const holder = await stuck(w, data);
    const waiter = w.start(`get ${a.sha256}`, { env: { CONTA_TIMEOUT: "1000" } });
    await until(() => waiter.err().includes("waiting for another process"));
    assert.deepEqual(w.cached(), []);
    holder.kill("SIGKILL");
    assert.deepEqual((await waiter.done).bytes, a.bytes);
    assert.deepEqual(w.temporaries(), []);
  },
);

e2e(
  "a holder that makes no progress is given up on, by one waiter for all, and its file is spared",
  async (w) => {
    const { data } = w.store([a]);
    const holder = await stuck(w, data);
    const theirs = w.temporaries();
    const waiters = await Promise.all(
      [1, 2, 3].map(() => w.gets(a, { env: { CONTA_TIMEOUT: "1" } })),
    );
    assert.ok(waiters.some(({ err }) => err.includes("makes no progress")));
    await w.ok("cache prune");
    assert.deepEqual([w.temporaries(), data.requests.length], [theirs, 2]);
    holder.release();
    assert.equal((await holder.done).code, 0);
  },
);

e2e("where locks do not work, racers still get the right bytes", async (w) => {
  const { data } = w.store([a]);
  const { promise, resolve } = Promise.withResolvers();
  data.script =
    () => (data.requests.length === 3 && resolve(), { stallAfter: 100_000, until: promise });
  const under = [
    "strace",
    "-f",
    "-o",
    "/dev/null",
    "-e",
    "trace=flock",
    "-e",
    "inject=flock:error=ENOLCK",
  ];
  await Promise.all([1, 2, 3].map(() => w.gets(a, { under, env: { CONTA_TIMEOUT: "100" } })));
  assert.deepEqual([w.read(`cache/${a.sha1}.gz`), w.temporaries()], [a.gz, []]);
}, ["strace"]);

e2e("SIGINT and SIGTERM end the process by that signal and leave no temporary file", async (w) => {
  const { data } = w.store([a]);
  for (const signal of ["SIGINT", "SIGTERM"]) {
    const running = await stuck(w, data, `get ${a.sha256} -o out/file`);
    running.kill(signal);
    assert.equal((await running.done).signal, signal);
    assert.deepEqual([w.temporaries(), w.cached(), w.files("out")], [[], [], []]);
  }
});

e2e("SIGTERM ends a process that is blocked on a full pipe", async (w) => {
  w.store([a]);
  await w.sh("mkfifo fifo");
  w.spawn(["sh", "-c", "exec sleep 300 < fifo"]);
  const running = w.spawn(["sh", "-c", `exec conta get ${a.sha256} > fifo`]);
  await until(() => running.err().includes("fetched"));
  await sleep(300);
  running.kill("SIGTERM");
  assert.equal((await running.done).signal, "SIGTERM");
});

const writeFailures = {
  "a full disk": async (w) => (await w.mount("cache", "size=200k"), []),
  "a file size limit": () => ["sh", "-c", 'ulimit -f 200 && exec "$@"', "-"],
  "missing permissions": async (w) => (await w.ok("refresh"), asUser(1234)),
};
for (const [name, arrange] of Object.entries(writeFailures)) {
  e2e(`${name} is named as a failed write to the cache, and no mirror is tried`, async (w) => {
    const { data, mirror } = w.store([a], { hosts: 2 });
    await w.fails(`get ${a.sha256}`, 1, /cannot write to the cache .*CONTA_CACHE/, {
      under: await arrange(w),
    });
    assert.ok(data.requests.length <= 1);
    assert.deepEqual([mirror.requests, w.cached(), w.temporaries()], [[], [], []]);
  }, ["root", "setpriv"]);
}

e2e("cached blobs are read-only and honour the umask", async (w) => {
  w.store([a, b]);
  await w.sh(`umask 022; conta path ${a.sha256}; umask 027; conta get ${b.sha256} > /dev/null`);
  assert.deepEqual([a.sha1, `${b.sha1}.gz`].map((name) => w.stat(`cache/${name}`).mode & 0o777), [
    0o444,
    0o440,
  ]);
});

e2e("two users share a cache", async (w) => {
  const { data } = w.store([a, b]);
  await w.sh("mkdir -m 1777 cache");
  await w.gets(a, { under: asUser(1234) });
  await w.gets(a, { under: asUser(4321) });
  await w.gets(b, { under: asUser(4321) });
  await w.ok(`path ${a.sha256} ${b.sha256}`, { under: asUser(1234) });
  assert.equal(data.requests.length, 2);
}, ["root", "setpriv"]);

e2e(
  "a file is synced before it gets its name, in the cache, at -o and in a checkout",
  async (w) => {
    w.store([a, b]);
    w.write("source", a.bytes);
    await w.ok("init main store/data/{sha1}");
    for (
      const [command, names] of [
        [`path ${a.sha256}`, [`cache/${a.sha1}`]],
        [`get ${b.sha256} -o out`, [`cache/${b.sha1}.gz`, "out"]],
        ["ingest main store source", [`data/${a.sha1}`, `data/${a.sha1}.gz`]],
      ]
    ) {
      await w.ok(command, {
        under: [
          "strace",
          "-fy",
          "-s999",
          "-o",
          "calls",
          "-e",
          "trace=/^(fsync|(rename|link)(at2?)?)$",
        ],
      });
      const calls = w.text("calls").split("\n");
      for (const name of names) {
        const naming = calls.findIndex((call) => call.includes(`${name}"`));
        const [staged] = /\.conta-[^"]+\.part/.exec(calls[naming]);
        assert.ok(
          calls.slice(0, naming).some((call) => call.includes("fsync(") && call.includes(staged)),
          name,
        );
      }
    }
  },
  ["strace"],
);

const GRANTED_TO_ALL = [
  "strace",
  "-f",
  "-o",
  "/dev/null",
  "-e",
  "trace=flock",
  "-e",
  "inject=flock:retval=0",
];

e2e("where every lock is granted, no racer sweeps away another's file", async (w) => {
  const { data } = w.store([a]);
  const { promise, resolve } = Promise.withResolvers();
  data.script = () => ({ stallAfter: 100_000, until: promise });
  const racers = [];
  for (const count of [1, 2, 3]) {
    racers.push(w.gets(a, { under: GRANTED_TO_ALL, env: { CONTA_TIMEOUT: "100" } }));
    await until(() => data.requests.length === count && w.temporaries().length >= count);
  }
  resolve();
  await Promise.all(racers);
  // One that may be another machine's is left until it is old.
  const foreign = w.write("cache/conta.d/tmp/.conta-c047a000-0000-0000-0000-000000000000.part", "");
  await w.ok("cache prune");
  assert.ok(w.exists(foreign));
}, ["strace"]);

e2e("where every lock is granted, ingests at once still lose no entry", async (w) => {
  await w.ok("init main store/data/{sha1}");
  await Promise.all(
    [1, 2, 3, 4].map((n) =>
      w.ok(`ingest main store ${w.write(`f${n}`, `${n}`)}`, { under: GRANTED_TO_ALL })
    ),
  );
  assert.deepEqual([JSON.parse(w.text("shards/main.json")).length, w.exists(".conta-lock")], [
    4,
    false,
  ]);
}, ["strace"]);

e2e("under nohup, SIGHUP does not end a download", async (w) => {
  const { data } = w.store([a]);
  const { promise, resolve } = Promise.withResolvers();
  data.script = () => ({ stallAfter: 100_000, until: promise });
  const running = w.start(`get ${a.sha256}`, { under: ["nohup"] });
  await until(() => w.temporaries().length > 0 && data.requests[0]?.sent > 0);
  running.kill("SIGHUP");
  await sleep(300);
  resolve();
  const { code, signal, bytes } = await running.done;
  assert.deepEqual([code, signal, bytes.equals(a.bytes)], [0, null, true]);
}, ["nohup"]);
