// Each policy of the network by itself, over a scripted transport and a clock that never sleeps.
import assert from "node:assert/strict";
import { silentReporter } from "../../lib/base/reporter.ts";
import { parseTokens, withCredentials } from "../../lib/net/credentials.ts";
import { requestedSpan } from "../../lib/net/headers.ts";
import { httpTransport } from "../../lib/net/http.ts";
import { withRanges } from "../../lib/net/ranges.ts";
import { withRedirects } from "../../lib/net/redirects.ts";
import { Restart, withLengthCheck, withResume } from "../../lib/net/resume.ts";
import { Backoff, withRetry } from "../../lib/net/retry.ts";
import { trySources } from "../../lib/net/sources.ts";
import { SourceError, withBody } from "../../lib/net/transport.ts";
import { collect } from "../../lib/streams/bytes.ts";
import { noise } from "../support/blobs.ts";
import { test, World } from "../support/world.ts";

const url = new URL("https://a.test/file");

/** Answers each request with what `script` gives for it: a status, headers and the body's steps. */
function scripted(script) {
  const requests = [];
  function transport(request) {
    const { fails, status = 200, headers = {}, body = [] } = script(
      request,
      requests.push(request) - 1,
    );
    if (fails) return Promise.reject(new SourceError(request.url, fails, fails));
    async function* chunks() {
      for await (const step of body) {
        if (step.fails) throw new SourceError(request.url, step.fails, step.fails);
        yield Buffer.from(step);
      }
    }
    const reply = {
      status,
      headers: new Headers(headers),
      url: request.url,
      [Symbol.dispose]() {},
    };
    return Promise.resolve(withBody(reply, chunks()));
  }
  const sent = (header) => requests.map(({ headers }) => headers?.[header]);
  return { transport, requests, sent };
}

function networkOver(transport) {
  let now = 0;
  const clock = { now: () => now, sleep: (ms) => Promise.resolve(void (now += ms)) };
  return {
    transport,
    clock,
    reporter: silentReporter,
    timeoutSeconds: 15,
    hosts: new Map(),
    connections: { free: 16 },
  };
}

const textOf = async (reply) => String(await collect((await reply).body));
const to = (location, status = 302) => ({ status, headers: { location } });
const CUT = { fails: "cut" };

test(
  "withCredentials() sends a token to its host alone, and tries once without after a 401",
  [],
  async () => {
    const { transport, sent } = scripted(({ headers }) => ({
      status: headers?.authorization ? 401 : 200,
    }));
    const send = withCredentials(transport, parseTokens(["t@a.test"]), silentReporter);
    assert.deepEqual([
      (await send({ url })).status,
      (await send({ url: new URL("https://b.test/") })).status,
    ], [200, 200]);
    assert.deepEqual(sent("authorization"), ["Bearer t", undefined, undefined]);
  },
);

test(
  "withRedirects() keeps a URL's login within its origin, and drops one that a host adds",
  [],
  async () => {
    const { transport, requests } = scripted((_, nth) =>
      [to("https://a.test/2"), to("https://x:y@b.test/3")][nth] ?? {}
    );
    await withRedirects(transport)({ url: new URL("https://u:p@a.test/1") });
    assert.deepEqual(requests.map(({ url }) => url.href), [
      "https://u:p@a.test/1",
      "https://u:p@a.test/2",
      "https://b.test/3",
    ]);
  },
);

test("withRedirects() repeats a write only where the status keeps its method", [], async () => {
  const { transport, requests } = scripted((_, nth) => to(`/${nth}`, nth === 0 ? 307 : 302));
  const body = { size: 0 };
  assert.equal((await withRedirects(transport)({ url, method: "PUT", body })).status, 302);
  assert.deepEqual(requests.map((each) => [each.method, each.body]), [["PUT", body], [
    "PUT",
    body,
  ]]);
});

for (
  const [name, answer, attempts, leastMs, mostMs] of [
    ["a 503", { status: 503 }, 5, 2250, 4500],
    ["a refused connection", { fails: "unreachable" }, 2, 150, 300],
    ["silence", { fails: "silent" }, 1, 0, 0],
    ["a wait of 100 s", { status: 429, headers: { "retry-after": "100" } }, 6, 500_000, 501_250],
    ["a wait of 300 s", { status: 429, headers: { "retry-after": "300" } }, 3, 600_000, 600_500],
    ["a wait of an hour", { status: 429, headers: { "retry-after": "3600" } }, 1, 0, 0],
  ]
) {
  test(`withRetry() makes ${attempts} attempts after ${name}`, [], async () => {
    const { transport, requests } = scripted(() => answer);
    const network = networkOver(transport);
    await assert.rejects(withRetry(transport, new Backoff(url, network))({ url }), SourceError);
    assert.equal(requests.length, attempts);
    assert.ok(
      network.clock.now() >= leastMs && network.clock.now() <= mostMs,
      `${network.clock.now()} ms`,
    );
  });
}

test("withRetry() hands a final status to its caller", [], async () => {
  const { transport, requests } = scripted(() => ({ status: 404 }));
  const reply = await withRetry(transport, new Backoff(url, networkOver(transport)))({ url });
  assert.deepEqual([reply.status, requests.length], [404, 1]);
});

test(
  "trySources() asks another host before it waits, and then the one that is ready first",
  [],
  async () => {
    const wait = (seconds) => ({ status: 429, headers: { "retry-after": seconds } });
    const { transport, requests } = scripted((_, nth) =>
      [wait("200"), wait("3")][nth] ?? { body: ["found"] }
    );
    const network = networkOver(transport);
    const sources = ["a.test/1", "a.test/2", "b.test/3"].map((each) => ({
      url: new URL(`https://${each}`),
    }));
    assert.equal(
      await trySources(network, sources, (source, channel) => textOf(channel.retrying()(source))),
      "found",
    );
    assert.deepEqual(requests.map(({ url }) => url.pathname), ["/1", "/3", "/3"]);
    assert.ok(network.clock.now() < 3500);
  },
);

const part = (start, body, headers = {}) => ({
  status: 206,
  headers: { "content-range": `bytes ${start}-5/6`, ...headers },
  body,
});

test("withResume() goes on from where each body broke off", [], async () => {
  const { transport, sent } = scripted((_, nth) =>
    [{ body: ["ab", CUT] }, part(2, ["c", CUT]), part(3, ["def"])][nth]
  );
  assert.equal(await textOf(withResume(transport, true)({ url })), "abcdef");
  assert.deepEqual(sent("range"), [undefined, "bytes=2-", "bytes=3-"]);
});

test("withResume() never joins two versions of a file that no hash will judge", [], async () => {
  for (const [headers, requestCount] of [[{ etag: '"1"' }, 2], [{}, 1]]) {
    const { transport, requests } = scripted((_, nth) =>
      [{ headers, body: ["ab", CUT] }, part(2, ["CDEF"], { etag: '"2"' })][nth]
    );
    await assert.rejects(textOf(withResume(transport, false)({ url })), Restart);
    assert.equal(requests.length, requestCount);
  }
});

test(
  "withResume() over withRetry() outlasts any number of cuts that make progress, and no others",
  [],
  async () => {
    const oneByte = (_, nth) => ({
      status: 206,
      headers: { "content-range": `bytes ${nth}-39/40` },
      body: ["x", CUT],
    });
    const read = (script) => {
      const { transport } = scripted(script);
      return textOf(
        withResume(withRetry(transport, new Backoff(url, networkOver(transport))), true)({ url }),
      );
    };
    assert.equal(await read(oneByte), "x".repeat(40));
    await assert.rejects(
      read((request, nth) =>
        nth < 3 ? oneByte(request, nth) : { ...oneByte(request, 3), body: [CUT] }
      ),
      /cut/,
    );
  },
);

test(
  "withLengthCheck() fails a body that ends before its length, or before the index's",
  [],
  async () => {
    for (const [headers, size] of [[{ "content-length": "6" }, undefined], [{}, 6]]) {
      const { transport } = scripted(() => ({ headers, body: ["abc"] }));
      await assert.rejects(
        textOf(withLengthCheck(transport, size, () => {})({ url })),
        /ended after 3 bytes/,
      );
    }
  },
);

for (const [pace, msPerChunk, isSplit] of [["slow", 100, true], ["fast", 1, false]]) {
  test(`withRanges() ${isSplit ? "splits" : "does not split"} a ${pace} stream`, [], async () => {
    using w = new World([]);
    const file = noise(8 << 20, "file");
    async function* plainStream() {
      for (let at = 0; at < file.length; at += 1 << 18) {
        await network.clock.sleep(msPerChunk);
        // The pieces go to real files, which takes a few rounds of the event loop.
        await new Promise(setImmediate);
        yield file.subarray(at, at + (1 << 18));
      }
    }
    const { transport, requests } = scripted((request) => {
      const span = requestedSpan(request);
      if (!span) return { headers: { "content-length": file.length }, body: plainStream() };
      const headers = { "content-range": `bytes ${span.start}-${span.end - 1}/${file.length}` };
      return { status: 206, headers, body: [file.subarray(span.start, span.end)] };
    });
    const network = networkOver(transport);
    using reply = await withRanges(transport, {
      ...network,
      scratch: () => ({ folder: w.dir, label: "" }),
    })({ url });
    assert.ok((await collect(reply.body)).equals(file));
    assert.deepEqual([requests.length > 4, w.temporaries()], [isSplit, []]);
  });
}

test("the transport carries a method and a body, with its length", [], async () => {
  const bytes = noise(3 << 20, "body");
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) =>
      new Response(
        `${request.method} ${request.headers.get("content-length")} ${
          bytes.equals(await request.bytes())
        }`,
      ),
  );
  const body = { size: bytes.length, stream: () => new Blob([bytes]).stream() };
  using reply = await httpTransport({ timeoutSeconds: 15, noProxy: ["*"], certFolders: [] })({
    url: new URL(`http://127.0.0.1:${server.addr.port}`),
    method: "PUT",
    body,
  });
  assert.equal(await textOf(reply), `PUT ${bytes.length} true`);
  await server.shutdown();
});
