// One suite for every kind of store, then what S3 and web servers do on a bad day.
import assert from "node:assert/strict";
import { join } from "node:path";
import { blob, entry, noise, serveIndex } from "../support/blobs.ts";
import {
  bucket,
  Interceptor,
  plainPut,
  READER,
  s3Error,
  s3Request,
  webdav,
  WRITER,
} from "../support/servers.ts";
import { e2e, PROJECT, test, until, World } from "../support/world.ts";

const STORES = {
  "a folder": [[], (w) => w.path("folder")],
  "S3": [["weed", "curl"], async (w) => (await bucket(w)).location],
  "WebDAV": [["rclone"], async (w) => `${await webdav(w)}/team/data`],
  "plain PUT": [[], async (w) => `${(await Interceptor.start(w, plainPut(new Map()))).url}/data`],
};
for (const [kind, [needs, start]] of Object.entries(STORES)) {
  for (const runtime of [[Deno.execPath(), "run", "-A"], ["npx", "-y", "bun@1.5.0"]]) {
    test(
      `[${runtime.at(-1) === "-A" ? "deno" : "bun"}] the store suite passes on ${kind}`,
      needs,
      async () => {
        using w = new World([]);
        const location = await start(w);
        // npx finds Bun in the real home, and conta the login in the world's.
        const env = {
          ...Deno.env.toObject(),
          ...w.env,
          HOME: Deno.env.get("HOME"),
          NETRC: w.path(".home/.netrc"),
        };
        const { out, err } = await w.spawn([
          ...runtime,
          join(PROJECT, "tests/support/backend_suite.ts"),
          location,
        ], { env }).done;
        assert.equal(out, kind === "plain PUT" ? "passed\n" : "listed\npassed\n", err);
      },
    );
  }
}

const S3 = ["weed", "curl"];
const a = blob("a.bin");
const large = blob("large.bin", noise(18_000_000, "large"));

/** A bucket behind a proxy that a test can script. */
async function proxied(w) {
  const { location, endpoint, url } = await bucket(w);
  const proxy = await Interceptor.start(w, endpoint);
  w.env.AWS_ENDPOINT_URL = proxy.url;
  w.env.CONTA_OBJECTS = location;
  const put = (each) => ["object", "put", location, w.write(each.name, each.bytes)];
  const unfinished = async () =>
    (await s3Request(`${endpoint}/team-data?uploads=`)).bytes.includes(location.split("/").at(-1));
  return { location, url, proxy, put, unfinished };
}

e2e(
  "a private bucket gives an object by its bare SHA-256, to a key that may only read",
  async (w) => {
    const { location, url } = await bucket(w);
    await w.ok(["object", "put", `${location}/a+b c#d?`, w.write("a", a.bytes)]);
    const stored = await s3Request(`${url}/a%2Bb%20c%23d%3F/o/${a.sha256}`);
    assert.match(stored.headers, /content-type: application\/vnd\.bobr/i);
    assert.match(stored.headers, /cache-control: .*immutable/i);
    const env = { ...READER, CONTA_OBJECTS: `${location}/empty,${location}/a+b c#d?` };
    await w.gets(a, { env });
    await w.fails(["object", "put", location, "a"], 1, /HTTP 403.*AWS_ACCESS_KEY_ID/, { env });
  },
  S3,
);

e2e(
  "the real server rejects a wrong signature, and the message names the keys but shows none",
  async (w) => {
    const { put, proxy } = await proxied(w);
    await w.ok(put(a));
    const env = { AWS_SECRET_ACCESS_KEY: "wrong-secret" };
    const { err } = await w.fails(
      `-v get ${a.sha256}`,
      1,
      /SignatureDoesNotMatch.*keys from AWS_ACCESS_KEY_ID/,
      { env },
    );
    const signature = /Signature=(\w+)/.exec(proxy.requests.at(-1).headers.authorization)[1];
    assert.ok(!err.includes("wrong-secret") && !err.includes(signature), err);
    await w.fails(put(a), 1, /SignatureDoesNotMatch/, { env });

    const none = { AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "" };
    await w.fails(
      `get ${a.sha256}`,
      1,
      /unsigned.*set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY/,
      { env: none },
    );
    assert.equal(proxy.requests.at(-1).headers.authorization, undefined);

    proxy.script = ({ headers }) =>
      s3Error(400, `InvalidToken ${headers["x-amz-security-token"]}\x1b[2J`);
    const echoed = await w.fails(`get ${a.sha256}`, 1, /InvalidToken …\\u001b/, {
      env: { AWS_SESSION_TOKEN: "session-secret" },
    });
    assert.ok(
      !echoed.err.includes("session-secret") &&
        ![...w.contents("cache").values()].join().includes("secret"),
    );
  },
  S3,
);

e2e("keys, region and endpoint come from profiles, as people save them", async (w) => {
  const { put, proxy } = await proxied(w);
  await w.ok(put(a));
  for (const name of [...Object.keys(WRITER), "AWS_ENDPOINT_URL"]) delete w.env[name];
  const keys = {
    Version: 1,
    AccessKeyId: "reader",
    SecretAccessKey: "read-secret",
    Expiration: "2999-01-01T00:00:00Z",
  };
  w.write("my keys.sh", `#!/bin/sh\necho run >> runs\necho '${JSON.stringify(keys)}'\n`, 0o755);
  w.write(
    ".home/.aws/credentials",
    "\ufeff[default]\r\naws_access_key_id=reader\r\nAWS_SECRET_ACCESS_KEY = read-secret # mine\r\n",
  );
  w.write(
    ".home/.aws/config",
    `[default]\nendpoint_url = ${proxy.url}\n\n[profile team.sso]\nregion = eu-west-1\nservices = own\n` +
      `credential_process = "${w.dir}/my keys.sh" a;true\n[services own]\ns3 =\n  endpoint_url = ${proxy.url}\n` +
      `[profile broken]\nendpoint_url = ${proxy.url}\ncredential_process = false\n`,
  );
  await w.gets(a);
  w.remove("cache");
  w.env.CONTA_OBJECTS = `s3://team-data/empty,${w.env.CONTA_OBJECTS}`;
  await w.gets(a, { env: { AWS_PROFILE: "team.sso" } });
  assert.match(proxy.requests.at(-1).headers.authorization, /Credential=reader\/\d+\/eu-west-1\//);
  assert.equal(w.text("runs"), "run\n");
  w.remove("cache");
  await w.fails(`get ${a.sha256}`, 2, /no such profile/, { env: { AWS_PROFILE: "other" } });
  await w.fails(`get ${a.sha256}`, 1, /credential_process of the AWS profile "broken" failed/, {
    env: { AWS_PROFILE: "broken" },
  });
}, S3);

e2e("a wrong region is followed once, and a redirect gets no signature and no write", async (w) => {
  const { put, proxy, location } = await proxied(w);
  const elsewhere = w.host();
  proxy.script = ({ headers }) =>
    !headers.authorization.includes("/eu-north-1/") &&
    { status: 301, headers: { "x-amz-bucket-region": "eu-north-1", location: elsewhere.url } };
  await w.ok(put(a));
  assert.equal(
    proxy.requests.filter(({ headers }) => headers.authorization.includes("us-east-1")).length,
    1,
  );

  await w.ok(["object", "put", "local", a.name]);
  elsewhere.files.set("/cdn", w.read(`local/o/${a.sha256}`));
  const redirect = { status: 307, headers: { location: `${elsewhere.url}/cdn` } };
  proxy.script = () => redirect;
  await w.gets(a, { env: { AWS_SESSION_TOKEN: "session" } });
  proxy.script = ({ method }) => method === "PUT" && redirect;
  await w.fails(["object", "put", `${location}/other`, a.name], 1, /refused a redirect of a write/);
  assert.deepEqual(
    elsewhere.requests.map((
      { method, headers },
    ) => [method, headers.get("authorization"), headers.get("x-amz-security-token")]),
    [["GET", null, null]],
  );
}, S3);

e2e(
  "a key that is denied what is missing still uploads, and reads go on to the next source",
  async (w) => {
    const { put, proxy, location } = await proxied(w);
    proxy.script = async (_request, pass) => {
      const answer = await pass();
      return answer.status === 404 ? s3Error(403, "AccessDenied") : answer;
    };
    await w.ok(put(a));
    await w.gets(a, { env: { CONTA_OBJECTS: `${location}/empty,${location}` } });
  },
  S3,
);

e2e(
  "parts survive SlowDown, a cut, damage in transit, an error in a 200 and a conflict",
  async (w) => {
    const { put, proxy, unfinished } = await proxied(w);
    const once = new Set();
    const first = (name) => !once.has(name) && once.add(name);
    proxy.script = (request) => {
      const { method, target } = request;
      if (target.endsWith("partNumber=1") && first("slow")) return s3Error(503, "SlowDown");
      if (target.endsWith("partNumber=2") && first("cut")) return "cut";
      if (target.endsWith("partNumber=3") && first("damage")) request.body[5] ^= 1;
      if (method !== "POST" || !target.includes("uploadId")) return;
      if (first("inside")) return s3Error(200, "InternalError");
      if (first("conflict")) return s3Error(409, "ConditionalRequestConflict");
    };
    await w.ok(put(large));
    await w.gets(large);
    assert.deepEqual([proxy.seen(/^POST .*uploads/).length, proxy.seen(/^DELETE/).length], [2, 1]);
    assert.deepEqual([1, 2, 3].map((n) => proxy.seen(new RegExp(`partNumber=${n}`)).length), [
      3,
      3,
      3,
    ]);
    assert.equal(await unfinished(), false);
  },
  S3,
);

e2e(
  "a small file survives a conflict and damage in transit, and a 412 leaves what is there",
  async (w) => {
    const { put, proxy } = await proxied(w);
    proxy.script = async (request, pass) => {
      const nth = request.method === "PUT" ? proxy.seen(/^PUT/).length : 0;
      if (nth === 1) return s3Error(409, "ConditionalRequestConflict");
      if (nth === 2) request.body[100] ^= 1;
      // Stored, with its answer lost.
      if (nth === 3) return await pass() && "cut";
    };
    await w.ok(put(a));
    assert.ok(proxy.seen(/^PUT/).length >= 4);
    await w.gets(a);
  },
  S3,
);

e2e("an upload that fails or is interrupted is aborted", async (w) => {
  const { put, proxy, unfinished, url } = await proxied(w);
  proxy.script = ({ method, target }) =>
    method === "POST" && target.includes("uploadId") && s3Error(200, "InvalidPart");
  await w.fails(put(large), 1, /HTTP 200: InvalidPart/);
  proxy.script = ({ target }) => target.endsWith("partNumber=2") && s3Error(403, "AccessDenied");
  await w.fails(put(large), 1, /HTTP 403/);
  assert.equal(await unfinished(), false);

  proxy.requests.length = 0;
  proxy.script = ({ target }) => target.endsWith("partNumber=2") && new Promise(() => {});
  const running = w.start(put(large));
  await until(() => proxy.seen(/partNumber=2/).length > 0);
  assert.equal(await unfinished(), true);
  running.kill("SIGINT");
  assert.equal((await running.done).signal, "SIGINT");
  assert.deepEqual([await unfinished(), w.temporaries()], [false, []]);
  assert.equal((await s3Request(`${url}/o/${large.sha256}`)).status, 404);
}, S3);

e2e("a cut read from a bucket is resumed, signed again", async (w) => {
  await w.ok(["object", "put", "host/my.bucket", w.write("large", large.bytes)]);
  const host = w.host();
  host.root = w.path("host");
  host.script = ({ nth }) => nth === 0 && { cutAfter: 1_000_000 };
  const env = {
    ...WRITER,
    AWS_ENDPOINT_URL: "http://127.0.0.1:1",
    AWS_ENDPOINT_URL_S3: host.url,
    CONTA_OBJECTS: "s3://my.bucket",
  };
  await w.gets(large, { env });
  assert.equal(host.requests[1].headers.get("range"), "bytes=1000000-");
  assert.match(host.requests[1].headers.get("authorization"), /^AWS4-HMAC-SHA256/);

  host.files.set("/open/a+b #1?.nc", "public");
  await w.ok(["fetch", "s3://open/a+b #1?.nc", "-o", "out"], { env });
  const { target, headers } = host.requests.at(-1);
  assert.deepEqual([w.text("out"), target, headers.get("authorization")], [
    "public",
    "/open/a%2Bb%20%231%3F.nc",
    null,
  ]);
});

e2e("logins come from CONTA_AUTH_TOKENS, then .netrc, whose default goes nowhere", async (w) => {
  const { data } = w.store([a]);
  const sent = async (env) => {
    w.remove("cache");
    await w.gets(a, { env });
    return data.requests.at(-1).headers.get("authorization");
  };
  w.write(
    ".home/.netrc",
    "machine other.test login x password y\ndefault login any password leaked\n",
  );
  assert.equal(await sent({}), null);
  w.write("netrc", '\ufeff# mine\r\nmachine 127.0.0.1\r\n  login me\r\n  password "a b\\"c"\r\n');
  assert.equal(await sent({ NETRC: w.path("netrc") }), `Basic ${btoa('me:a b"c')}`);
  assert.equal(
    await sent({ NETRC: w.path("netrc"), CONTA_AUTH_TOKENS: `t@${data.authority}` }),
    "Bearer t",
  );
});

e2e(
  "HF_ENDPOINT stands in for Hugging Face, and gets the token that its login saved",
  async (w) => {
    const [hub, index] = [w.host(), w.host()];
    hub.files.set(`/mirror/datasets/me/${a.sha1}`, a.bytes);
    w.env.CONTA_INDEX = serveIndex(index, {
      shards: { main: { type: "huggingface", url: "https://huggingface.co/datasets/me/{sha1}" } },
      entries: [entry(a, ["main"], false)],
    });
    w.write(".home/.cache/huggingface/token", "hf_saved\r\n");
    // Were the endpoint ignored, the request would end at this closed port.
    Object.assign(w.env, { HF_ENDPOINT: `${hub.url}/mirror/`, HTTPS_PROXY: "http://127.0.0.1:1" });
    await w.gets(a);
    w.remove("cache");
    await w.gets(a, { env: { HF_TOKEN: "hf_set" } });
    assert.deepEqual(hub.requests.map(({ headers }) => headers.get("authorization")), [
      "Bearer hf_saved",
      "Bearer hf_set",
    ]);
    assert.ok(index.requests.every(({ headers }) => !headers.has("authorization")));
    await w.fails(
      ["object", "put", "https://huggingface.co/datasets/me", w.write("a", "a")],
      2,
      /hf upload/,
    );
  },
);

e2e("a web server that does not store the file is not taken at its word", async (w) => {
  const server = await Interceptor.start(w, plainPut(new Map()));
  const put = ["object", "put", `${server.url}/data`, w.write("a", a.bytes)];
  server.script = ({ method }) => method === "PUT" && { status: 200 };
  await w.fails(put, 1, /took the file, but does not serve it/);
  server.script = ({ method }) => method === "PUT" && { status: 405 };
  await w.fails(put, 1, /HTTP 405: the host does not allow/);
  server.script = ({ target }) =>
    target === "/login"
      ? { status: 200, headers: { "content-type": "text/html" }, body: "<html>" }
      : { status: 302, headers: { location: "/login" } };
  await w.fails(put, 1, /HTML page on 127.* may be a login/);
});
