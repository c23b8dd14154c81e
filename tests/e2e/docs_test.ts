// The examples of the README and the docs, run as they are written.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../support/blobs.ts";
import { blocks, copyTestdata, testdataStore } from "../support/docs.ts";
import { e2e, PROJECT, test } from "../support/world.ts";

const sample = (name) => readFileSync(join(PROJECT, "testdata", name), "utf8");
const HELLO = sample("hello.txt");

e2e("the README's example makes a store and gets its files back", async (w) => {
  copyTestdata(w);
  const script = blocks("README.md", "sh", "Publish").join("");
  const { out } = await w.sh(script.replaceAll("/tmp/conta-example", w.path("example")));
  assert.match(out, /10\.6 KiB .* testdata\/meshes\/sphere-16\.obj/);
  assert.equal(w.text("example/hello.txt"), HELLO);
  assert.deepEqual(w.contents("example/testdata"), w.contents("testdata"));
  assert.ok(w.exists("example/_site/index.html"));
  const pages = w.host();
  pages.root = w.path("example/_site");
  w.remove("example/store");
  assert.equal(
    (await w.ok(`get ${sha256(HELLO)}`, { env: { CONTA_INDEX: `${pages.url}/` } })).out,
    HELLO,
  );
});

e2e(
  "the demo shows each command, and ends with the file from the cache",
  async (w) => {
    const { out } = await w.sh(`'${Deno.execPath()}' task demo`, { cwd: PROJECT });
    assert.ok(out.includes(`$ conta get ${sha256(HELLO)} > hello.txt\n`), out);
    assert.match(out, /conta sync\nconta: wrote \d+ pinned files\n/);
    assert.ok(out.includes(HELLO) && out.endsWith("\nthe same\n"), out);
  },
  [],
  true,
);

e2e("the Make recipe under -j8 rebuilds exactly what a pin changes", async (w) => {
  await testdataStore(w);
  const pin = (primes) =>
    w.write(
      "work/conta.sha256",
      `# data\r\n${sha256(HELLO)}  data/hello.txt\r\n${primes} *data/primes.txt\r\n`,
    );
  const make = () => w.spawn(["make", "-j8"], { cwd: "work" }).done;
  const commands = async () => {
    const { code, out, err } = await make();
    assert.equal(code, 0, err);
    return out.split("\n").filter((line) => /^(conta|wc)/.test(line)).sort();
  };
  const count = (name) => `wc -l < data/${name}.txt > ${name}.count`;
  w.write("work/Makefile", blocks("docs/recipes.md", "make")[0]);
  pin(sha256(sample("tables/primes.txt")));

  await w.sh("mv index/store index/away");
  assert.equal((await make()).code, 2);
  assert.deepEqual(w.files("work"), ["Makefile", "conta.sha256"]);
  await w.sh("mv index/away index/store");

  assert.deepEqual(await commands(), ["conta sync", count("hello"), count("primes")]);
  assert.deepEqual(await commands(), []);

  pin(sha256(sample("tables/sine.csv")));
  assert.deepEqual(await commands(), ["conta sync", count("primes")]);
  assert.equal(
    Number(w.text("work/primes.count")),
    sample("tables/sine.csv").split("\n").length - 1,
  );
  assert.deepEqual(await commands(), []);

  w.remove("work/data/hello.txt");
  assert.deepEqual(await commands(), ["conta sync", count("hello")]);
}, ["make"]);

e2e("the shell recipe works", async (w) => {
  await testdataStore(w);
  assert.equal(Number((await w.sh(blocks("docs/recipes.md", "sh")[0])).out), HELLO.length);
  assert.equal(w.text("data/hello.txt"), HELLO);
});

e2e("the CMake recipe follows a changed hash", async (w) => {
  await testdataStore(w);
  w.write("CMakeLists.txt", blocks("docs/recipes.md", "cmake")[0]);
  await w.sh("cmake -B build && cmake --build build");
  assert.equal(w.text("build/data/hello.txt"), HELLO);
  w.edit("CMakeLists.txt", sha256(HELLO), sha256(sample("tables/sine.csv")));
  await w.sh("cmake --build build");
  assert.equal(w.text("build/data/hello.txt"), sample("tables/sine.csv"));
}, ["cmake", "make"]);

e2e("the project guide's conta.toml is read", async (w) => {
  w.write("conta.toml", blocks("docs/projects.md", "toml")[0]);
  assert.equal(
    (await w.ok("store list")).out,
    "s3://team-data/conta --endpoint https://storage.example.org\n",
  );
  assert.ok(blocks("README.md", "sh", "Keep")[0].startsWith(blocks("docs/projects.md", "sh")[0]));
});

e2e("the example of objects works", async (w) => {
  copyTestdata(w);
  const { out } = await w.sh(blocks("docs/objects.md", "sh")[0]);
  assert.deepEqual(w.contents("meshes"), w.contents("testdata/meshes"));
  assert.ok(out.endsWith(`${w.files("objects/o")[0]}\n`), out);
});

e2e("the example of fetch works", async (w) => {
  copyTestdata(w);
  const { out } = await w.sh(blocks("docs/fetch.md", "sh")[0], {
    env: { EARTHSCIDATADIR: w.path("urls") },
  });
  const [path, json] = out.split("\n");
  assert.equal(JSON.parse(json).sha256, sha256(sample("tables/sine.csv")));
  assert.equal(w.text("head.csv"), sample("tables/sine.csv").slice(0, 100));
  assert.ok(path.startsWith(w.path("urls")) && !w.exists(path), path);
});

e2e(
  "the examples of packs work",
  async (w) => {
    copyTestdata(w);
    const [writing, reading, uploading] = ["Writing", "Reading", "Uploading"].map((heading) =>
      blocks("docs/packs.md", "sh", heading)[0]
    );
    assert.ok((await w.sh(writing + reading)).out.includes(HELLO));
    assert.deepEqual(w.read("my-meshes/sphere-4.obj"), w.read("testdata/meshes/sphere-4.obj"));

    await w.sh(uploading.replace("s3://", ""));
    assert.equal(
      (await w.ok("pack cat --key-file vault.key my-bucket/vault hello.txt")).out,
      HELLO,
    );
  },
);

e2e(
  "a Deno program elsewhere runs the library's example, with no package",
  async (w) => {
    await testdataStore(w);
    symlinkSync(PROJECT, w.path("conta"));
    w.write("program.ts", blocks("docs/client.md", "ts")[0]);
    const { out, err } = await w.sh(`'${Deno.execPath()}' run -A --no-config --no-npm program.ts`, {
      env: { NO_COLOR: "1" },
    });
    const [sha1] = w.cached();
    assert.deepEqual([out, err], [
      `${HELLO.length} ${HELLO} ${w.cache}/${sha1.slice(0, 40)}\ntrue\n`,
      "",
    ]);
  },
  [],
  true,
);

test("every link between the pages leads to a file and a heading", [], () => {
  const pages = readdirSync(join(PROJECT, "docs")).filter((name) => name.endsWith(".md"));
  for (const page of ["README.md", ...pages.map((name) => `docs/${name}`)]) {
    const text = readFileSync(join(PROJECT, page), "utf8");
    for (const [, file, anchor] of text.matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)) {
      const target = join(PROJECT, file ? join(dirname(page), file) : page);
      assert.ok(existsSync(target), `${page} links to ${file}`);
      if (anchor) {
        assert.match(
          readFileSync(target, "utf8").replaceAll("`", ""),
          new RegExp(`^#+ ${anchor.replaceAll("-", " ")}$`, "im"),
        );
      }
    }
  }
});
