import assert from "node:assert/strict";
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { formatEnvelope } from "../../lib/formats/objects/envelope.ts";
import { noise, sha256 } from "../support/blobs.ts";
import { CONFORMANCE, e2e, settle, until } from "../support/world.ts";

const CANONICAL_MS = 315_532_800_000;
const casesFile = `${CONFORMANCE}/bobr/cases.json`;
const cases = existsSync(casesFile) ? JSON.parse(readFileSync(casesFile, "utf8")) : [];

/** What each rejection must name. */
const RULES = {
  "bad-cbor-long-int": /shortest form/,
  "bad-cbor-key-order": /deterministic order/,
  "bad-cbor-unknown-key": /unknown/,
  "bad-cbor-trailing-byte": /trailing bytes/,
  "bad-wrong-hash": /hash mismatch/,
  "bad-dir-executable": /four keys|"executable"/,
  "bad-zstd-two-frames": /second frame/,
  "bad-zstd-skippable-first": /start with a zstd frame/,
  "bad-zstd-truncated": /truncated/,
  "bad-zstd-checksum": /not valid zstd/,
  "bad-size-too-large": /decoded_size/,
  "bad-tar-pax": /PAX/,
  "bad-tar-hardlink": /hard link/,
  "bad-tar-dotdot": /"\.\." component/,
  "bad-tar-under-symlink": /where the symlink/,
  "bad-tar-padding": /padding/,
  "bad-tar-one-end-block": /two zero blocks/,
  "bad-tar-checksum": /checksum/,
  "bad-tar-gnu-magic": /magic/,
};

// Python reads the tree, because Deno cannot list names that are not UTF-8.
const DESCRIBE = `
import hashlib, json, os, stat, sys
root = os.fsencode(sys.argv[1])
paths = [root] + [os.path.join(top, name) for top, dirs, files in os.walk(root) for name in dirs + files]
def describe(path):
    s = os.lstat(path)
    link, folder = stat.S_ISLNK(s.st_mode), stat.S_ISDIR(s.st_mode)
    what = os.readlink(path).hex() if link else "" if folder else hashlib.sha256(open(path, "rb").read()).hexdigest()
    return [os.path.relpath(path, root).hex(), "link" if link else oct(s.st_mode), what, s.st_mtime, s.st_uid]
print(json.dumps([describe(path) for path in paths]))`;

e2e(
  "every conformance case gets its verdict and its tree, from a host and from a folder",
  async (w) => {
    const host = w.host();
    host.root = `${CONFORMANCE}/bobr`;
    const hex = (text) => Buffer.from(text).toString("hex");
    assert.ok(cases.length >= 30);
    for (const { name, dir, hash, valid, tree } of cases) {
      for (const base of [`${host.url}/${dir}/`, ...valid ? [`${host.root}/${dir}`] : []]) {
        w.remove("cache");
        const options = {
          env: { CONTA_OBJECTS: base },
          under: ["sh", "-c", 'umask 077; exec "$@"', "-"],
        };
        const result = await w.run(`path object:${hash}`, options);
        if (
          !valid ||
          (name === "dir-non-utf8" && result.code !== 0 && !w.command.at(-1).endsWith("dist/conta"))
        ) {
          assert.match(result.err, RULES[name] ?? /\\xe9.* not UTF-8/, name);
          assert.deepEqual(
            [result.code, result.out, w.files("cache"), readdirSync(`${w.cache}/conta.d/tmp`)],
            [1, "", [], []],
            name,
          );
          continue;
        }
        assert.equal(result.code, 0, `${name}: ${result.err}`);
        const nodes = tree[0]?.path === "." ? tree : [{ path: ".", kind: "directory" }, ...tree];
        const expected = nodes.map((node) => [
          node.path_hex ?? hex(node.path),
          {
            symlink: "link",
            directory: "0o40755",
            file: node.executable ? "0o100755" : "0o100644",
          }[node.kind],
          node.sha256 ?? node.target_hex ?? hex(node.target ?? ""),
          CANONICAL_MS / 1000,
          Deno.uid(),
        ]);
        const path = result.out.trim();
        assert.deepEqual(
          JSON.parse((await w.spawn(["python3", "-c", DESCRIBE, path]).done).out).sort(),
          expected.sort(),
          name,
        );
        assert.equal((await w.ok(["object", "hash", path])).out, `${hash}\n`, name);
        await w.sh("rm -rf cache");
      }
    }
  },
  ["conformance", "python3"],
);

/** The folder whose hash Bobr's documentation gives. */
async function putSample(w) {
  w.write("source/a", "payload\n", 0o600);
  w.write("source/b", "payload\n", 0o700);
  await w.sh("mkdir -p source/c && ln -sf a source/d");
  w.env.CONTA_OBJECTS = w.path("repo");
  return await put(w, "source");
}
const put = async (w, path) => (await w.ok(`object put repo ${path}`)).out.trim();
const keyOf = (reference) => `repo/o/${reference.slice("object:".length)}`;

e2e("hash and put give the known hashes, and put replaces only a damaged key", async (w) => {
  const reference = await putSample(w);
  assert.equal(
    reference,
    "object:2bcb91840fdba93daad752a272ab2eed0017bac96a1c6df26fb509f7027cb8d0",
  );
  assert.equal((await w.ok("object hash source/a")).out, `${sha256("payload\n")}\n`);
  assert.equal(
    (await w.ok("object hash source/b")).out,
    "770108ad2671cfd439c9bc07eea5dc4d118679cfe845fc818da7476aaf676a25\n",
  );
  const { ino } = w.stat(keyOf(reference));
  assert.equal(await put(w, "source/"), reference);
  assert.equal(w.stat(keyOf(reference)).ino, ino);
  const good = w.contents("repo");
  w.write(keyOf(reference), "rot");
  assert.equal(await put(w, "source"), reference);
  assert.deepEqual(w.contents("repo"), good);
});

e2e("devices, FIFOs and a root symlink are refused by name", async (w) => {
  await w.sh("mkdir source && mkfifo source/pipe && ln -s source link && mkdir plain");
  await w.fails("object put repo source", 1, /"source\/pipe" is a FIFO/);
  await w.fails("object put repo link", 1, /"link" is a symlink/);
  await w.fails("object hash /dev/null", 1, /"\/dev\/null" is a device/);
  await w.fails("object put plain/repo plain", 1, /lies inside/);
  assert.deepEqual([w.exists("repo"), w.exists("plain/repo")], [false, false]);
});

e2e("a name that is not UTF-8 survives put, or is refused by name", async (w) => {
  await w.sh("mkdir source && echo x > source/$'bad\\xff'");
  w.cleanup.defer(() => new Deno.Command("rm", { args: ["-rf", w.dir] }).outputSync());
  const { code, out, err } = await w.run("object put repo source");
  if (code === 0) {
    await w.sh(`CONTA_OBJECTS=repo conta get ${out.trim()} -o copy && diff -r source copy`);
  } else assert.match(err, /source\/bad.* not UTF-8/);
}, ["linux"]);

e2e(
  "zstd and GNU tar read what put writes, and zstd is used only where it saves space",
  async (w) => {
    const deep = `${"d".repeat(120)}/${"e".repeat(120)}/${"f".repeat(120)}`;
    const payloadOf = (reference) => {
      const object = w.read(keyOf(reference));
      return object.subarray(object.indexOf(Buffer.from("28b52ffd", "hex")));
    };
    for (const size of [100, 350_000, 5_000_000]) {
      const text = noise(size / 4, "text").toString("hex").replace(/../g, "$&$&");
      w.write(`source/${deep}`, size === 100 ? "ab".repeat(50) : text);
      await w.sh(`ln -sf ${deep} source/link; rm -rf out; mkdir out`);
      w.write("tree.zst", payloadOf(await put(w, "source")));
      w.write("file.zst", payloadOf(await put(w, `source/${deep}`)));
      await w.sh(
        `zstd -dc tree.zst | tar -x -C out && diff -r --no-dereference source out && zstd -dc file.zst | cmp - source/${deep}`,
      );
      for (const file of ["tree.zst", "file.zst"]) {
        assert.match(
          (await w.sh(`zstd -lv ${file}`)).out,
          /Zstandard Frames: 1\n/,
        );
      }
    }
    w.write("random", noise(5000, "random"));
    const object = w.read(keyOf(await put(w, "random")));
    assert.ok(object.includes("identity") && object.subarray(-5000).equals(w.read("random")));
  },
  ["zstd", "tar", "linux"],
);

e2e("get gives a file's bytes, and -o an executable or a folder with current mtimes", async (w) => {
  const folder = await putSample(w);
  const [plain, tool] = [await put(w, "source/a"), await put(w, "source/b")];
  assert.equal((await w.ok(`get ${tool}`)).out, "payload\n");
  await w.fails(`get ${folder}`, 1, /is a folder: use "conta get -o/);
  for (const [reference, bits] of [[tool, 0o100], [plain, 0], [tool, 0o100]]) {
    await w.ok(`get ${reference} -o bin/tool`);
    assert.equal(w.stat("bin/tool").mode & 0o100, bits);
  }
  await w.ok(`get ${folder} -o out/tree`);
  assert.deepEqual([
    w.text("out/tree/a"),
    readlinkSync(w.path("out/tree/d")),
    readdirSync(w.path("out")),
  ], ["payload\n", "a", ["tree"]]);
  for (const path of ["bin/tool", "out/tree", "out/tree/a", "out/tree/c"]) {
    assert.ok(w.stat(path).mtimeMs > 1e12, path);
  }
  const { ino } = w.stat("out/tree");
  await w.ok("sync -", { stdin: `${folder}  out/tree\n${tool}  bin/tool\n` });
  assert.equal(w.stat("out/tree").ino, ino);
});

e2e(
  "a folder is replaced only if it is unchanged since conta made it, or with --force",
  async (w) => {
    const first = await putSample(w);
    w.write("source/new", "new");
    const second = await put(w, "source");
    await w.ok(`get ${first} -o tree`);
    await w.ok("cache prune --max-size 0");
    await w.ok("sync -", { stdin: `${second}  tree` });
    assert.ok(w.exists("tree/new"));

    w.write("tree/c/mine", "my work");
    const eager = w.host();
    eager.script = () => ({ body: "<html>every URL works here</html>" });
    w.env.CONTA_OBJECTS += `,${eager.url}`;
    await w.fails(`get ${first} -o tree`, 1, /"tree" differs.*--force/);
    await w.fails("sync -", 1, /"tree" differs/, { stdin: `${first}  tree` });
    await w.fails(`get ${first} --force -o .`, 1, /holds the working directory/);
    assert.equal(w.text("tree/c/mine"), "my work");
    await w.ok(`get ${first} --force -o tree`);
    assert.deepEqual(w.files("tree"), ["a", "b"]);
  },
);

e2e("a rejected object sends conta to the next repository, and a cut one is resumed", async (w) => {
  w.write("source/file", noise(100_000, "file"));
  const reference = await put(w, "source");
  const [bad, good] = [w.host(), w.host()];
  bad.script = () => ({ body: w.read(keyOf(reference)).subarray(0, -1) });
  good.root = w.path("repo");
  good.script = ({ nth }) => nth === 0 && { cutAfter: 40_000 };
  await w.fails(`path ${reference}`, 1, /Set CONTA_OBJECTS/);
  const { out } = await w.ok(`path ${reference}`, {
    env: { CONTA_OBJECTS: `absent,${bad.url},${good.url}` },
  });
  assert.deepEqual(w.read(`${out.trim()}/file`), w.read("source/file"));
  assert.equal(good.requests[1].headers.get("range"), "bytes=40000-");
});

e2e("an object larger than the free disk is refused before it is unpacked", async (w) => {
  await w.mount("cache", "size=1m");
  const envelope = formatEnvelope({
    kind: "file",
    executable: false,
    compression: "zstd",
    decodedSize: 2 ** 30,
    payloadSize: 9,
  });
  w.write(`repo/o/${"0".repeat(64)}`, envelope);
  await w.fails(
    `path object:${"0".repeat(64)}`,
    1,
    /unpacks to 1.0 GiB, but the cache's disk has/,
    { env: { CONTA_OBJECTS: "repo" } },
  );
}, ["root"]);

e2e("a cached folder is checked by stat alone, and replaced once edited", async (w) => {
  const reference = await putSample(w);
  const path = (await w.ok(`path ${reference}`)).out.trim();
  await settle();
  assert.ok((await w.pathsRead(`path ${reference}`)).includes(`${path}/a`));
  assert.ok(!(await w.pathsRead(`path ${reference}`)).includes(path));
  for (
    const edit of [
      "echo PAYLOAD > a; touch -r b a",
      "touch c/extra",
      "chmod +x a",
      "rm d",
      "touch a; chmod 700 c",
    ]
  ) {
    await w.sh(edit, { cwd: path });
    await w.ok(`path ${reference}`);
    assert.equal(`object:${(await w.ok(["object", "hash", path])).out.trim()}`, reference, edit);
    assert.deepEqual([lstatSync(`${path}/a`).mtimeMs, lstatSync(`${path}/c`).mode & 0o777], [
      CANONICAL_MS,
      0o755,
    ]);
  }
}, ["strace"]);

e2e("what root fetches into another user's cache belongs to that user", async (w) => {
  const reference = await putSample(w);
  await w.sh("mkdir cache && chown 1234:4321 cache");
  const path = (await w.ok(`path ${reference}`)).out.trim();
  for (const node of ["", "a", "c", "d"]) {
    assert.deepEqual([w.stat(`${path}/${node}`).uid, w.stat(`${path}/${node}`).gid], [1234, 4321]);
  }
}, ["root"]);

e2e("racing processes make one download, and a signal leaves no staging folder", async (w) => {
  w.write("source/file", noise(400_000, "file"));
  const reference = await put(w, "source");
  const host = w.host();
  host.root = w.path("repo");
  w.env.CONTA_OBJECTS = host.url;
  host.script = ({ nth }) => nth === 0 ? { stallAfter: 300_000 } : { pace: [20_000, 100] };
  const doomed = w.start(`path ${reference}`);
  await until(() => w.temporaries().length > 0);
  doomed.kill("SIGTERM");
  await doomed.done;
  assert.deepEqual(readdirSync(`${w.cache}/conta.d/tmp`), []);
  await Promise.all([1, 2, 3, 4].map(() => w.ok(`path ${reference}`)));
  assert.equal(host.requests.length, 2);
});

e2e("cache verify and prune cover objects", async (w) => {
  const references = [await putSample(w), await put(w, "source/b")];
  const [folder, file] = (await w.ok(["path", ...references])).out.split("\n");
  await w.ok("cache verify");
  w.write(`${folder}/a`, "edited");
  await w.fails("cache verify", 1, /1 damaged item/);
  assert.deepEqual([w.exists(folder), w.exists(file)], [false, true]);
  await w.ok(["path", ...references]);
  await w.ok("cache prune --max-size 0");
  assert.deepEqual(w.files("cache"), []);
});

e2e(
  "every file of a folder is synced before the folder gets its name",
  async (w) => {
    for (const count of [2, 100]) {
      for (let at = 0; at < count; at++) w.write(`tree/${at}`, `${at}`);
      const reference = (await w.ok("object put objects tree")).out.trim();
      const { out } = await w.ok(`path ${reference}`, {
        env: { CONTA_OBJECTS: w.path("objects") },
        under: ["strace", "-f", "-o", "calls", "-e", "trace=/^(fsync|syncfs|rename.*)$"],
      });
      assert.deepEqual(w.contents(out.trim()), w.contents("tree"));
      assert.deepEqual(w.text("calls").match(/(fsync|syncfs|rename)(?=\w*\()/g), [
        ...Array(count).fill("fsync"),
        "rename",
      ]);
    }
  },
  ["strace"],
);

e2e("a file saved into the folder while its object downloads is not lost", async (w) => {
  const reference = await putSample(w);
  const host = w.host();
  host.root = w.path("repo");
  const { promise, resolve } = Promise.withResolvers();
  host.script = ({ path }) =>
    reference.endsWith(path.slice(3)) && { stallAfter: 0, until: promise };
  await w.sh("mkdir out");
  const running = w.start(`get ${reference} -o out`, { env: { CONTA_OBJECTS: host.url } });
  await until(() => host.requests.length > 0);
  w.write("out/mine", "my work");
  resolve();
  assert.deepEqual([(await running.done).code, w.files("out"), w.temporaries()], [1, ["mine"], []]);
});
