import assert from "node:assert/strict";
import { blob } from "../support/blobs.ts";
import { e2e } from "../support/world.ts";

// Large enough for the digest workers too.
const large = blob("large.bin", 26 << 20);
const CAPPED = { pace: [128 << 10, 20] };
const isRange = ({ headers }) => headers.has("range");

for (const gzip of [false, true]) {
  e2e(
    `a large ${gzip ? "gzip" : "raw"} blob on a capped connection comes as parallel ranges`,
    async (w) => {
      const { data } = w.store([large], { gzip });
      data.script = () => CAPPED;
      await w.gets(large, { env: { CONTA_JOBS: "6" } });
      assert.ok(
        data.requests.filter(isRange).length >= 5 && data.requests.length <= 64,
        `${data.requests.length} requests`,
      );
      assert.ok(data.peakInFlight >= 4 && data.peakInFlight <= 7, `${data.peakInFlight} at once`);
      assert.deepEqual([w.cached(), w.temporaries()], [[large.sha1 + (gzip ? ".gz" : "")], []]);
    },
  );
}

e2e("one stream is used with -j 1, and where the host says that it takes no ranges", async (w) => {
  const { data } = w.store([large], { gzip: false });
  for (const [jobs, headers] of [["1", {}], ["16", { "accept-ranges": "none" }]]) {
    w.remove("cache");
    data.script = () => ({ pace: [256 << 10, 10], headers });
    await w.gets(large, { env: { CONTA_JOBS: jobs } });
  }
  assert.equal(data.requests.length, 2);
});

const faults = {
  "are ignored": () => ({ ignoreRange: true }),
  "are refused": () => ({ status: 403 }),
  "are all cut": () => ({ cutAfter: 300_000, abrupt: true }),
  "fail now and then": (nth) =>
    [{}, { cutAfter: 1000 }, {}, { status: 503 }, { reset: true }][nth % 5],
};
for (const [name, fault] of Object.entries(faults)) {
  e2e(`the bytes are right where parallel ranges ${name}`, async (w) => {
    const { data } = w.store([large], { gzip: false });
    const isPiece = (request) => /-\d+$/.test(request.headers.get("range") ?? "");
    data.script = (request) => ({
      pace: [256 << 10, 15],
      ...(isPiece(request) && fault(request.nth)),
    });
    await w.gets(large);
    assert.ok(
      data.requests.some(isPiece) && data.requests.length <= 64,
      `${data.requests.length} requests`,
    );
    assert.equal(data.requests.filter((request) => !isRange(request)).length, 1);
  });
}

e2e("a wrong byte in one range is caught, and the mirror used", async (w) => {
  const { data, mirror } = w.store([large], { gzip: false, hosts: 2 });
  data.script = ({ nth }) => ({
    ...CAPPED,
    ...(nth === 3 && { body: Buffer.alloc(large.bytes.length) }),
  });
  await w.gets(large);
  assert.ok(mirror.requests.length > 0);
});

e2e("a blob that takes a moment only because the host is far away is not split", async (w) => {
  const { data } = w.store([large], { gzip: false });
  data.script = () => ({ delayMs: 1500 });
  await w.gets(large);
  assert.equal(data.requests.length, 1);
});
