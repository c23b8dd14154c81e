import assert from "node:assert/strict";
import { gunzipSync, gzipSync } from "node:zlib";
import { blob } from "../support/blobs.ts";
import { e2e, until } from "../support/world.ts";

const a = blob("a.bin", 200_000);
const ranges = (host) => host.requests.map(({ headers }) => headers.get("range"));
const quick = { env: { CONTA_TIMEOUT: "1" } };

for (const gzip of [false, true]) {
  e2e(
    `a cut ${gzip ? "gzip" : "raw"} transfer resumes for as long as it makes progress`,
    async (w) => {
      const { data } = w.store([a], { gzip });
      data.script = () => ({ cutAfter: 21_000 });
      await w.gets(a);
      assert.deepEqual(ranges(data), [
        null,
        ...Array.from(
          { length: Math.floor((gzip ? a.gz : a.bytes).length / 21_000) },
          (_, at) => `bytes=${21_000 * (at + 1)}-`,
        ),
      ]);
    },
  );
}

e2e("a host that cuts each transfer the moment it has sent a little is outlasted", async (w) => {
  const { data } = w.store([a], { gzip: false });
  data.script = ({ nth }) => ({ cutAfter: 30_000, abrupt: nth % 8 !== 7 });
  await w.gets(a);
});

for (const framing of ["chunked", "close"]) {
  e2e(`a cut body with ${framing} framing resumes`, async (w) => {
    const { data } = w.store([a], { gzip: false });
    data.script = ({ nth }) => nth === 0 && { framing, cutAfter: 50_000 };
    await w.gets(a);
    assert.deepEqual(ranges(data), [null, "bytes=50000-"]);
  });
}

e2e("every retry starts at the original URL, since a signed redirect expires", async (w) => {
  const { data } = w.store([a], { gzip: false });
  const cdn = w.host();
  data.script = ({ nth }) => ({
    status: 302,
    headers: { location: `${cdn.url}/signed${nth}?Signature=s3cret` },
  });
  cdn.script = ({ path }) =>
    [{ body: a.bytes, cutAfter: 50_000 }, { status: 618 }, { status: 403 }, {
      body: a.bytes,
    }][path.at(-1)];
  const { err } = await w.ok(`-v path ${a.sha256}`);
  assert.deepEqual(ranges(cdn), [null, ...Array(3).fill("bytes=50000-")]);
  assert.doesNotMatch(err, /s3cret/);
});

const badResumes = {
  "a 200": { ignoreRange: true },
  "a 416": { status: 416 },
  "a wrong Content-Range": {
    status: 206,
    body: a.bytes.subarray(10),
    headers: { "content-range": "bytes 10-199999/200000" },
  },
  "an encoded body": {
    status: 206,
    body: gzipSync(a.bytes.subarray(50_000)),
    headers: { "content-range": "bytes 50000-199999/200000", "content-encoding": "gzip" },
  },
};
for (const [name, answer] of Object.entries(badResumes)) {
  e2e(`${name} in answer to a resume restarts from zero`, async (w) => {
    const { data } = w.store([a], { gzip: false });
    // What came first is wrong, so only a true restart gives the right hash.
    data.script = ({ nth }) => [{ body: Buffer.alloc(200_000), cutAfter: 50_000 }, answer][nth];
    await w.gets(a);
    assert.deepEqual(ranges(data), [null, "bytes=50000-", ...answer.ignoreRange ? [] : [null]]);
  });
}

e2e(
  "hosts that cut every transfer and never resume are given up on, with no partial file",
  async (w) => {
    const { data, mirror } = w.store([a], { gzip: false, hosts: 2 });
    data.script = () => ({ ignoreRange: true, cutAfter: 50_000 });
    mirror.script = ({ headers }) => headers.has("range") ? { status: 500 } : { cutAfter: 50_000 };
    await w.fails(`get ${a.sha256}`, 1, /does not resume/);
    assert.deepEqual([w.cached(), w.temporaries()], [[], []]);
  },
);

e2e("408, 429, 5xx and resets are retried with growing pauses, and a 404 is not", async (w) => {
  const gone = blob("gone");
  const { data } = w.store([a, gone], { gzip: false });
  data.script = ({ path, nth }) =>
    path.includes(gone.sha1)
      ? { status: 404 }
      : [{ reset: true }, { status: 408 }, { status: 429 }, { status: 503 }][nth];
  await w.gets(a);
  assert.equal(data.requests.length, 5);
  assert.ok(data.requests[4].at - data.requests[3].at >= 590);
  await w.fails(`get ${gone.sha256}`, 1, /404/);
  assert.equal(data.seen(gone.sha1).length, 1);
});

const waits = {
  "Retry-After in seconds": () => ({ "retry-after": "2" }),
  "Retry-After as a date": () => ({ "retry-after": new Date(Date.now() + 3000).toUTCString() }),
  "Hugging Face's RateLimit": () => ({ ratelimit: '"resolvers";r=0;t=2' }),
};
for (const [name, headers] of Object.entries(waits)) {
  e2e(`${name} is honoured for the whole host, and the wait announced`, async (w) => {
    const { data } = w.store([a]);
    data.script = () => data.requests.length === 1 && { status: 429, headers: headers() };
    assert.match((await w.gets(a)).err, /waiting \d/);
    assert.ok(data.requests[1].at - data.requests[0].at >= 1990);
    assert.ok(data.requests[1].path.endsWith(".gz"));
  });
}

e2e("a full five-minute window is waited for, and a longer one is not", async (w) => {
  const { data } = w.store([a], { gzip: false });
  data.script = () => ({ status: 429, headers: { ratelimit: '"resolvers";r=0;t=300' } });
  const running = w.start(`get ${a.sha256}`);
  await until(() => /waiting 300 s/.test(running.err()));
  running.kill("SIGTERM");
  await running.done;
  data.script = () => ({ status: 503, headers: { "retry-after": "3600" } });
  await w.fails(`get ${a.sha256}`, 1, /a wait of 60 min, which is too long/);
});

e2e("another host is tried before any waiting", async (w) => {
  const { data } = w.store([a], { hosts: 2 });
  data.script = () => ({ status: 429, headers: { "retry-after": "290" } });
  assert.doesNotMatch((await w.gets(a)).err, /waiting/);
  assert.equal(data.requests.length, 1);
});

e2e("a silent host is left for the mirror, and goes last for the rest of the run", async (w) => {
  const blobs = ["x", "y", "z"].map((name) => blob(name));
  const { data, mirror } = w.store(blobs, { hosts: 2 });
  data.script = () => ({ silent: true });
  await w.ok(["path", "-j1", ...blobs.map(({ sha256 }) => sha256)], quick);
  assert.deepEqual([data.requests.length, mirror.requests.length], [1, 3]);
});

e2e(
  "a stall is resumed, a trickle is given up on, and a slow but steady transfer is neither",
  async (w) => {
    const [stalled, trickling, steady] = ["stalled", "trickling", "steady"].map((name) =>
      blob(name)
    );
    const { data } = w.store([stalled, trickling, steady], { gzip: false });
    data.script = ({ path, nth }) =>
      path.includes(stalled.sha1)
        ? nth === 0 && { stallAfter: 30_000 }
        : { pace: [path.includes(steady.sha1) ? 2000 : 5, 100] };
    await Promise.all([
      w.gets(stalled, quick),
      w.gets(steady, quick),
      w.fails(`get ${trickling.sha256}`, 1, /slower than 1 KiB\/s.*CONTA_TIMEOUT/, quick),
    ]);
    assert.equal(data.seen(stalled.sha1)[1].headers.get("range"), "bytes=30000-");
    assert.equal(data.seen(steady.sha1).length, 1);
  },
);

e2e("redirects are followed, relative ones too, but not for ever and never to file:", async (w) => {
  const { data } = w.store([a], { gzip: false });
  const to = (location) => ({ status: 307, headers: { location } });
  data.script = () => to(`file://${w.write("local", a.bytes)}`);
  await w.fails(`get ${a.sha256}`, 1, /refused a redirect to file:/);
  data.script = () => to("/again");
  await w.fails(`get ${a.sha256}`, 1, /more than 10 redirects/);
  data.script = ({ path }) =>
    ({ "/api/one": to("../two"), "/two": { body: a.bytes } })[path] ?? to("/api/one");
  await w.gets(a);
});

const gzipFile = blob("archive.gz", gzipSync("text ".repeat(5000)));
const encodings = {
  "a raw blob sent gzip-encoded": { blob: a, gzip: false, body: a.gz },
  "a companion labelled as encoded": { blob: a, gzip: true, body: a.gz },
  "a companion that really is encoded again": { blob: a, gzip: true, body: gzipSync(a.gz) },
  "a blob that is a gzip file, labelled as encoded": {
    blob: gzipFile,
    gzip: false,
    body: gzipFile.bytes,
  },
  "a blob that is a gzip file, sent gzip-encoded": {
    blob: gzipFile,
    gzip: false,
    body: gzipFile.gz,
  },
  "the labelled companion of a blob that is a gzip file": {
    blob: gzipFile,
    gzip: true,
    body: gzipFile.gz,
  },
};
for (const [name, { blob, gzip, body }] of Object.entries(encodings)) {
  e2e(`${name} gives the right bytes and a right cache`, async (w) => {
    const { data } = w.store([blob], { gzip });
    for (const framing of [undefined, "chunked"]) {
      w.remove("cache");
      data.script = () => ({ body, framing, headers: { "content-encoding": "gzip" } });
      await w.gets(blob);
      assert.deepEqual(
        gzip ? gunzipSync(w.read(`cache/${blob.sha1}.gz`)) : w.read(`cache/${blob.sha1}`),
        blob.bytes,
      );
    }
  });
}

e2e("what really came back is named", async (w) => {
  const { data } = w.store([a]);
  const answers = [
    [{ body: "\n<!DOCTYPE html><title>Sign in</title>" }, /HTML page.*login[^]*HTML page.*login/],
    [{ body: `<html>${" ".repeat(300_000)}` }, /HTML page/],
    [{ body: "version https://git-lfs.github.com/spec/v1\noid sha256:0\n" }, /Git LFS pointer/],
    [
      { status: 401, headers: { "x-error-code": "RepoNotFound" } },
      /401.*missing file.*CONTA_AUTH_TOKENS.*RepoNotFound/,
    ],
    [{ status: 403 }, /403.*missing file/],
    [{ body: "brotli", headers: { "content-encoding": "br" } }, /Content-Encoding br/],
  ];
  for (const [answer, message] of answers) {
    data.script = () => answer;
    await w.fails(`get ${a.sha256}`, 1, message);
  }
  data.stop();
  await w.fails(`get ${a.sha256}`, 1, /connection refused/);
});
