// A program, and not a test file, so that Bun can run it too.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { DataError } from "../../lib/base/errors.ts";
import { collect, filterWith, observe, sink } from "../../lib/streams/bytes.ts";
import { CODECS, GZIP, ZSTD } from "../../lib/streams/codecs.ts";
import { HashingTee, hashStream } from "../../lib/streams/tee.ts";
import { unzstdOneFrame } from "../../lib/streams/zstd.ts";
import { compressible, noise } from "./blobs.ts";
import { chunked, covers, holds, rejectsOnlyWith } from "./properties.ts";

const through = (filter, bytes, size = 65_536) => collect(chunked(bytes, size).pipeThrough(filter));

const content = fc.oneof(
  fc.constant(Buffer.alloc(0)),
  fc.uint8Array({ maxLength: 300 }).map((bytes) => Buffer.from(bytes)),
  fc.nat(70_000).map((size) => compressible(size, "text")),
  fc.nat(70_000).map((size) => Buffer.alloc(size)),
  // A gzip file in a stored block has a magic number and a trailer that are not the outer file's.
  fc.nat(500).map((size) =>
    Buffer.concat([gzipSync(noise(size, "a")), gzipSync(noise(size, "b"))])
  ),
);
const member = fc.tuple(
  content,
  fc.constantFrom(0, 1, 9),
  fc.constantFrom(0, 0, 1, 2, 9, 10, 11, 1024),
);
const chunkSize = fc.constantFrom(1, 2, 3, 7, 509, 65_536);

// Any members, padded in any way, in any chunks.
await holds(
  fc.tuple(fc.array(member, { minLength: 1, maxLength: 3 }), chunkSize),
  async ([members, size]) => {
    const file = Buffer.concat(
      members.flatMap((
        [bytes, level, padding],
      ) => [gzipSync(bytes, { level }), Buffer.alloc(padding)]),
    );
    const found = await through(GZIP.decoder(), file, file.length > 2000 ? size + 500 : size);
    assert.ok(found.equals(Buffer.concat(members.map(([bytes]) => bytes))));
  },
  300,
);

// A file that is cut, zeroed from some point or altered is refused, unless its content is untouched.
const plain = compressible(3000, "plain");
const twice = Buffer.concat([gzipSync(plain), gzipSync(plain)]);
await covers(
  ["refused"],
  fc.noBias(fc.tuple(fc.nat(twice.length - 1), fc.nat(2))),
  async ([at, kind]) => {
    const file = Buffer.from(twice);
    if (kind === 0) file.fill(0, at);
    if (kind === 1) file[at] ^= 4;
    const found = await rejectsOnlyWith(
      DataError,
      () => through(GZIP.decoder(), kind === 2 ? file.subarray(0, at) : file),
    );
    // Cut between its members, it is a valid file of one.
    const isOneMember = kind !== 1 && Math.abs(at - twice.length / 2) < 3;
    if (found) assert.ok(found.equals(isOneMember ? plain : Buffer.concat([plain, plain])));
    return found ? "read" : "refused";
  },
  300,
);
for (let cut = 1; cut <= 8; cut++) {
  await assert.rejects(through(GZIP.decoder(), twice.subarray(0, -cut)), DataError);
}

// However much the input expands, and however suddenly, no chunk is large.
const sudden = gzipSync(Buffer.concat([noise(200_000, "noise"), Buffer.alloc(128 << 20)]));
let largest = 0;
await chunked(sudden, 1 << 20).pipeThrough(GZIP.decoder()).pipeTo(
  sink(({ length }) => largest = Math.max(largest, length)),
);
assert.ok(largest <= 1032 * 32 * 1024, `a chunk of ${largest} bytes`);

// Each codec reads what it writes, on this thread and on another, and so does zlib.
for (const codec of CODECS) {
  await holds(
    fc.tuple(content, fc.integer({ min: 500, max: 90_000 }), fc.constantFrom(0, 1 << 30)),
    async ([bytes, size, expected]) => {
      const stored = await through(codec.encoder(expected), bytes, size);
      assert.ok((await through(codec.decoder(), stored, size)).equals(bytes));
      if (codec === GZIP) assert.ok(gunzipSync(stored).equals(bytes));
    },
    20,
  );
}

// zstd is written as exactly one frame. A file may have several, and an object may not.
for (const size of [100, 350_000, 3_000_000]) {
  const bytes = compressible(size, "zstd");
  const frame = await through(ZSTD.encoder(0), bytes);
  assert.ok((await through(filterWith(unzstdOneFrame), frame)).equals(bytes));
  const several = Buffer.concat([frame, Buffer.from("502a4d1801000000ff", "hex"), frame]);
  assert.ok((await through(ZSTD.decoder(), several)).equals(Buffer.concat([bytes, bytes])));
  await assert.rejects(through(filterWith(unzstdOneFrame), several), /follows the zstd frame/);
}
for (
  const [frame, message] of [
    ["28b52ffd0089010000", /window/],
    ["28b52ffda001000008010000", /window/],
    ["28b52ffd010007010000", /dictionary/],
    ["", /truncated/],
  ]
) await assert.rejects(through(ZSTD.decoder(), Buffer.from(frame, "hex")), message);

// The tee agrees with node:crypto on both sides of its change of method, for streams at once.
const sizes = [0, 1, 4 << 20, (4 << 20) + 1, 13 << 20];
await Promise.all(sizes.flatMap((size) =>
  [0, 1 << 30].map(async (expected) => {
    const bytes = noise(size, `${size}`);
    const tee = new HashingTee({ limit: size, expected });
    assert.ok((await through(tee, bytes, 100_003)).equals(bytes));
    const hash = (name) => createHash(name).update(bytes).digest("hex");
    assert.deepEqual(await tee.digests, { sha1: hash("sha1"), sha256: hash("sha256"), size });
  })
));

// A failed stream lets go of its thread, or this program would never end.
const long = Buffer.alloc(9 << 20);
await assert.rejects(through(new HashingTee({ limit: 8 << 20 }), long), /runs past/);
await assert.rejects(through(GZIP.decoder(), Buffer.alloc(0)), DataError);
let passed = 0;
const failing = () =>
  sink(({ length }) => assert.ok((passed += length) < 6 << 20, "the disk is full"));
await assert.rejects(hashStream(chunked(long, 65_536), {}, failing()), /the disk is full/);
passed = 0;
const cut = chunked(long, 65_536).pipeThrough(
  observe(({ length }) => assert.ok((passed += length) < 6 << 20, "cut")),
);
await assert.rejects(hashStream(cut), /cut/);
