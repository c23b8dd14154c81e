// A bucket's listing, and the stamps of a folder's files.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Stamps } from "../../lib/disk/stamps.ts";
import { parsePage } from "../../lib/backends/s3_listing.ts";
import { anyText, hex, holds } from "../support/properties.ts";
import { test } from "../support/world.ts";

const escaped = (text) => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const pages = fc.tuple(
  fc.array(fc.tuple(anyText.map((name) => `o/${name}`), fc.nat())),
  fc.option(fc.string({ minLength: 1 }), { nil: undefined }),
).map(([entries, next]) => {
  const contents = entries.map(([key, size]) =>
    `<Contents><Key>${
      escaped(key)
    }</Key><Size>${size}</Size><ETag>&quot;${size}&quot;</ETag></Contents>`
  );
  const token = next ? `<NextContinuationToken>${escaped(next)}</NextContinuationToken>` : "";
  const xml = `<ListBucketResult><IsTruncated>${Boolean(next)}</IsTruncated>${token}` +
    `${contents.join("")}</ListBucketResult>`;
  return {
    xml,
    page: {
      files: new Map(entries.map(([key, size]) => [key, { size, version: `"${size}"` }])),
      next,
    },
  };
});

test(
  "a page of a listing is read whole, and not at all if it is cut or of another prefix",
  [],
  () =>
    holds(fc.tuple(pages, fc.nat()), ([{ xml, page }, cut]) => {
      assert.deepEqual(parsePage(xml, "o/"), page);
      assert.equal(parsePage(xml.slice(0, cut % xml.length), "o/"), undefined);
      if (page.files.size > 0) assert.equal(parsePage(xml, "p/"), undefined);
    }),
);

const stats = fc.record({
  size: fc.nat(),
  dev: fc.nat(),
  ino: fc.nat(),
  mtimeMs: fc.nat(),
  ctimeMs: fc.nat(),
});
const files = fc.uniqueArray(
  fc.tuple(anyText.map((name) => name.replaceAll("\0", "")), stats, hex(64), fc.boolean()),
  { selector: ([name]) => name },
);

test(
  "a stamp survives its file, and vouches only for a file that had settled and is as it was",
  [],
  () =>
    holds(files, (files) => {
      const stamps = new Stamps();
      for (const [name, stats, sha256, isSettled] of files) {
        stamps.record(name, stats, sha256, stats.ctimeMs + (isSettled ? 3001 : 2000));
      }
      const read = new Stamps(stamps.format(() => true));
      for (const [name, stats, sha256, isSettled] of files) {
        assert.equal(read.lookUp(name, stats), isSettled ? sha256 : undefined);
        for (const field of Object.keys(stats)) {
          assert.equal(read.lookUp(name, { ...stats, [field]: stats[field] + 1000 }), undefined);
        }
      }
    }),
);
