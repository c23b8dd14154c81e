// The formats of a store by property, and its decisions by table.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseMultistatus } from "../../lib/backends/dav_listing.ts";
import { DataError } from "../../lib/base/errors.ts";
import {
  blockNumberOf,
  formatBlock,
  formatCatalogue,
  parseBlock,
  parseHead,
  prefixOf,
} from "../../lib/formats/bundles/catalogue.ts";
import { cut, ruleAt } from "../../lib/formats/bundles/cuts.ts";
import {
  formatList,
  formatMarker,
  NewerStoreError,
  parseList,
  parseMarker,
} from "../../lib/formats/bundles/documents.ts";
import { decodeAndCheck, decodePiece, KINDS } from "../../lib/formats/bundles/piece.ts";
import { formatRecipe, parseRecipe } from "../../lib/formats/bundles/recipe.ts";
import { joinNeighbours } from "../../lib/net/joining.ts";
import { formatPushed, parsePushed, unpushedTest } from "../../lib/project/clone/pushed.ts";
import { countsAsStore } from "../../lib/project/pushing/open_store.ts";
import { plainAddress } from "../../lib/project/pushing/repository_id.ts";
import { verdictOn } from "../../lib/project/pushing/unsent.ts";
import { mustRead } from "../../lib/store/checks.ts";
import { OutboxNotes } from "../../lib/store/outbox_notes.ts";
import { worthJoining } from "../../lib/store/tiers.ts";
import { zstdPiece } from "../../lib/streams/zstd_pieces.ts";
import { noise } from "../support/blobs.ts";
import { anyText, chunked, covers, hex, holds, mutated, verdictOf } from "../support/properties.ts";
import { cutsOf } from "../support/store_format.ts";
import { test } from "../support/world.ts";

const record = (fields) => fc.record(fields, { noNullPrototype: true });
const bundles = hex(64).map((name) => ({ name, size: 2 ** 24 + parseInt(name.slice(0, 4), 16) }));
const pieces = record({
  hash: hex(64),
  encoding: fc.constantFrom("plain", "zstd"),
  bundle: bundles,
  start: fc.nat(2 ** 23),
  size: fc.nat(2 ** 20),
}).map((piece) => ({ ...piece, end: piece.start + (piece.size >> 1) }));
const recipes = record({ hash: hex(64), kind: fc.constantFrom(...KINDS), pieces: fc.array(pieces) })
  .map((recipe) => ({ ...recipe, size: recipe.pieces.reduce((sum, { size }) => sum + size, 0) }));
const entries = fc.array(
  record({
    hash: hex(64),
    kind: fc.constantFrom(...KINDS),
    size: fc.maxSafeNat().map((n) => n % 2 ** 40),
    piece: pieces,
    needs: fc.array(bundles, { maxLength: 2 }),
  })
    .map((entry) =>
      entry.needs.length > 0 ? entry : { ...entry, kind: "file", size: entry.piece.size }
    ),
);
const changed = (bytes, at, bit) =>
  bytes.map((byte, index) => index === at % bytes.length ? byte ^ 1 << bit : byte);
const harms = fc.tuple(fc.noBias(fc.nat()), fc.nat(7));

test(
  "a recipe is read back, is refused if cut or longer, and no damage crashes its reader",
  [],
  () =>
    covers(["read", "refused"], fc.tuple(recipes, harms), ([recipe, [at, bit]]) => {
      const bytes = formatRecipe(recipe);
      assert.deepEqual(parseRecipe(bytes), recipe);
      assert.throws(() => parseRecipe(bytes.subarray(0, at % bytes.length)), DataError);
      assert.throws(() => parseRecipe(Buffer.concat([bytes, Buffer.of(0)])), DataError);
      return verdictOf(DataError, () => parseRecipe(changed(bytes, at, bit)));
    }),
);

test(
  "a block gives its entries, or those of some prefixes, and no damage crashes its reader",
  [],
  () =>
    covers(["read", "refused"], fc.tuple(entries, harms), ([entries, [at, bit]]) => {
      const bytes = formatBlock(entries);
      assert.deepEqual(parseBlock(bytes), entries);
      const prefixes = new Set(entries.slice(1, 3).map(({ hash }) => prefixOf(hash)));
      assert.deepEqual(
        parseBlock(bytes, prefixes),
        entries.filter(({ hash }) => prefixes.has(prefixOf(hash))),
      );
      return verdictOf(DataError, () => parseBlock(changed(bytes, at, bit)));
    }),
);

test(
  "a catalogue is read back, and a changed bit never changes what it says",
  [],
  () =>
    holds(
      fc.tuple(entries, fc.nat(3), fc.array(hex(64)), harms),
      async ([entries, bits, replaces, [at, bit]]) => {
        const inBlock = (number) =>
          entries.filter(({ hash }) => blockNumberOf(hash, bits) === number);
        async function read(bytes) {
          const head = parseHead(bytes, bytes.length);
          const blocks = head.blocks.map((block) =>
            decodeAndCheck(block, bytes.subarray(block.start, block.end))
          );
          return [
            head.replaces,
            head.entries,
            (await Promise.all(blocks)).map((block) => parseBlock(block)),
          ];
        }
        const bytes = await formatCatalogue(bits, replaces, inBlock);
        const expected = [
          replaces,
          entries.length,
          Array.from({ length: 2 ** bits }, (_, number) => inBlock(number)),
        ];
        assert.deepEqual(await read(bytes), expected);
        // A zstd frame has bits that mean nothing.
        await verdictOf(DataError, async () =>
          assert.deepEqual(await read(changed(bytes, at, bit)), expected));
      },
    ),
);

test("a piece may not lie outside its bundle, or decode to another size", [], () => {
  const hash = "ab".repeat(32);
  const piece = {
    hash,
    size: 10,
    encoding: "plain",
    bundle: { name: hash, size: 20 },
    start: 5,
    end: 15,
  };
  const entry = { hash, kind: "file", size: 10, piece, needs: [] };
  assert.equal(parseBlock(formatBlock([entry])).length, 1);
  for (
    const wrong of [
      { piece: { ...piece, start: 11, end: 21 } },
      { piece: { ...piece, end: 16 } },
      { piece: { ...piece, bundle: { name: hash, size: 2 ** 25 + 1 } } },
      { piece: { ...piece, size: 2 ** 20 + 1 }, size: 2 ** 20 + 1 },
      { size: 11 },
      { kind: "folder" },
      { size: 2 ** 40 + 1, needs: [piece.bundle] },
    ]
  ) {
    assert.throws(
      () => parseBlock(formatBlock([{ ...entry, ...wrong }])),
      DataError,
      JSON.stringify(wrong),
    );
  }

  const frame = zstdPiece(new Uint8Array(1_000_000));
  assert.equal(decodePiece({ size: 1_000_000, encoding: "zstd" }, frame).length, 1_000_000);
  for (const size of [1000, 999_999, 1_000_001]) {
    assert.throws(() => decodePiece({ size, encoding: "zstd" }, frame), DataError);
  }
});

test(
  "cuts follow the documented rule, however the bytes arrive",
  [],
  () =>
    holds(fc.tuple(anyText, fc.integer({ min: 1000, max: 900_000 })), async ([seed, chunk]) => {
      const bytes = Buffer.concat([
        noise(500_000, seed),
        Buffer.alloc(300_000),
        noise(chunk % 7, seed),
      ]);
      const pieces = await Array.fromAsync(cut(chunked(bytes, chunk)));
      assert.deepEqual(pieces.map(({ length }) => length), cutsOf(bytes));
      assert.ok(Buffer.concat(pieces).equals(bytes));
    }, 20),
);

test("pieces grow far into a file", [], () => {
  const rules = [0, 2 ** 30 - 1, 2 ** 30, 2 ** 32, 2 ** 36].map(ruleAt);
  assert.deepEqual(rules.map(({ shortest, longest }) => [shortest / 1024, longest / 1024]), [
    [16, 256],
    [16, 256],
    [64, 1024],
    [256, 4096],
    [1024, 8192],
  ]);
});

test("a marker and a list are read back, and a newer format is refused", [], async () => {
  await holds(fc.tuple(hex(32), fc.array(fc.tuple(hex(64), fc.nat()))), ([id, files]) => {
    assert.equal(parseMarker(`${formatMarker(id)}`), id);
    assert.deepEqual(parseList(`${formatList(new Map(files))}`), new Map(files));
  });
  await covers(
    ["read", "refused"],
    mutated(`${formatList(new Map([["ab".repeat(32), 12]]))}`),
    (text) => verdictOf(NewerStoreError, () => parseList(text) ?? parseList('{"format":2}')),
  );
  assert.equal(parseList('{"format":1,"catalogues":[{"name":"../x","size":1}]}'), undefined);
});

test(
  "a WebDAV listing is read whole with any prefix, and not at all if it is cut",
  [],
  () =>
    holds(
      fc.tuple(fc.constantFrom("", "D:", "lp1:"), fc.array(fc.tuple(hex(64), fc.nat())), fc.nat()),
      ([p, files, at]) => {
        const responses = files.map(([name, size]) =>
          `<${p}response xmlns:g="DAV:">\n<${p}href>/s/${name}</${p}href><${p}getcontentlength>${size}</${p}getcontentlength></${p}response>`
        );
        const xml = `<${p}multistatus><${p}response><${p}href>/s/</${p}href></${p}response>${
          responses.join("")
        }</${p}multistatus>`;
        assert.deepEqual(parseMultistatus(xml), new Map(files));
        assert.equal(parseMultistatus(xml.slice(0, at % xml.length)), undefined);
      },
    ),
);

test(
  "joined ranges cover every item once, and waste no more than allowed",
  [],
  () =>
    holds(
      fc.tuple(fc.array(fc.tuple(fc.nat(1000), fc.nat(50))), fc.nat(100), fc.nat(300)),
      ([spans, widestGap, mostWaste]) => {
        const items = spans.map(([start, length]) => ({ start, end: start + length }));
        const groups = joinNeighbours(items, { widestGap, mostWaste });
        assert.equal(groups.flatMap((group) => group.items).length, items.length);
        for (const group of groups) {
          assert.ok(
            group.items.every(({ start, end }) => group.start <= start && end <= group.end),
          );
        }
        const wanted = new Set(items.flatMap(({ start, end }) =>
          Array.from({ length: end - start }, (_, at) => start + at)
        ));
        assert.ok(
          groups.reduce((sum, { start, end }) =>
            sum + end - start, 0) <= wanted.size + mostWaste,
        );
        assert.ok(joinNeighbours(items, { widestGap: 1000 }).length <= 1);
      },
    ),
);

test("tiers of four are joined, so that few are left and little is written again", [], () => {
  for (
    const [sizes, joined] of [
      [[1, 1, 1], []],
      [[1, 2, 3, 1, 50], [1, 2, 3, 1]],
      [[1, 1, 1, 1, 4, 4, 4, 900], [1, 1, 1, 1, 4, 4, 4]],
      [[1, 20, 30, 40, 50], [1, 20, 30, 40, 50]],
    ]
  ) assert.deepEqual(worthJoining(sizes, (size) => size), joined);

  let [live, written] = [[], 0];
  for (let push = 0; push < 4000; push++) {
    live.push({ size: 1 });
    const joined = worthJoining(live, ({ size }) => size);
    const size = joined.reduce((sum, each) => sum + each.size, 0);
    if (size > 0) live = [...live.filter((each) => !joined.includes(each)), { size }];
    written += size;
    assert.ok(live.length <= 18);
  }
  assert.ok(written <= 5 * 4000);
});

test("a stored file is read when it is asked for, has changed, or is first relied on", [], () => {
  const [glanced, relied] = [false, true].map((isRelied) => ({ version: "1", isRelied }));
  for (
    const [scrutiny, version, earlier, want] of [
      ["glance", "1", undefined, false],
      ["glance", "2", glanced, true],
      ["rely", "1", undefined, true],
      ["rely", "1", glanced, true],
      ["rely", "1", relied, false],
      ["rely", "2", relied, true],
      ["read", "1", relied, true],
    ]
  ) assert.equal(mustRead(scrutiny, version, earlier), want, `${scrutiny} ${version}`);
});

test("a place counts as a store by its marker, its objects or the user's word", [], () => {
  const none = { hasMarker: false, hadMarker: false, isAskedFor: false, hasContent: false };
  for (
    const [signs, want] of [
      [{}, false],
      [{ hasMarker: true }, true],
      [{ isAskedFor: true, hadMarker: true }, true],
      [{ hasContent: true }, true],
      [{ hasContent: undefined }, true],
      [{ hasContent: true, hadMarker: true }, false],
      [{ hasContent: undefined, hadMarker: true }, false],
    ]
  ) assert.equal(countsAsStore({ ...none, ...signs }), want, JSON.stringify(signs));
});

test("only an earlier version can be left out of a push", [], () => {
  const lost = { isPresent: false, hasUrl: false, isLost: true, wasSkipped: false };
  for (
    const [unsent, skipsLost, want] of [
      [{}, false, "fail"],
      [{}, true, "skip"],
      [{ wasSkipped: true }, false, "pass over"],
      [{ isLost: false }, true, "fail"],
      [{ hasUrl: true, isLost: false }, false, "mention"],
      [{ isPresent: true, hasUrl: true, wasSkipped: true }, true, "fail"],
    ]
  ) assert.equal(verdictOn({ ...lost, ...unsent }, skipsLost), want, JSON.stringify(unsent));
});

test("unpushed is what was pinned here, or is known only from a store that was left", [], () => {
  const store = (wasNamed, ...hashes) => ({ wasNamed, hashes: new Set(hashes) });
  const stores = new Map(Object.entries({
    home: store(true, "own, pushed"),
    second: store(true, "in second", "left, in second"),
    old: store(true, "left", "left, in second"),
    mirror: store(false, "own, mirrored", "mirrored"),
  }));
  const consent = {
    own: new Set(["own", "own, pushed", "own, mirrored"]),
    claimed: new Set(["claimed"]),
  };
  const all = [
    "own",
    "claimed",
    "unknown",
    ...new Set([...stores.values()].flatMap(({ hashes }) => [...hashes])),
  ];
  assert.deepEqual(all.filter(unpushedTest(consent, stores, "home", ["home", "second"])), [
    "own",
    "claimed",
    "left",
    "own, mirrored",
  ]);
});

test("the record of pushes and an outbox's notes give back what they hold", [], async () => {
  const stores = record({
    id: fc.option(hex(32), { nil: undefined }),
    mayCreate: fc.boolean(),
    wasNamed: fc.boolean(),
    hashes: fc.array(hex(64)).map((hashes) => new Set(hashes)),
    sightings: fc.array(fc.tuple(anyText, record({ version: anyText, isRelied: fc.boolean() })))
      .map((pairs) => new Map(pairs)),
  });
  await holds(fc.array(fc.tuple(anyText, stores)), (pairs) => {
    const text = formatPushed(new Map(pairs), 7);
    assert.deepEqual(parsePushed(text, 7), new Map(pairs));
    assert.equal(parsePushed(text, 8).size + parsePushed(text.slice(0, -1), 7).size, 0);
  }, 50);
  await holds(fc.tuple(fc.array(hex(64), { minLength: 2 }), fc.nat()), ([versions, nowMs]) => {
    const notes = new OutboxNotes();
    for (const [at, hash] of versions.slice(1).entries()) notes.follow(hash, versions[at]);
    notes.look(new Set(versions), nowMs);
    assert.deepEqual(new OutboxNotes(notes.format()), notes);
    assert.ok(notes.earlier.get(versions.at(-1)).includes(versions[0]));
  }, 50);
});

test("one repository has one address, with no login in it", [], () => {
  for (
    const url of [
      "https://me:token@h.test/team/x.git",
      "git@h.test:team/x.git",
      "ssh://git@h.test/team/x/",
    ]
  ) {
    assert.equal(plainAddress(url), "h.test/team/x");
  }
});
