// Nothing is published by accident.
import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { IN_INDEX, sources, startRepository } from "../support/repository.ts";
import { makeKey, WRITER } from "../support/vaults.ts";
import { e2e } from "../support/world.ts";

const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const pem = privateKey.export({ type: "pkcs8", format: "pem" });
const SECRETS = {
  ".env": "TOKEN=1",
  "sub/.ENV.local": "TOKEN=2",
  ".netrc": "machine a",
  ".aws/credentials": "[default]",
  "notes.txt": `my key:\r\n${pem.replaceAll("\n", "\r\n")}`,
  "account.json": JSON.stringify({ private_key: pem }),
  "flat": pem.replaceAll("\n", " "),
  "utf16": Buffer.from(`\ufeff${pem}`, "utf16le"),
  "der": privateKey.export({ type: "pkcs8", format: "der" }),
  "for-readers": `sgit_private_read_${"ab".repeat(32)}:abcd1234\n`,
};
const HARMLESS = {
  "data.csv": "1,2",
  "sub/about.md": "A key starts with -----BEGIN PRIVATE KEY-----.",
};
const LEFTOVER = ".conta-c047a000-0000-0000-0000-000000000000.part";
const IGNORE =
  "\ufeff# not for others\r\n.env\r\n.netrc\r\n.aws/\r\n*.txt\r\n*.json\r\n/flat\r\nutf16\r\nder\r\nfor-*\r\nlink\r\n.git\r\n";

function fill(w, folder) {
  for (const [path, content] of Object.entries({ ...SECRETS, ...HARMLESS, [LEFTOVER]: "half" })) {
    w.write(`${folder}/${path}`, content);
  }
}

function assertNamed(err, folder, others) {
  const named = err.match(/(?<=^ {2}")[^"]+/gm).map((path) => path.slice(folder.length + 1));
  assert.deepEqual(
    named.sort(),
    [...Object.keys(SECRETS).map((path) => path.replace("/credentials", "")), ...others].sort(),
  );
}

e2e(
  "ingest names each key, credential and link out of the folder, and writes nothing",
  async (w) => {
    await startRepository(w);
    fill(w, "index/d");
    w.write("outside", "private");
    await w.sh("ln -s ../../outside link; ln -s .env sub-link; ln -s data.csv fine", {
      cwd: "index/d",
    });
    const before = sources(w);
    const { err } = await w.fails(
      "ingest main ../store d",
      1,
      /\.contaignore.*--allow-secrets/,
      IN_INDEX,
    );
    assertNamed(err, "d", ["link", "sub-link"]);
    for (const named of ["d/.env", "d/flat", "d/.aws", "d/.aws/credentials", "d/sub-link"]) {
      await w.fails(`ingest main ../store d/data.csv ${named}`, 1, /Nothing was written/, IN_INDEX);
    }
    assert.deepEqual([sources(w), w.exists("store")], [before, false]);

    w.write("index/.contaignore", "d/sub-link\n");
    w.write("index/d/.contaignore", `${IGNORE}*.md\r\n`);
    w.write("index/d/sub/.contaignore", ".ENV*\n!about.md\n");
    const names = async (options) =>
      (await w.ok(`ingest ${options}main ../store d`, IN_INDEX)).out.match(/(?<= {2}d\/).*/g);
    assert.deepEqual(await names(""), ["data.csv", "fine", "sub/about.md"]);
    await w.sh("find . -name .contaignore -delete", IN_INDEX);
    assert.equal((await names("--allow-secrets ")).length, Object.keys(SECRETS).length + 5);
  },
);

e2e("object put refuses the same and .git, and hash leaves out what put does", async (w) => {
  fill(w, "d");
  w.write("d/.git/config", "url = https://me:secret@host");
  assertNamed((await w.fails("object put repo d", 1, /--allow-secrets/)).err, "d", [".git"]);
  await w.fails("object put repo d/flat", 1, /holds a private key/);
  assert.ok(!w.exists("repo"));
  assert.equal(
    (await w.ok("object put --allow-secrets all d")).out,
    `object:${(await w.ok("object hash d")).out}`,
  );

  w.write("d/.contaignore", `${IGNORE}.ENV*\n`);
  const reference = (await w.ok("object put repo d")).out.trim();
  assert.equal(`object:${(await w.ok("object hash d")).out.trim()}`, reference);
  await w.ok(`get ${reference} -o copy`, { env: { CONTA_OBJECTS: "repo" } });
  assert.deepEqual(w.contents("copy"), new Map(Object.entries(HARMLESS)));
  // What is ignored is in no object, so the folder that holds it is not one that can be had again.
  await w.fails(`get ${reference} -o d`, 1, /"d" differs/, { env: { CONTA_OBJECTS: "repo" } });
});

e2e("pack push refuses its own signing key in any spelling, and nothing else", async (w) => {
  await makeKey(w);
  await w.sh("mkdir data; echo $(cat key) > flat-key");
  for (
    const spell of [
      "cat flat-key",
      "sed 's/$/\\r/; s/^/    /' key",
      "awk '{ printf \"%s\\\\n\", $0 }' key",
      "iconv -t UTF-16 key",
      "base64 key",
      "base64 -w0 flat-key",
      "tail -n +2 key | openssl ec",
      "tail -n +2 key | openssl ec -text -noout",
      "tail -n +2 key | openssl pkey -outform DER",
    ]
  ) {
    await w.sh(`${spell} > data/copy`);
    await w.fails("pack push --key-file flat-key vault data", 1, /"data\/copy" is the key file/);
  }
  assert.deepEqual(w.files("vault"), []);
  fill(w, "data");
  w.write("data/.contaignore", "copy");
  await w.ok(`pack push ${WRITER} vault data`);
  assert.equal((await w.ok("pack cat vault flat")).out, SECRETS.flat);
  await w.fails("pack cat vault copy", 1, /there is no file/);
}, ["openssl", "iconv"]);

e2e(
  "init and site say that a template's query will be public, and site refuses a login",
  async (w) => {
    assert.match(
      (await w.ok("init main https://example.invalid/{sha1}?token=1")).err,
      /query .* will be public/,
    );
    assert.match((await w.ok("site _site")).err, /query .* will be public/);
    w.edit("version/1/shards.json", "https://", "https://me:secret@");
    await w.ok("build");
    await w.fails("site other", 1, /holds a login/);
  },
);
