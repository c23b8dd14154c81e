// Tokens, TLS and proxies, against a real TLS server and tinyproxy.
import assert from "node:assert/strict";
import { blob, entry, serveBlobs, serveIndex } from "../support/blobs.ts";
import { freePort, listening } from "../support/servers.ts";
import { e2e } from "../support/world.ts";

const a = blob("a.bin", 5000);
const sent = (host) => host.requests.map(({ headers }) => headers.get("authorization"));
const redirect = (location) => ({ status: 302, headers: { location } });

function listAt(w, row) {
  w.env.CONTA_INDEX = serveIndex(w.host(), {
    shards: { main: row },
    entries: [entry(a, ["main"], false)],
  });
}

async function tlsHost(w, name = "IP:127.0.0.1") {
  const key = "-newkey rsa:2048 -nodes -days 2";
  await w.sh(`openssl req -x509 ${key} -keyout ca.key -out ca.pem -subj /CN=test-ca
    openssl req -x509 ${key} -keyout host.key -out host.pem -subj /CN=host -CA ca.pem -CAkey ca.key \\
      -addext subjectAltName=${name} -addext basicConstraints=CA:FALSE`);
  const host = w.host({ cert: w.text("host.pem"), key: w.text("host.key") });
  listAt(w, serveBlobs(host, [a]));
  return host;
}

async function proxy(w) {
  const port = freePort();
  w.write(
    "proxy.conf",
    `Port ${port}\nListen 127.0.0.1\nLogFile "${w.dir}/proxy.log"\nLogLevel Connect\n`,
  );
  w.spawn(["tinyproxy", "-d", "-c", "proxy.conf"]);
  await listening(port);
  return {
    url: `http://127.0.0.1:${port}`,
    uses: (host) =>
      w.text("proxy.log").split("\n").filter((line) =>
        line.includes("Request") && line.includes(host.authority)
      ).length,
  };
}

e2e("a token goes to its own origin, through redirects within it, and to no other", async (w) => {
  const { index, data } = w.store([a], { gzip: false });
  const cdn = w.host();
  data.script = ({ path }) => redirect(path === "/inside" ? `${cdn.url}/signed` : "/inside");
  cdn.files.set("/signed", a.bytes);
  const env = {
    CONTA_AUTH_TOKENS: `other@127.0.0.1; t0ken@${data.authority};`,
    HF_TOKEN: "hf_secret",
  };
  assert.doesNotMatch((await w.ok(`-v path ${a.sha256}`, { env })).err, /t0ken|hf_secret/);
  assert.deepEqual([sent(index), sent(data), sent(cdn)], [[null, null], [
    "Bearer t0ken",
    "Bearer t0ken",
  ], [null]]);
});

e2e("after a 401 with a token, the request is made once without", async (w) => {
  const { data } = w.store([a], { gzip: false });
  const env = { CONTA_AUTH_TOKENS: `t0ken@${data.authority}` };
  data.script = () => ({ status: 401 });
  assert.doesNotMatch(
    (await w.fails(`get ${a.sha256}`, 1, /the token for .* may be wrong/, { env })).err,
    /t0ken/,
  );
  data.script = ({ headers }) => headers.has("authorization") && { status: 401 };
  await w.gets(a, { env });
  assert.deepEqual(sent(data), ["Bearer t0ken", null, "Bearer t0ken", null]);
});

e2e("no message shows a URL's password, a signed query or a malformed token", async (w) => {
  const host = w.host();
  listAt(w, { url: `http://me:pa%40ssw0rd@${host.authority}/data/{sha1}?X-Amz-Signature=s3cret` });
  const messages = [(await w.fails(`-v get ${a.sha256}`, 1, /404/)).err];
  assert.deepEqual(sent(host), [`Basic ${btoa("me:pa@ssw0rd")}`]);
  host.stop();
  messages.push((await w.fails(`-v get ${a.sha256}`, 1, /refused/)).err);
  messages.push(
    (await w.fails(`get ${a.sha256}`, 2, /token@host/, { env: { CONTA_AUTH_TOKENS: "s3cret" } }))
      .err,
  );
  assert.doesNotMatch(messages.join(), /ssw0rd|s3cret/);
});

e2e("an untrusted certificate is named with SSL_CERT_FILE, which mends it", async (w) => {
  await tlsHost(w);
  await w.fails(
    `get ${a.sha256}`,
    1,
    /TLS failed: the certificate is not trusted. Set SSL_CERT_FILE/,
  );
  await w.gets(a, { env: { SSL_CERT_FILE: w.path("ca.pem") } });
}, ["openssl"]);

e2e("a certificate for another host is refused", async (w) => {
  await tlsHost(w, "DNS:other.invalid");
  await w.fails(`get ${a.sha256}`, 1, /certificate is for another host/, {
    env: { SSL_CERT_FILE: w.path("ca.pem") },
  });
}, ["openssl"]);

e2e("SSL_CERT_DIR is used, and a missing SSL_CERT_FILE fails only https, by name", async (w) => {
  const missing = { SSL_CERT_FILE: w.path("missing.pem") };
  w.store([a]);
  await w.gets(a, { env: missing });
  await tlsHost(w);
  await w.sh("rm -r cache; mkdir certs; cp ca.pem certs");
  await w.fails(`get ${a.sha256}`, 1, /SSL_CERT_FILE is .*missing\.pem", which is missing/, {
    env: missing,
  });
  await w.gets(a, { env: { SSL_CERT_DIR: `${w.path("none")}:${w.path("certs")}` } });
}, ["openssl"]);

e2e("the system's CA store is used", async (w) => {
  await tlsHost(w);
  const swap = 'mount --bind ca.pem /etc/ssl/certs/ca-certificates.crt && exec "$@"';
  await w.gets(a, { under: ["unshare", "-m", "sh", "-c", swap, "-"] });
}, ["root", "openssl", "unshare"]);

e2e("a redirect from https to http is refused with a token, and followed without", async (w) => {
  const secure = await tlsHost(w);
  const plain = w.host();
  plain.files.set("/blob", a.bytes);
  secure.script = () => redirect(`${plain.url}/blob`);
  w.env.SSL_CERT_FILE = w.path("ca.pem");
  await w.fails(`get ${a.sha256}`, 1, /from https to http/, {
    env: { CONTA_AUTH_TOKENS: `t@${secure.authority}` },
  });
  assert.deepEqual([sent(secure), sent(plain)], [["Bearer t"], []]);
  await w.gets(a);
}, ["openssl"]);

e2e("HTTP_PROXY is used, in either letter case, unless NO_PROXY names the host", async (w) => {
  const { data } = w.store([a], { gzip: false });
  const { url, uses } = await proxy(w);
  const cases = [
    [{ HTTP_PROXY: url }, 1],
    [{ http_proxy: url }, 1],
    [{ HTTPS_PROXY: url }, 0],
    [{ HTTP_PROXY: url, NO_PROXY: "other.invalid,127.0.0.1:1" }, 1],
    [{ HTTP_PROXY: url, NO_PROXY: "*" }, 0],
    [{ HTTP_PROXY: url, NO_PROXY: "other.invalid, 127.0.0.1" }, 0],
    [{ HTTP_PROXY: url, no_proxy: data.authority }, 0],
    [{ HTTP_PROXY: url, NO_PROXY: "10.0.0.0/8,127.0.0.0/8" }, 0],
  ];
  for (const [env, expected] of cases) {
    w.remove("cache");
    const before = uses(data);
    await w.gets(a, { env });
    assert.equal(uses(data) - before, expected, JSON.stringify(env));
  }
}, ["tinyproxy"]);

e2e("HTTPS_PROXY tunnels to a TLS host", async (w) => {
  const secure = await tlsHost(w);
  const { url, uses } = await proxy(w);
  await w.gets(a, { env: { HTTPS_PROXY: url, SSL_CERT_FILE: w.path("ca.pem") } });
  assert.equal(uses(secure), 1);
}, ["tinyproxy", "openssl"]);
