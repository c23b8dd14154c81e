import assert from "node:assert/strict";
import { cpSync, utimesSync } from "node:fs";
import { noise, sha256 } from "../support/blobs.ts";
import { CONFORMANCE, e2e, settle, until } from "../support/world.ts";

/** A host with one file, and a shared cache in `esio/`. */
function arrange(w, headers = {}) {
  const host = w.host();
  host.files.set("/data.NC", "one");
  const state = { headers };
  host.script = (request) => {
    const { etag, "last-modified": modified } = state.headers;
    const same = etag
      ? request.headers.get("if-none-match") === etag
      : modified && request.headers.get("if-modified-since") === modified;
    return { headers: state.headers, ...(same && { status: 304 }) };
  };
  w.env.EARTHSCIDATADIR = w.path("esio");
  return { host, url: `${host.url}/data.NC`, state };
}
const fetched = async (w, args, options) => {
  const { path, outcome } = JSON.parse((await w.ok(`fetch --json ${args}`, options)).out);
  return `${outcome} ${w.text(path)}`;
};
const manifestOf = (url) => `esio/v1/meta/${sha256(url)}.json`;
const blobOf = (url, extension) =>
  `esio/v1/blobs/${sha256(url).slice(0, 2)}/${sha256(url)}${extension}`;

e2e(
  "the other tracks' entries and key vectors resolve offline, with no write to their cache",
  async (w) => {
    cpSync(`${CONFORMANCE}/earthsciio`, w.path("esio"), { recursive: true });
    await w.sh("chmod -R u+w esio");
    Object.assign(w.env, { EARTHSCIDATADIR: w.path("esio"), EARTHSCI_OFFLINE: " Yes " });
    const before = w.contents("esio");
    const manifests = w.files("esio/v1/meta").map((name) =>
      JSON.parse(w.text(`esio/v1/meta/${name}`))
    );
    const paths = (await w.ok(["fetch", ...manifests.map(({ url }) => url)])).out.trim().split(
      "\n",
    );
    assert.deepEqual(
      paths.map((path) => sha256(w.read(path))),
      manifests.map((each) => each.sha256_content),
    );
    for (
      const [url, key] of w.text("esio/v1/keys.tsv").split("\n").map((line) => line.split("\t"))
        .filter(([, key]) => key?.length === 64)
    ) {
      const { out, err } = await w.run(["fetch", url]);
      assert.ok((out + err).includes(key), `${url}: ${err}`);
    }
    assert.deepEqual([w.contents("esio"), w.exists("esio/v1/locks"), w.exists("esio/v1/tmp")], [
      before,
      false,
      false,
    ]);
  },
  ["conformance"],
);

e2e("an entry has the spec's layout, and the manifest Python would write", async (w) => {
  const { host } = arrange(w, { etag: '"v1"' });
  const url = `${host.url}/data.NC?place=Zürich`;
  const { out } = await w.ok(`fetch --keep-query --loader era5 ${url}`, {
    env: { CONTA_AUTH_TOKENS: `s3cret@${host.authority}` },
  });
  assert.equal(out, `${w.path(blobOf(url, ".nc"))}\n`);
  assert.deepEqual(w.files("esio").map((path) => `esio/${path}`), [
    blobOf(url, ".nc"),
    `esio/v1/locks/${sha256(url)}.lock`,
    manifestOf(url),
  ]);
  const { fetched_at, ...rest } = JSON.parse(w.text(manifestOf(url)));
  assert.match(fetched_at, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
  assert.deepEqual(rest, {
    auth_realm: host.authority,
    bytes: 3,
    etag: '"v1"',
    last_modified: null,
    schema: "earthsciio/manifest/v1",
    sha256_content: sha256("one"),
    source_loader: "era5",
    url,
  });
  await w.sh(
    `python3 -m json.tool --sort-keys --indent 2 ${manifestOf(url)} | cmp - ${manifestOf(url)}`,
  );
}, ["python3"]);

e2e(
  "stored validators mean a conditional GET, even within --ttl; --sha256 and --immutable mean none",
  async (w) => {
    const { host, url, state } = arrange(w, { etag: '"v1"' });
    assert.equal(await fetched(w, url), "downloaded one");
    w.edit(manifestOf(url), /"fetched_at": "\d+/, '"fetched_at": "2001');
    assert.equal(await fetched(w, `--ttl 5200w ${url}`), "revalidated one");
    assert.doesNotMatch(w.text(manifestOf(url)), /"2001/);
    host.files.set("/data.NC", "two");
    state.headers = { "last-modified": "Tue, 01 Jan 2030 00:00:00 GMT" };
    assert.equal(await fetched(w, `--immutable ${url}`), "hit one");
    assert.equal(await fetched(w, `--sha256 ${sha256("one").toUpperCase()} ${url}`), "hit one");
    assert.equal(host.requests.length, 2);
    assert.deepEqual([await fetched(w, url), await fetched(w, url)], [
      "downloaded two",
      "revalidated two",
    ]);
  },
);

e2e("without validators the default is a new download, unless within --ttl", async (w) => {
  const { host, url } = arrange(w);
  await fetched(w, url);
  host.files.set("/data.NC", "two");
  assert.deepEqual([await fetched(w, `--ttl 1h ${url}`), await fetched(w, url)], [
    "hit one",
    "downloaded two",
  ]);
  for (
    const [time, outcome] of [["2001-01-01T00:00:00Z", "downloaded"], [
      "2999-01-01T00:00:00Z",
      "hit",
    ], ["whenever", "downloaded"]]
  ) {
    w.edit(manifestOf(url), /(?<="fetched_at": ")[^"]+/, time);
    assert.equal(await fetched(w, `--ttl 1h ${url}`), `${outcome} two`);
  }
});

e2e(
  "a --sha256 that does not match is never served, and a failed revalidation keeps the entry",
  async (w) => {
    const { host, url } = arrange(w, { etag: '"v1"' });
    await fetched(w, url);
    const before = w.contents("esio");
    const wrong = `fetch --immutable --sha256 ${sha256("two")} ${url}`;
    await w.fails(wrong, 1, /SHA-256 mismatch/);
    await w.fails(`${wrong} --offline`, 1, /is cached with the SHA-256/);
    host.script = () => ({ status: 304 });
    await w.fails(wrong, 1, /304/);
    host.stop();
    await w.fails(`fetch ${url}`, 1, /--offline/);
    assert.deepEqual(w.contents("esio"), before);
    assert.equal(await fetched(w, `--offline ${url}`), "hit one");
  },
);

e2e(
  "a blob that does not match its manifest, or has none, is a miss; a broken manifest is an error",
  async (w) => {
    const { host, url } = arrange(w, { etag: '"v1"' });
    await fetched(w, url);
    await w.sh(`mv ${blobOf(url, ".nc")} ${blobOf(url, ".NetCDF")}`);
    assert.equal(await fetched(w, `--immutable ${url}`), "hit one");
    for (
      const damage of [
        () => w.write(blobOf(url, ".NetCDF"), "0ne"),
        () => w.remove(manifestOf(url)),
        () => w.remove(blobOf(url, ".nc")),
      ]
    ) {
      damage();
      await w.fails(`fetch --offline ${url}`, 1, new RegExp(`${sha256(url)}.* is not cached`));
      assert.equal(await fetched(w, `--immutable ${url}`), "downloaded one");
    }
    assert.ok(
      host.requests.every(({ headers }) => !headers.has("if-none-match")) &&
        w.files("esio/v1/blobs").length === 1,
    );
    w.write(manifestOf(url), "{");
    await w.fails(`fetch ${url}`, 1, /not a valid manifest.*--forget/);
    await w.ok(`fetch --forget ${url}`);
    assert.equal(await fetched(w, url), "downloaded one");
  },
);

e2e("racers make exactly one download", async (w) => {
  const { host, url } = arrange(w);
  const { promise, resolve } = Promise.withResolvers();
  host.script = () => ({ stallAfter: 1, until: promise });
  const racers = [1, 2, 3, 4].map(() => w.start(`fetch ${url}`, { env: { CONTA_TIMEOUT: "100" } }));
  await until(() => racers.filter((each) => each.err().includes("waiting")).length === 3);
  resolve();
  for (const { done } of racers) assert.equal(w.text((await done).out.trim()), "one");
  assert.equal(host.requests.length, 1);
});

/** Has Python hold the entry's flock until the file `go` appears. */
async function holdLock(w, url) {
  const lock = w.write(`esio/v1/locks/${sha256(url)}.lock`, "");
  const script =
    `import fcntl, os, time\nf = open("${lock}"); fcntl.flock(f, fcntl.LOCK_EX); open("held", "w")\nwhile not os.path.exists("go"): time.sleep(.02)`;
  w.spawn(["python3", "-c", script]);
  await until(() => w.exists("held"));
}

e2e(
  "a Python process that holds the flock makes conta wait, past CONTA_TIMEOUT, and then hit",
  async (w) => {
    const { host, url } = arrange(w);
    await holdLock(w, url);
    const running = w.start(`fetch ${url}`, { env: { CONTA_TIMEOUT: "0.1" } });
    await until(() => running.err().includes("waiting up to 10 minutes"));
    w.write(blobOf(url, ".nc"), "theirs");
    w.write(
      manifestOf(url),
      JSON.stringify({
        bytes: 6,
        fetched_at: "2026-06-26T00:00:00Z",
        sha256_content: sha256("theirs"),
        url,
      }),
    );
    w.write("go", "");
    assert.deepEqual([w.text((await running.done).out.trim()), host.requests], ["theirs", []]);
  },
  ["python3"],
);

e2e("four processes over a replaced file:// source make one copy", async (w) => {
  arrange(w);
  const url = `file://${w.write("source.csv", "one")}`;
  await fetched(w, url);
  w.write("source.csv", "two");
  await holdLock(w, url);
  const racers = [1, 2, 3, 4].map(() => w.start(`fetch --json ${url}`));
  await until(() => racers.every((each) => each.err().includes("waiting")));
  w.write("go", "");
  const results = (await Promise.all(racers.map(({ done }) => done))).map(({ out }) =>
    JSON.parse(out)
  );
  assert.deepEqual(
    results.map(({ outcome, sha256 }) => [outcome, sha256]).sort(),
    ["downloaded", "hit", "hit", "hit"].map((each) => [each, sha256("two")]),
  );
}, ["python3"]);

e2e("rung 0 tells a current, a replaced, a missing and an unknown source apart", async (w) => {
  const { host, url: mirror } = arrange(w);
  const url = "file://${EARTHSCIDATADIR}/in/a%20b.csv";
  const source = w.write("esio/in/a%20b.csv", "old");
  assert.deepEqual([await fetched(w, url), await fetched(w, url)], ["downloaded old", "hit old"]);
  assert.equal(JSON.parse(w.text(manifestOf(url))).url, url);

  const { mtime } = w.stat(source);
  w.write(source, "new");
  utimesSync(source, mtime, mtime);
  assert.equal(await fetched(w, url, { env: { EARTHSCI_REVALIDATE_FILE: "Off" } }), "hit old");
  assert.equal(await fetched(w, url, { env: { EARTHSCI_OFFLINE: "1" } }), "hit old");
  assert.equal(
    await fetched(w, `--immutable --mirror ${mirror} ${url}`, {
      env: { EARTHSCI_REVALIDATE_FILE: "nonsense" },
    }),
    "downloaded new",
  );

  w.remove("esio/in");
  await w.fails(`fetch --immutable ${url}`, 1, /no such file/i);
  assert.equal(await fetched(w, `--immutable --mirror ${mirror} ${url}`), "hit new");
  w.write("esio/in", "a file, so that the path gives ENOTDIR");
  assert.equal(await fetched(w, `--immutable ${url}`), "hit new");
  assert.deepEqual(host.requests, []);
});

e2e("the digest of a file:// source is reused only once it is no longer racy", async (w) => {
  arrange(w);
  const [old, future] = [w.write("old.csv", "old"), w.write("future.csv", "future")];
  utimesSync(future, 4e9, 4e9);
  const command = `fetch file://${old} file://${future}`;
  await w.ok(command);
  await settle();
  await w.ok(command);
  const read = await w.pathsRead(command);
  assert.deepEqual([read.includes(old), read.includes(future)], [false, true]);
}, ["strace"]);

e2e(
  "#bytes is an inclusive slice, by Range or cut here, and Python's whole file under it is a miss",
  async (w) => {
    const { host, url } = arrange(w);
    host.files.set("/data.NC", "0123456789");
    assert.equal(await fetched(w, `${url}#bytes=2-4`), "downloaded 234");
    assert.equal(host.requests[0].headers.get("range"), "bytes=2-4");
    for (const ignoreRange of [false, true]) {
      host.script = () => ({ ignoreRange });
      assert.deepEqual([
        await fetched(w, `${url}#bytes=0-0`),
        await fetched(w, `${url}#bytes=7-99`),
      ], ["downloaded 0", "downloaded 789"]);
      await w.fails(`fetch ${url}#bytes=10-12`, 1, /past the end/);
    }
    assert.equal(await fetched(w, `--immutable ${url}#bytes=7-99`), "hit 789");
    for (const [slice, right] of [["2-4", "234"], ["7-99", "789"]]) {
      const sliced = `${url}#bytes=${slice}`;
      w.write(blobOf(sliced, ".nc"), "0123456789");
      w.write(
        manifestOf(sliced),
        JSON.stringify({
          bytes: 10,
          fetched_at: "",
          sha256_content: sha256("0123456789"),
          url: sliced,
        }),
      );
      assert.equal(await fetched(w, `--immutable ${sliced}`), `downloaded ${right}`);
    }
    const local = `file://${w.write("local", "abcdef")}#bytes=1-2`;
    assert.deepEqual([await fetched(w, local), await fetched(w, local)], [
      "downloaded bc",
      "hit bc",
    ]);
    await w.fails(`fetch ${url}#bytes=5-2`, 2, /not a slice/);
  },
);

e2e(
  "a cut transfer with no hash resumes under If-Range, and two versions are never spliced",
  async (w) => {
    const { host, url } = arrange(w);
    const [v1, v2] = [noise(50_000, "v1"), noise(50_000, "v2")];
    const scenarios = [
      [{ etag: '"1"' }, { body: v1, headers: { etag: '"1"' } }, v1, '"1"'],
      [{ etag: '"1"' }, { body: v2, headers: { etag: '"2"' } }, v2, '"1"'],
      [
        { etag: '"1"' },
        {
          status: 206,
          body: v2.subarray(20_000),
          headers: { etag: '"2"', "content-range": "bytes 20000-49999/50000" },
        },
        v2,
        '"1"',
      ],
      [{ etag: 'W/"1"' }, { body: v2 }, v2, null],
      [{}, { body: v2 }, v2, null],
    ];
    for (const [headers, second, right, ifRange] of scenarios) {
      host.requests = [];
      host.script = ({ nth }) =>
        [{ body: v1, headers, cutAfter: 20_000 }, second][nth] ?? { body: v2 };
      assert.ok((await w.ok(`fetch -o - ${url}`)).bytes.equals(right));
      assert.deepEqual([
        host.requests[1].headers.get("if-range"),
        host.requests[1].headers.has("range"),
      ], [ifRange, ifRange !== null]);
    }
  },
);

e2e("mirrors are tried in order under the URL's key, and get no token", async (w) => {
  const { host, url } = arrange(w);
  const mirror = w.host();
  mirror.files.set("/copy.bin", "mirrored");
  host.files.clear();
  const env = { CONTA_AUTH_TOKENS: `s3cret@${host.authority}` };
  assert.equal(
    await fetched(w, `--mirror ${mirror.url}/absent --mirror ${mirror.url}/copy.bin ${url}`, {
      env,
    }),
    "downloaded mirrored",
  );
  assert.deepEqual(
    [host, mirror].map((each) => each.requests.map(({ headers }) => headers.get("authorization"))),
    [["Bearer s3cret"], [null, null]],
  );
  assert.ok(
    w.exists(blobOf(url, ".nc")) && JSON.parse(w.text(manifestOf(url))).auth_realm === null,
  );
});

e2e("a URL with a password needs -o, and leaves no trace", async (w) => {
  const { host } = arrange(w);
  const secret = `http://me:s3cret@${host.authority}/data.NC?a=s3cret`;
  const { err } = await w.fails(`fetch ${secret}`, 2, /carries a credential.*-o FILE/);
  const { out, err: log } = await w.ok(`fetch -v --json -o out/file ${secret}`);
  assert.doesNotMatch([err, out, log, ...w.contents("cache").values()].join(), /s3cret/);
  assert.deepEqual([w.text("out/file"), w.exists("esio")], ["one", false]);
});

e2e(
  "any query is cached under its full URL, and no value of it is shown or recorded",
  async (w) => {
    const { host, url } = arrange(w, { etag: '"v1"' });
    const said = [];
    for (
      const [query, recorded] of [
        ["?appid=s3cret&key=2018", "?appid=&key="],
        ["?X-Amz-Signature=s3cret;b=s3cret#token=s3cret", "?X-Amz-Signature=#token="],
        ["?s3cret==#bytes=0-1", "?#bytes=0-1"],
      ]
    ) {
      said.push((await w.fails(`fetch --offline ${url}${query}`, 1, /is not cached/)).err);
      for (const outcome of ["downloaded", "revalidated"]) {
        const { out, err } = await w.ok(`fetch -v --json ${url}${query}`);
        assert.deepEqual(
          [JSON.parse(out).outcome, JSON.parse(w.text(manifestOf(url + query))).url],
          [outcome, url + recorded],
        );
        said.push(out, err);
      }
      said.push((await w.fails(`get ${url}${query}`, 2, /not a SHA-256/)).err);
    }
    assert.ok(host.requests[0].target.endsWith("?appid=s3cret&key=2018"));
    assert.doesNotMatch(
      [...said, ...w.contents("cache").values(), ...w.contents("esio").values()].join(),
      /s3cret/,
    );

    const { out, err } = await w.ok(`fetch --keep-query --json ${url}?year=2018`);
    assert.ok(
      [out, err, w.text(manifestOf(`${url}?year=2018`))].every((text) =>
        text.includes("?year=2018")
      ),
    );
    assert.doesNotMatch((await w.ok(`fetch --immutable --json ${url}?year=2018`)).out, /year=2018/);
  },
);

/** Serves files that have only a date, and answers as Apache does: 304 unless one is newer. */
function dated(host, files) {
  return ({ path, headers }) => {
    const [body, date] = files[path] ?? [];
    const since = Date.parse(headers.get("if-modified-since"));
    const lastModified = { "last-modified": new Date(date).toUTCString() };
    if (body === undefined) {
      return host.redirects?.[path] && { status: 302, headers: { location: host.redirects[path] } };
    }
    return { headers: lastModified, ...(Date.parse(date) <= since ? { status: 304 } : { body }) };
  };
}

e2e("validators go only to the resource that gave them", async (w) => {
  const { host } = arrange(w);
  const files = {
    "/v1": ["old", "2020-01-01"],
    "/v2": ["new", "2021-01-01"],
    "/copy": ["mirrored", "2019-01-01"],
  };
  host.script = dated(host, files);
  const latest = `${host.url}/latest`;
  const conditional = () =>
    host.requests.splice(0).filter(({ headers }) => headers.has("if-modified-since")).map((
      { path },
    ) => path);
  host.redirects = { "/latest": "/v2" };
  assert.deepEqual([await fetched(w, latest), await fetched(w, latest), conditional()], [
    "downloaded new",
    "revalidated new",
    ["/v2"],
  ]);
  host.redirects = { "/latest": "/v1" };
  assert.deepEqual([await fetched(w, latest), conditional()], ["downloaded old", []]);
  host.redirects = {};
  assert.deepEqual([await fetched(w, `--mirror ${host.url}/copy ${latest}`), conditional()], [
    "downloaded mirrored",
    [],
  ]);
  files["/latest"] = ["own", "2018-01-01"];
  assert.deepEqual([await fetched(w, latest), conditional()], ["downloaded own", []]);
  // A file that is put back in place is older, and yet another.
  files["/latest"] = ["restored", "2017-01-01"];
  assert.equal(await fetched(w, latest), "downloaded restored");
});

e2e(
  "a web page behind a redirect is refused, unless the name or an option asks for one",
  async (w) => {
    const { host } = arrange(w);
    const page = "\ufeff<!-- sso -->\n<!DOCTYPE html><title>Sign in</title>";
    const headers = { "content-type": "text/html" };
    host.script = ({ path }) =>
      ({
        "/login": { body: page },
        "/direct.bin": { body: page },
        "/table": { body: "a,b", headers },
      })[path] ??
        { status: 302, headers: { location: path.endsWith(".csv") ? "/table" : "/login" } };
    const model = `${host.url}/model.bin`;
    await w.fails(`fetch -o out ${model}`, 1, /redirected to an HTML page.*--allow-html/);
    await w.fails(
      `fetch --sha256 ${sha256("other")} ${model}`,
      1,
      new RegExp(`got ${sha256(page)}.*HTML`),
    );
    assert.deepEqual([w.exists("out"), w.files("esio/v1/blobs")], [false, []]);
    for (
      const args of [
        `--sha256 ${sha256(page)} ${model}`,
        `--allow-html ${model}`,
        `${host.url}/a.html`,
        `${host.url}/direct.bin`,
      ]
    ) {
      assert.equal(await fetched(w, args), `downloaded ${page}`);
    }
    assert.equal(await fetched(w, `${host.url}/a.csv`), "downloaded a,b");
  },
);

e2e("a body with no end in sight is stopped while the disk has room", async (w) => {
  const { host, url } = arrange(w);
  await w.mount("esio", "size=30m");
  host.script = () => ({ body: Buffer.alloc(64 << 20), framing: "chunked" });
  await w.fails(
    `fetch ${url}`,
    1,
    /has not ended after 2\d\.\d MiB, and was stopped before it filled the disk/,
  );
  host.script = () => ({ body: Buffer.alloc(64 << 20) });
  await w.fails(`fetch ${url}`, 1, /has 64.0 MiB, and the disk 30.0 MiB/);
  assert.deepEqual(w.temporaries(), []);
}, ["root"]);

e2e("-o writes a copy, and leaves one that is right alone", async (w) => {
  const { url } = arrange(w);
  assert.equal((await w.ok(`fetch -o out/file ${url}`)).out, "");
  const { ino, mode, nlink } = w.stat("out/file");
  await w.ok(`fetch -o out/file ${url}`);
  assert.deepEqual([w.text("out/file"), w.stat("out/file").ino, mode & 0o200, nlink], [
    "one",
    ino,
    0o200,
    1,
  ]);
  await w.fails(`fetch -o out/file ${url} ${url}`, 2, /give one URL/);
  await w.fails("fetch data.nc", 2, /not a URL that fetch takes/);
});

e2e("--forget removes blob and manifest together, by URL, loader and time", async (w) => {
  const { url } = arrange(w);
  const urls = ["a", "b", "c", "d"].map((name) => `${url}?${name}`);
  await w.ok(`fetch --loader era5 ${urls[0]} ${urls[1]}`);
  await w.ok(`fetch ${urls[2]} ${urls[3]}`);
  for (const each of [urls[0], urls[2]]) {
    w.edit(manifestOf(each), /"fetched_at": "\d+/, '"fetched_at": "2001');
  }
  const left = () =>
    urls.map((each) => Number(w.exists(manifestOf(each))) + Number(w.exists(blobOf(each, ".nc"))))
      .join("");
  await w.fails("fetch --forget", 2, /needs URLs/);
  await w.fails("fetch --forget --before 01/02/2024", 2, /such as 2026-06-01/);
  for (
    const [args, expected] of [
      ["--loader era5 --before 2002-01-01", "0222"],
      ["--loader era5", "0022"],
      [urls[3], "0020"],
      ["--before 2002-01-01T00:00:00Z", "0000"],
    ]
  ) {
    await w.ok(`fetch --forget ${args}`);
    assert.equal(left(), expected);
  }
});

e2e("verify and prune cover the root inside conta's cache, and no other", async (w) => {
  const { url } = arrange(w);
  const shared = (await w.ok(`fetch ${url}`)).out.trim();
  w.write(shared, "rot");
  await w.ok("cache verify");
  // Named outright, since the default depends on whether the machine has /scratch.local.
  const env = { EARTHSCIDATADIR: w.exists("/scratch.local") ? `${w.cache}/conta.d/urls` : "" };
  const own = (await w.ok(`fetch ${url}`, { env })).out.trim();
  assert.ok(own.startsWith(`${w.cache}/conta.d/urls/v1/blobs/`));
  w.write(own, "rot");
  await w.fails("cache verify", 1, /1 damaged item/);
  await w.ok(`fetch ${url}`, { env });
  await w.ok("cache prune --max-size 0");
  assert.deepEqual([
    w.files("cache/conta.d/urls").filter((path) => !path.endsWith(".lock")),
    w.exists(shared),
  ], [[], true]);
});
