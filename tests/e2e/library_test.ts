import assert from "node:assert/strict";
import * as conta from "../../lib/mod.ts";
import { blob } from "../support/blobs.ts";
import { test, World } from "../support/world.ts";

function library(name, body) {
  test(`the library: ${name}`, [], async () => {
    using w = new World([]);
    const options = (more = {}) => ({
      ...conta.configFromEnv(w.env),
      urlCacheRoot: w.path("urls"),
      ...more,
    });
    await body(w, options);
  });
}

library("load and open give whole blobs whose chunks may be kept", async (w, options) => {
  const blobs = [blob("empty", 0), blob("large", 3_000_000)];
  w.store(blobs);
  for (const { sha1, sha256, bytes } of blobs) {
    assert.ok(bytes.equals(await conta.load({ hash: sha1 }, options())));
    const chunks = await Array.fromAsync(await conta.open(sha256, options({ offline: true })));
    assert.ok(bytes.equals(Buffer.concat(chunks)));
  }
  assert.deepEqual(w.cached(), [blobs[0].sha1, `${blobs[1].sha1}.gz`].sort());
});

library(
  "resolve gives plain paths in order, and refresh says whether anything changed",
  async (w, options) => {
    const [a, b] = [blob("a"), blob("b")];
    w.store([a, b]);
    assert.deepEqual([await conta.refresh(options()), await conta.refresh(options())], [{
      changed: true,
    }, { changed: false }]);
    assert.deepEqual((await conta.resolve([b.sha256, a.sha1], options())).map(w.read), [
      b.bytes,
      a.bytes,
    ]);
    assert.equal(await conta.resolve(a.sha256, options()), `${w.cache}/${a.sha1}`);
  },
);

library(
  "each failure has its class, and open fails before it gives a stream",
  async (w, options) => {
    const [a, unlisted] = [blob("a"), blob("unlisted")];
    w.store([a], { gzip: false }).data.script = () => ({ body: unlisted.bytes });
    await assert.rejects(conta.open(a.sha256, options()), /SHA-256 mismatch/);
    await assert.rejects(conta.load(unlisted.sha256, options()), conta.NotListedError);
    await assert.rejects(conta.load("abc", options()), conta.UsageError);
    await assert.rejects(conta.resolve([a.sha256, unlisted.sha256], options()), conta.ManyErrors);
    await assert.rejects(
      conta.load(a.sha256, options({ cache: `${w.write("file", "")}/cache` })),
      conta.DiskError,
    );
  },
);

library("the option revalidateFiles overrides EARTHSCI_REVALIDATE_FILE", async (w, options) => {
  const url = `file://${w.write("source", "old")}`;
  const fetched = async (setting, override) => {
    const { revalidateFiles } = conta.configFromEnv(
      { ...w.env, EARTHSCI_REVALIDATE_FILE: setting },
      override,
    );
    const { path, outcome, manifest } = await conta.fetch(
      url,
      options({ revalidateFiles, loader: "era5" }),
    );
    return [w.text(path), outcome, manifest.source_loader];
  };
  assert.deepEqual(await fetched("1"), ["old", "downloaded", "era5"]);
  w.write("source", "new");
  assert.deepEqual(await fetched("0"), ["old", "hit", "era5"]);
  assert.deepEqual(await fetched("1", { revalidateFiles: false }), ["old", "hit", "era5"]);
  assert.deepEqual(await fetched("0", { revalidateFiles: true }), ["new", "downloaded", "era5"]);
});
