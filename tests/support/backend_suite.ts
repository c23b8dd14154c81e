// What every store must do. It is a program, so that it runs on both runtimes.
import assert from "node:assert/strict";
import { DataError } from "../../lib/base/errors.ts";
import { silentReporter } from "../../lib/base/reporter.ts";
import { configFromEnv } from "../../lib/config.ts";
import { parseLocation } from "../../lib/net/location.ts";
import { connect } from "../../lib/project/connect.ts";
import { openBackend } from "../../lib/backends/open.ts";
import { readSmall, readSpan, type SmallFile, type Upload } from "../../lib/backends/backend.ts";
import { type ByteStream, checkedBy, sink } from "../../lib/streams/bytes.ts";
import { noise } from "./blobs.ts";

const config = configFromEnv();
const { services } = connect(config, silentReporter);
const store = await openBackend(parseLocation(process.argv[2], "the store"), services);
const labels = { contentType: "text/plain", cacheControl: "no-cache" };

function uploadOf(bytes: Buffer, isDamaged = false): Upload {
  function* chunks(): Generator<Uint8Array> {
    for (let at = 0; at < bytes.length; at += 300_000) {
      yield new Uint8Array(bytes.subarray(at, at + 300_000));
    }
  }
  async function check(copy: ByteStream): Promise<void> {
    await copy.pipeTo(sink());
    if (isDamaged) throw new DataError("damaged on purpose");
  }
  return {
    ...labels,
    size: bytes.length,
    stream: () => ReadableStream.from(chunks()).pipeThrough(checkedBy(check)),
  };
}
const small = (text: string): SmallFile => ({ ...labels, bytes: Buffer.from(text) });
const textOf = async (name: string): Promise<string | undefined> =>
  (await readSmall(store, name))?.bytes.toString();

assert.equal(await store.stat("absent"), undefined);
assert.equal(await textOf("no/such/file"), undefined);

for (const size of [0, 1, 2_000_000, 8 * 1024 * 1024, 20_000_001]) {
  const [name, bytes] = [`new/folders/${size}`, noise(size, "first")];
  await assert.rejects(store.create(name, uploadOf(bytes, true)), /damaged on purpose/);
  assert.equal(await store.stat(name), undefined, `a damaged file of ${size} bytes was published`);
  assert.equal(await store.create(name, uploadOf(bytes)), true);
  assert.equal(await store.create(name, uploadOf(noise(size + 1, "second"))), false);
  assert.equal((await store.stat(name))?.size, size);
  assert.ok((await readSmall(store, name))?.bytes.equals(bytes), `wrong bytes of ${size}`);
}

const [tiny, large] = ["new/folders/1", "new/folders/20000001"];
const span = { start: 19_000_000, end: 19_000_100 };
assert.deepEqual(
  await readSpan(store, large, span),
  noise(20_000_001, "first").subarray(span.start, span.end),
);
await assert.rejects(readSpan(store, tiny, { start: 0, end: 5 }), DataError);
for (const [name, size] of [[tiny, 2], [large, 9_000_000]] as const) {
  assert.equal(await store.create(name, uploadOf(noise(size, "mended")), true), true);
  assert.ok((await readSmall(store, name))?.bytes.equals(noise(size, "mended")));
}
// A server that takes only PUT offers neither of these.
if (await store.list("new/folders")) {
  assert.deepEqual(await store.list("no/such"), new Map());
  for (const name of [tiny, tiny]) await store.remove(name);
  const sizes = { 0: 0, 2000000: 2_000_000, 8388608: 8_388_608, 20000001: 9_000_000 };
  // A refused upload may have left its staged file.
  const listed = [...await store.list("new/folders") ?? []].filter(([name]) =>
    !name.startsWith(".")
  );
  assert.deepEqual(Object.fromEntries(listed), sizes);
  console.log("listed");
}

for (const name of ["a+b c#d?e%20f&g=h", "caf\u00e9/(it's)*!"]) {
  assert.equal(await store.create(name, uploadOf(Buffer.from(name))), true);
  assert.equal(await textOf(name), name);
}
assert.equal(await store.stat("a b c#d?e%20f&g=h"), undefined);

const racers = await Promise.all(
  [1, 2, 3, 4].map((n) => store.create("raced", uploadOf(Buffer.from(`${n}`)))),
);
assert.equal(racers.filter(Boolean).length, 1);
assert.equal(await textOf("raced"), String(racers.indexOf(true) + 1));

assert.equal(await store.replace("head", small("one"), undefined), true);
assert.equal(await store.replace("head", small("lost"), undefined), false);
const first = await readSmall(store, "head");
assert.equal(await store.replace("head", small("two"), first), true);
assert.equal(await store.replace("head", small("lost"), first), false);
assert.equal(await textOf("head"), "two");

await Promise.all(["a", "b", "c", "d", "e"].map(async (letter) => {
  while (true) {
    const seen = await readSmall(store, "log");
    if (await store.replace("log", small(`${seen?.bytes ?? ""}${letter}`), seen)) return;
  }
}));
assert.equal([...await textOf("log") ?? ""].sort().join(""), "abcde");
console.log("passed");
process.exit(0);
