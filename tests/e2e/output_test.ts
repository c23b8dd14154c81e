import assert from "node:assert/strict";
import { utimesSync } from "node:fs";
import { sleep } from "../../lib/base/concurrency.ts";
import { blob } from "../support/blobs.ts";
import { e2e, until } from "../support/world.ts";

const a = blob("a.bin");
const b = blob("b.bin");
const large = blob("large.bin", 3 << 20);

e2e(
  "get -o makes an ordinary copy, with its folders, and a new mtime only on a change",
  async (w) => {
    w.store([a, b]);
    await w.ok(`path ${a.sha256} ${b.sha256}`);
    for (const { sha1 } of [a, b]) utimesSync(`${w.cache}/${sha1}`, 1000, 1000);
    await w.sh(`umask 027; conta get ${a.sha256} -o deep/er/out`);
    const first = w.stat("deep/er/out");
    assert.deepEqual([first.isFile(), first.nlink, first.mode & 0o777], [true, 1, 0o640]);
    assert.ok(first.mtimeMs > 1e12);

    utimesSync(w.path("deep/er/out"), 2000, 2000);
    await w.ok(`get ${a.sha1} -o deep/er/out`, {
      env: { CONTA_CACHE: "empty", CONTA_OFFLINE: "1" },
    });
    assert.deepEqual([w.stat("deep/er/out").mtimeMs, w.stat("deep/er/out").ino], [
      2_000_000,
      first.ino,
    ]);

    await w.ok(`get ${b.sha256} --output=deep/er/out`);
    assert.deepEqual(w.read("deep/er/out"), b.bytes);
    assert.ok(w.stat("deep/er/out").mtimeMs > 1e12);
    assert.equal(w.stat("deep/er/out").mode & 0o777, 0o640);
    assert.deepEqual(w.files("deep"), ["er/out"]);
  },
);

e2e("get -o turns a link into the cache into a copy, and never writes through it", async (w) => {
  w.store([a, b]);
  await w.sh(`p=$(conta path ${a.sha256}); ln -s $p soft; ln $p hard; ln -s $p other`);
  for (const name of ["soft", "hard"]) {
    await w.ok(`get ${a.sha256} -o ${name}`);
    assert.ok(w.stat(name).isFile() && w.stat(name).nlink === 1 && w.stat(name).mode & 0o200);
  }
  await w.ok(`get ${b.sha256} -o other`);
  assert.deepEqual(w.read(`cache/${a.sha1}`), a.bytes);
});

e2e("a failed get -o leaves the old file, and a folder is refused", async (w) => {
  w.store([a]).data.script = () => ({ body: b.bytes });
  w.write("out/file", "old");
  await w.fails(`get ${a.sha256} -o out/file`, 1, /mismatch/);
  await w.fails(`get ${a.sha256} -o out`, 1, /is a folder/);
  assert.deepEqual(w.contents("out"), new Map([["file", "old"]]));
});

e2e("a slow pipe gets every byte, and a closed one ends quietly", async (w) => {
  w.store([large]);
  w.write("right", large.bytes);
  for (const step of ["true", "true", `conta path ${large.sha256}`]) {
    await w.sh(`${step}; conta -q get ${large.sha256} | (sleep 0.5; cat) | cmp - right`);
    assert.equal((await w.sh(`conta get ${large.sha256} | head -c 10 >/dev/null`)).err, "");
  }
});

e2e("a non-blocking pipe gets every byte", async (w) => {
  w.store([large]);
  w.write("right", large.bytes);
  const unblock = "import os, sys; os.set_blocking(1, False); os.execvp(sys.argv[1], sys.argv[1:])";
  await w.sh(`python3 -c '${unblock}' conta get ${large.sha256} | (sleep 1; cat) | cmp - right`);
}, ["python3"]);

e2e("a full stdout fails loudly", async (w) => {
  w.store([a]);
  for (const command of ["get", "path"]) {
    const { err } = await w.sh(`conta -q ${command} ${a.sha256} > /dev/full || [ $? = 1 ]`);
    assert.match(err, /cannot write to stdout: no space/i);
  }
}, ["linux"]);

e2e("-o writes to a device, a FIFO or stdout instead of replacing it", async (w) => {
  w.store([a]);
  await w.ok(`get ${a.sha256} -o /dev/null`);
  assert.ok(w.stat("/dev/null").isCharacterDevice());
  await w.sh(`mkfifo fifo; cat fifo > copy & conta get ${a.sha256} -o fifo; wait`);
  await w.sh(`conta get ${a.sha256} -o /dev/stdout > redirected`);
  assert.ok(w.stat("fifo").isFIFO());
  assert.deepEqual([
    w.read("copy"),
    w.read("redirected"),
    (await w.ok(`get ${a.sha256} -o -`)).bytes,
  ], [a.bytes, a.bytes, a.bytes]);
});

e2e("the cache, TMPDIR and the output may be on three file systems", async (w) => {
  w.store([a, b]);
  for (const folder of ["cache", "tmp", "out"]) await w.mount(folder, "size=5m");
  await w.sh(
    `conta path ${a.sha256}; conta get ${a.sha256} -o out/a; conta get ${b.sha256} -o out/b`,
    { env: { TMPDIR: w.path("tmp") } },
  );
  assert.deepEqual([w.read("out/a"), w.read("out/b")], [a.bytes, b.bytes]);
}, ["root"]);

e2e("a full output disk is named, and leaves the old file", async (w) => {
  w.store([large]);
  await w.mount("out", "size=1m");
  w.write("out/file", "old");
  for (const _source of ["the download", "the plain copy"]) {
    await w.fails(`get ${large.sha256} -o out/file`, 1, /cannot write "out\/file": no space/i);
    await w.ok(`path ${large.sha256}`);
  }
  assert.deepEqual(w.contents("out"), new Map([["file", "old"]]));
}, ["root"]);

e2e("-o still delivers when the cached file is pruned just as the copy starts", async (w) => {
  const pruned = blob("pruned");
  w.store([pruned], { gzip: false });
  const path = (await w.ok(`path ${pruned.sha256}`)).out.trim();
  const slowOpens = ["-P", path, "-e", "trace=openat", "-e", "inject=openat:delay_enter=1000000"];
  const running = w.start(`get ${pruned.sha256} -o out/file`, {
    under: ["strace", "-f", "-o", "/dev/null", ...slowOpens],
  });
  await until(() => w.files("out").length > 0);
  await sleep(300);
  w.remove(path);
  const { code, err } = await running.done;
  assert.equal(code, 0, err);
  assert.deepEqual([w.files("out"), w.read("out/file")], [["file"], pruned.bytes]);
}, ["strace"]);

e2e(
  "a cold get from gzip delivers every segment of its spool, and leaves only the gzip",
  async (w) => {
    const long = blob("long", (33 << 20) + 1);
    w.store([long]);
    await w.gets(long);
    assert.deepEqual([w.cached(), w.temporaries()], [[`${long.sha1}.gz`], []]);
  },
);
