// The small parsers: references, pin lists, quantities, headers, receipts, URLs and manifests.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import * as fc from "fast-check";
import { ContaError, UsageError } from "../../lib/base/errors.ts";
import { silentReporter } from "../../lib/base/reporter.ts";
import { formatTimestamp, printable } from "../../lib/base/text.ts";
import { Cache } from "../../lib/cache/cache.ts";
import { parseAge, parseSize, parseTime } from "../../lib/cli/quantities.ts";
import { BUILT_IN_ENTRY_POINTS } from "../../lib/client/entry_points.ts";
import { formatReference, parseReference } from "../../lib/client/reference.ts";
import { configFromEnv } from "../../lib/config.ts";
import { parseReceipt, vouchesFor } from "../../lib/disk/receipts.ts";
import { extensionOf, parseAddress } from "../../lib/formats/urls/address.ts";
import { formatManifest, parseManifest, SCHEMA } from "../../lib/formats/urls/manifest.ts";
import { rootFor } from "../../lib/formats/urls/store.ts";
import { authorizationFor, parseTokens, readTokens } from "../../lib/net/credentials.ts";
import { requestedWaitMs } from "../../lib/net/diagnosis.ts";
import { contentRange, rangeHeader } from "../../lib/net/headers.ts";
import { bypassesProxy } from "../../lib/net/proxy.ts";
import { formatPinLine } from "../../lib/project/pins/line.ts";
import { parsePins, withPins } from "../../lib/project/pins/list.ts";
import { anyText, covers, hex, holds, mutated, verdictOf } from "../support/properties.ts";
import { CONFORMANCE, PROJECT, test } from "../support/world.ts";

test(
  "a reference survives any prefix and letter case, and no other length is one",
  [],
  () =>
    holds(
      fc.tuple(hex(80), fc.nat(80), fc.constantFrom("", "conta:", "object:")),
      ([digits, length, prefix]) => {
        for (const text of [40, 64, length].map((each) => prefix + digits.slice(0, each))) {
          const valid = (prefix === "object:" ? [64] : [40, 64]).includes(
            text.length - prefix.length,
          );
          if (valid) {
            assert.equal(
              formatReference(parseReference(text.toUpperCase())),
              text.replace("conta:", ""),
            );
          } else assert.throws(() => parseReference(text), UsageError);
        }
      },
    ),
);

const pinName = anyText.map((text) => `x${text.replaceAll("/", "")}y`);

test(
  "any name survives a pin line, under any line ending",
  [],
  () =>
    holds(
      fc.tuple(fc.array(fc.tuple(hex(64), pinName)), fc.constantFrom("\n", "\r\n", "\r")),
      ([pins, newline]) => {
        const text = `\ufeff${pins.map((pin) => formatPinLine(...pin)).join(newline)}`;
        assert.deepEqual(
          parsePins(text, "f").map((
            { reference, name, line },
          ) => [reference.hex, name.replace(/^\.\//, ""), line]),
          pins.map((pin, at) => [...pin, at + 1]),
        );
      },
    ),
);

test("withPins() pins each file once, and changes nothing the second time", [], () => {
  const files = fc.array(
    fc.tuple(fc.constantFrom("a", "b/c", "d e"), fc.record({ sha1: hex(40), sha256: hex(64) })),
  ).map((pairs) => new Map(pairs));
  return holds(
    fc.tuple(fc.constantFrom("", "# note", "[]"), files, files),
    ([start, first, second]) => {
      const text = withPins(withPins(start, "f", first), "f", second);
      const expected = [...new Map([...first, ...second])].map((
        [name, { sha1, sha256 }],
      ) => [name, start === "[]" ? sha1 : sha256]);
      assert.deepEqual(
        parsePins(text, "f").map(({ name, reference }) => [name, reference.hex]),
        expected,
      );
      assert.equal(withPins(text, "f", second), text);
    },
  );
});

test(
  "a damaged pin list is read or refused, never a crash",
  [],
  () =>
    covers(
      ["read", "refused"],
      mutated(`\\${"a".repeat(40)}  a\\nb\n# note\nSHA1 (c) = ${"b".repeat(40)}\n`),
      (text) => verdictOf(ContaError, () => parsePins(text, "f")),
    ),
);

test("sizes, ages and times mean what they say", [], async () => {
  await holds(fc.nat(1e6), (n) => {
    assert.deepEqual([`${n}`, `${n}k`, `${n} MiB`, `${n}GB`].map((text) => parseSize(text, "")), [
      n,
      n * 1024,
      n * 2 ** 20,
      n * 1e9,
    ]);
    assert.deepEqual([`${n}s`, `${n}m`, `${n}D`].map((text) => parseAge(text, "")), [
      n * 1e3,
      n * 6e4,
      n * 864e5,
    ]);
    assert.equal(parseTime(formatTimestamp(n * 1e6), ""), n * 1e6);
  });
  for (const text of ["", "-1", "1,5G", "1e3", "3M0"]) {
    assert.throws(() => parseSize(text, ""), UsageError);
  }
  for (const text of ["30", "1M", "soon"]) assert.throws(() => parseAge(text, ""), UsageError);
  for (const text of ["2026-02-30", "2026-13-01", "01/02/2024"]) {
    assert.throws(() => parseTime(text, ""), UsageError);
  }
});

test(
  "a range survives the request and response headers",
  [],
  () =>
    holds(
      fc.tuple(fc.maxSafeNat(), fc.nat()).map(([start, more]) => ({
        start: start % 2 ** 50,
        end: start % 2 ** 50 + more + 1,
      })),
      (span) => {
        const headers = new Headers({
          "content-range": `${rangeHeader(span).replace("=", " ")}/${span.end}`,
        });
        assert.deepEqual(contentRange({ headers }), { ...span, total: span.end });
      },
    ),
);

test(
  "a requested wait is read from any header without a crash, and by the host's own clock",
  [],
  async () => {
    const wait = (status, headers) => requestedWaitMs(status, new Headers(headers), 0);
    assert.equal(
      wait(503, {
        "retry-after": "Tue, 01 Jan 2030 00:01:00 GMT",
        date: "Tue, 01 Jan 2030 00:00:00 GMT",
      }),
      60_000,
    );
    assert.equal(wait(429, { ratelimit: '"api";r=9;t=1, "resolvers";r=0;t=240' }), 240_000);
    assert.equal(wait(500, { ratelimit: '"resolvers";r=9;t=240' }), undefined);
    await covers(
      ["wait", "none"],
      fc.oneof(...["120", "Tue, 01 Jan 2030 00:01:00 GMT", '"r";r=0;t=240'].map(mutated))
        .map((text) => text.replace(/[\0\n]/, "")),
      (text) => {
        const ms = wait(429, { "retry-after": text, ratelimit: text });
        assert.ok(ms === undefined || ms >= 0);
        return ms === undefined ? "none" : "wait";
      },
    );
  },
);

test("a token is for its exact host and port, over https or to loopback", [], async () => {
  const config = configFromEnv({
    HOME: "/no/such/home",
    HF_TOKEN: " hf ",
    CONTA_AUTH_TOKENS: "a@Data.test;b@data.test:8443;u:p@127.0.0.1:81",
  });
  const cases = {
    "https://data.test/x": "Bearer a",
    "https://data.test:8443/": "Bearer b",
    "https://huggingface.co/": "Bearer hf",
    "http://127.0.0.1:81/": "Basic dTpw",
    "http://data.test/": undefined,
    "https://data.test:444/": undefined,
    "https://cdn.data.test/": undefined,
    "https://huggingface.co.evil.test/": undefined,
  };
  for (const [url, expected] of Object.entries(cases)) {
    const tokens = readTokens(config, new URL(config.hfEndpoint), silentReporter);
    assert.equal(authorizationFor(new URL(url), tokens), expected, url);
  }
  await covers(
    ["read", "refused"],
    mutated("user:t0ken"),
    (text) =>
      verdictOf(UsageError, () =>
        new Headers(
          parseTokens([`${text}@host`]).map(({ authorization }) => ["a", authorization]),
        )),
  );
});

test("CONTA_INDEX replaces the built-in entry points, and an empty one is unset", [], () => {
  assert.deepEqual(configFromEnv({ HOME: "/", CONTA_INDEX: "a, b" }).entryPoints, ["a", "b"]);
  assert.deepEqual(
    configFromEnv({ HOME: "/", CONTA_INDEX: "" }).entryPoints,
    BUILT_IN_ENTRY_POINTS,
  );
});

test(
  "a receipt survives storage, a torn one does not parse, and it vouches only after 2 s",
  [],
  async () => {
    const receipt = fc.record({
      subject: anyText,
      fingerprint: anyText,
      takenAtMs: fc.nat(),
      placed: fc.boolean(),
      sha1: hex(40),
      sha256: hex(64),
      size: fc.nat(),
    });
    await holds(fc.tuple(receipt, fc.integer({ min: 1, max: 100 })), ([each, cut]) => {
      assert.deepEqual(parseReceipt(JSON.stringify(each)), { ...each });
      assert.equal(parseReceipt(JSON.stringify(each).slice(0, -cut)), undefined);
      const after = (ms, fingerprint = each.fingerprint) =>
        vouchesFor(each, { fingerprint, changedAtMs: each.takenAtMs - ms });
      assert.deepEqual([
        after(2001),
        after(2000),
        after(-5000),
        after(9999, `${each.fingerprint}x`),
      ], [true, false, false, false]);
    });
  },
);

test(
  "printable() leaves nothing that a terminal would act on",
  [],
  () =>
    holds(
      anyText,
      (text) => assert.doesNotMatch(printable(`${text}\x1b\x9b\u202e`), /[\p{Cc}\u202e]/u),
    ),
);

test("a manifest survives formatting, as ASCII", [], () => {
  const optional = fc.option(anyText);
  const manifest = fc.record({
    url: anyText,
    source_loader: optional,
    etag: optional,
    auth_realm: optional,
    last_modified: optional,
    bytes: fc.nat(),
    fetched_at: anyText,
    sha256_content: hex(64),
    schema: fc.constant(SCHEMA),
  });
  return holds(manifest, (each) => {
    assert.match(formatManifest(each), /^[\n -~]+$/);
    assert.deepEqual(parseManifest(formatManifest(each)), { ...each });
  });
});

test("the Python track's manifests and extensions are reproduced", ["conformance"], () => {
  const root = `${CONFORMANCE}/earthsciio/v1`;
  for (const { name } of Deno.readDirSync(`${root}/meta`)) {
    const text = readFileSync(`${root}/meta/${name}`, "utf8");
    assert.equal(formatManifest(parseManifest(text)), text);
  }
  const vectors = readFileSync(`${root}/keys.tsv`, "utf8").split("\n").map((line) =>
    line.split("\t")
  ).filter(([, key]) => key?.length === 64);
  assert.ok(vectors.length > 4);
  for (const [url, , extension] of vectors) assert.equal(extensionOf(url), extension, url);
});

test(
  "s3 and file URLs lead where the other tracks go, and no URL crashes the parser",
  [],
  async () => {
    const region = (env) => configFromEnv({ HOME: "/", ...env }).s3Region;
    assert.deepEqual([
      region({}),
      region({ AWS_REGION: "a" }),
      region({ AWS_REGION: "a", EARTHSCI_S3_REGION: "b" }),
    ], ["us-east-2", "a", "b"]);
    const parse = (text) => parseAddress(text, { root: "/root$&", s3Region: "eu-west-1" });
    assert.equal(
      parse("s3://bucket/a/b.nc#bytes=0-9").url.href,
      "https://bucket.s3.eu-west-1.amazonaws.com/a/b.nc",
    );
    assert.deepEqual(
      ["file://host/a%20b", "file://$EARTHSCIDATADIR/x"].map((text) => parse(text).path),
      ["/a%20b", "/root$&/x"],
    );
    assert.throws(() => parse("s3://bucket"), UsageError);
    await covers(
      ["read", "refused"],
      mutated("https://u:s3cret@h/p.nc?a=1#bytes=1-2"),
      (text) => verdictOf(UsageError, () => parse(text)),
    );
  },
);

test(
  "the URL cache's root is the variable, else under the scratch disk, else in conta's cache",
  [],
  () => {
    const root = (env, scratch) =>
      rootFor(
        configFromEnv({ HOME: "/", USER: "ada", ...env }),
        new Cache("/c"),
        scratch,
      );
    assert.ok(!existsSync(`${PROJECT}/absent`));
    assert.equal(root({ EARTHSCIDATADIR: "/given" }, PROJECT), "/given");
    assert.equal(root({}, PROJECT), `${PROJECT}/ada/earthsci-cache`);
    assert.equal(root({}, `${PROJECT}/absent`), "/c/conta.d/urls");
  },
);

test("NO_PROXY names a host and those below it, in any letter case", [], () => {
  const direct = (entry) => bypassesProxy(new URL("https://data.example.test/"), [entry]);
  assert.ok(
    ["Example.TEST", ".example.test", "*.example.test", "DATA.example.test:443"].every(direct),
  );
  assert.ok(!["ample.test", "example.test:80", "10.0.0.0/8", "x/y"].some(direct));
  assert.ok(
    ["::1", "[::1]:80", "::/64"].every((entry) => bypassesProxy(new URL("http://[::1]/"), [entry])),
  );
});
