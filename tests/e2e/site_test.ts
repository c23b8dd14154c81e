import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { blob, sha256 } from "../support/blobs.ts";
import { IN_INDEX, ingest, startRepository } from "../support/repository.ts";
import { CONFORMANCE, e2e, until, which } from "../support/world.ts";

const TEMPLATE = "https://data.example.invalid/{sha1}";

/** Builds the site of `index/`, and opens it in a browser that can reach nothing else. */
async function browse(w, body, options = {}) {
  await w.ok("site ../site", IN_INDEX);
  const host = w.host();
  host.root = w.path("site");
  host.script = ({ path }) =>
    path === "/index.html" && { headers: { "content-type": "text/html" } };
  const browser = await chromium.launch({
    executablePath: which("chromium"),
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
  });
  try {
    const page = await browser.newPage({
      permissions: ["clipboard-read", "clipboard-write"],
      ...options,
    });
    const [requests, complaints] = [new Set(), []];
    page.on("request", (request) => requests.add(request.url().split("?")[0]));
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (message) => complaints.push(message.text()));
    await page.goto(`${host.url}/index.html`);
    await body(page, () => page.locator("#blobs bdi").allTextContents());
    assert.deepEqual([[...requests], complaints], [[`${host.url}/index.html`], []]);
  } finally {
    await browser.close();
  }
}

const files = {
  "Train-10.glb": "x".repeat(3000),
  "train-9.glb": "y".repeat(20_000),
  "notes.txt": "z",
};

e2e(
  "the site is an entry point, and is not written from a stale index or over another page",
  async (w) => {
    const data = w.host();
    data.root = w.path("store");
    await startRepository(w, `${data.url}/data/{sha1}`);
    await ingest(w, files);
    for (const _time of [1, 2]) await w.ok("site ../site", IN_INDEX);
    const pages = w.host();
    pages.root = w.path("site");
    await w.gets(blob("notes", "z"), { env: { CONTA_INDEX: `${pages.url}/version/1/meta.json` } });

    w.write("mine/index.html", "<h1>Mine</h1>");
    await w.fails("site ../mine", 1, /someone else's page/, IN_INDEX);
    assert.deepEqual([...w.contents("mine")], [["index.html", "<h1>Mine</h1>"]]);
    await w.sh("mkdir other; conta -C other init theirs 'https://example.invalid/{sha1}'");
    const theirs = w.contents("other");
    await w.fails("site ../other", 1, /belongs to another index/, IN_INDEX);
    assert.deepEqual(w.contents("other"), theirs);
    await w.ok("-C other site .");
    await w.fails("site ../other", 1, /belongs to another index/, IN_INDEX);
    w.edit("index/shards/main.json", "notes", "other");
    await w.fails("site ../stale", 1, /conta build/, IN_INDEX);
    assert.ok(!w.exists("stale"));
  },
);

e2e("the explorer shows sizes, links, dates and totals", async (w) => {
  await startRepository(w, TEMPLATE);
  await ingest(w, files);
  const records = JSON.parse(w.text("index/shards/main.json"));
  const { sha1, size, first_indexed_at } = records.find(({ description }) =>
    description === "train-9.glb"
  );
  await browse(w, async (page) => {
    const row = page.getByRole("row", { name: "train-9.glb" });
    assert.deepEqual((await row.locator("td").allTextContents()).slice(1), [
      "19.5 KiB",
      first_indexed_at.slice(0, 10),
      `main raw 19.5 KiB gzip ${size.gz} B`,
      "Copy",
    ]);
    assert.deepEqual(
      await row.getByRole("link").evaluateAll((links) =>
        links.map(({ href, title }) => [href, title])
      ),
      [
        [TEMPLATE.replace("{sha1}", sha1), "20,000 bytes"],
        [TEMPLATE.replace("{sha1}", `${sha1}.gz`), `${size.gz} bytes`],
      ],
    );
    // The gzip of a file of one byte is larger than the file, so a client takes that one raw.
    const gzipBytes = records.reduce((sum, { size }) => sum + Math.min(size.gz, size.raw), 0);
    assert.deepEqual(await page.locator("#shards tbody tr > *").allTextContents(), [
      "main",
      "3",
      "22.5 KiB",
      `${gzipBytes} B`,
    ]);
  });
}, ["chromium"]);

e2e(
  "the explorer searches, sorts and copies by keyboard, and keeps its state in the URL",
  async (w) => {
    await startRepository(w, TEMPLATE);
    await ingest(w, files);
    await browse(w, async (page, names) => {
      const press = async (...keys) => {
        for (const key of keys) await page.keyboard.press(key);
      };
      assert.deepEqual(await names(), ["notes.txt", "train-9.glb", "Train-10.glb"]);
      await page.waitForSelector("input:focus");
      await page.keyboard.type("GLB train");
      assert.deepEqual(await names(), ["train-9.glb", "Train-10.glb"]);
      await press("Tab", "Tab", "Tab", "Enter");
      assert.equal(await page.locator("[aria-sort=ascending]").innerText(), "File size");
      assert.deepEqual(await names(), ["Train-10.glb", "train-9.glb"]);
      await press("Enter");
      assert.equal(new URL(page.url()).search, "?q=GLB+train&sort=size&order=desc");
      await page.reload();
      assert.deepEqual(await names(), ["train-9.glb", "Train-10.glb"]);

      await page.waitForSelector("input:focus");
      await press("Tab", "/", "ControlOrMeta+a");
      await page.keyboard.type(sha256("z").slice(0, 8).toUpperCase());
      assert.deepEqual(await names(), ["notes.txt"]);
      await press(...Array(8).fill("Tab"), "Enter");
      await page.getByText("Copied").waitFor();
      assert.equal(
        await page.evaluate("navigator.clipboard.readText()"),
        `CONTA_INDEX=${new URL("version/1/meta.json", page.url())} conta get ${
          sha256("z")
        } -o notes.txt`,
      );
    });
  },
  ["chromium"],
);

e2e("descriptions stay text, and only http(s) URLs become links", async (w) => {
  await startRepository(w);
  await ingest(w, { name: "x" });
  const description = '</script><img src=x onerror="console.log(1)"><!-- $& &amp; \u2028';
  w.edit("index/shards/main.json", '"name"', JSON.stringify(description).replace("$", "$$$$"));
  w.edit("index/version/1/shards.json", '"type"', '"repo": "javascript:console.log(1)", "type"');
  await w.ok("build", IN_INDEX);
  await browse(w, async (page, names) => {
    assert.deepEqual(await names(), [description.replace("\u2028", "\\u2028")]);
    assert.match(await page.locator("#notes").innerText(), /main is local only/);
    assert.equal(await page.locator("img, a").count(), 0);
    assert.ok(!w.text("site/index.html").includes(w.dir));
  });
}, ["chromium"]);

e2e(
  "10,000 entries fit a phone in light and dark, a hundred rows at a time",
  async (w) => {
    await startRepository(w, TEMPLATE);
    const records = Array.from({ length: 10_000 }, (_, at) => ({
      sha1: sha256(`a${at}`).slice(0, 40),
      sha256: sha256(`b${at}`),
      description: `${"a_long_name".repeat(9)}/Train-${at}.glb`,
      size: { raw: at * 1000, gz: at },
    }));
    w.write("index/shards/main.json", JSON.stringify(records));
    await w.ok("build", IN_INDEX);
    await browse(w, async (page, names) => {
      assert.equal((await names()).length, 100);
      await page.getByRole("button", { name: "Show more (9900 left)" }).click();
      assert.equal((await names()).length, 200);
      const place = "[scrollY, document.querySelectorAll('#blobs bdi').length]";
      const before = await page.evaluate(place);
      assert.ok(before[0] > 5000);
      await page.reload();
      await page.waitForFunction(`String(${place}) === "${before}"`);
      const { width, height } = await page.getByRole("link").first().boundingBox();
      assert.ok(width >= 44 && height >= 44);
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
      await page.getByRole("searchbox").fill("train-9999.");
      assert.deepEqual(await names(), [records[9999].description]);
      const backgrounds = [];
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        backgrounds.push(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
      }
      assert.deepEqual(backgrounds, ["rgb(255, 255, 255)", "rgb(20, 23, 28)"]);
    }, { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true });
  },
  ["chromium"],
  true,
);

e2e(
  "the explorer shows the real index",
  async (w) => {
    cpSync(`${CONFORMANCE}/conta-index`, w.path("index"), { recursive: true });
    await browse(
      w,
      async (page) => assert.match(await page.getByRole("status").innerText(), /^410 of 410 files/),
    );
  },
  ["chromium", "conformance"],
  true,
);

e2e("a search takes what people paste, and says why a row matched", async (w) => {
  await startRepository(w, TEMPLATE);
  await ingest(w, { ...files, "Café.txt": "c", "safe\u202egpj.exe": "e", " ": "blank" });
  const { sha1, sha256: hash } = blob("notes", "z");
  await browse(w, async (page, names) => {
    const find = async (query) => {
      await page.getByRole("searchbox").fill(query);
      return await names();
    };
    assert.deepEqual([
      (await find("main")).length,
      await find("cafe"),
      await find("gpj"),
      await find(sha256("blank")),
    ], [
      6,
      ["Café.txt"],
      ["safe\\u202egpj.exe"],
      ["(no description)"],
    ]);
    assert.deepEqual(await find("nothing"), []);
    assert.match(await page.getByRole("status").innerText(), /No file matches/);
    assert.equal(await page.locator("#blobs").isVisible(), false);
    const pasted = [
      `CONTA_INDEX=x conta get ${hash} -o other`,
      `sha256: ${hash}`,
      `"${hash}",`,
      `${hash}  data/x`,
      `sha1: ${sha1.slice(0, 9)}`,
      `${sha1}.gz`,
    ];
    for (const query of pasted) assert.deepEqual(await find(query), ["notes.txt"], query);
    assert.equal(await page.locator("summary").innerText(), `SHA-1 matches ${sha1}`);
    await page.locator("summary").press("Enter");
    assert.match(
      await page.locator("dl").innerText(),
      new RegExp(`${hash}[^]*${sha1}[^]*\n1 byte\n[^]*main, gzip\n21 bytes`),
    );
  });
  assert.match((await w.ok(["search", `"${hash}",`])).out, /notes\.txt/);
}, ["chromium"]);

e2e(
  "an empty store says so",
  async (w) => {
    await startRepository(w, TEMPLATE);
    await browse(w, async (page) => {
      assert.match(await page.getByRole("status").innerText(), /no files yet/);
      assert.equal(await page.locator("table:visible").count(), 0);
    });
  },
  ["chromium"],
  true,
);

/** Pastes into a shell in a real terminal, with none of conta's variables but a temporary cache. */
async function paste(w, folder, text) {
  w.write("clipboard", text);
  const shell =
    `env -i PATH="$PATH" HOME="$HOME" DENO_DIR="$DENO_DIR" CONTA_CACHE=$PWD/${folder}.cache ` +
    "HTTPS_PROXY=http://127.0.0.1:1 bash --norc";
  await w.sh(
    `mkdir ${folder}; tmux -S ${folder}.socket new-session -d -c "$PWD/${folder}" ${shell} \\; \\
    load-buffer clipboard \\; paste-buffer \\; send-keys Enter 'echo $? > ../${folder}.status; exit' Enter`,
  );
  await until(() => w.exists(`${folder}.status`) && w.text(`${folder}.status`));
  assert.equal(w.text(`${folder}.status`), "0\n");
}

e2e(
  "the copied line and pin list work in a new terminal, from a hosted site and from a file",
  async (w) => {
    await startRepository(w);
    const name = "it's $(touch x) a #1!.txt";
    await ingest(w, { [`deep/-${name}`]: "wanted", "a": "first", "A": "second" });
    assert.match((await w.ok("site ../site", IN_INDEX)).err, /"main" is local only/);
    const site = "www/My Site (v2), it's";
    await w.ok(["site", "--with-blobs", `../${site}`], IN_INDEX);
    await w.sh("rm -r store index");
    assert.ok(![...w.contents(site).values()].join().includes(w.dir));
    const host = w.host();
    host.root = w.path("www");
    host.script = ({ path }) =>
      path.endsWith(".html") && { headers: { "content-type": "text/html" } };
    const browser = await chromium.launch({
      executablePath: which("chromium"),
      args: ["--no-proxy-server"],
    });
    try {
      const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
      const copy = async (button) => {
        await page.getByRole("button", { name: button }).click();
        await page.getByRole("button", { name: button }).getByText("Copied").waitFor();
        return await page.evaluate("navigator.clipboard.readText()");
      };
      const addresses = {
        file: pathToFileURL(w.path(site)).href,
        hosted: `${host.url}/${site.slice(4)}`,
      };
      for (const [kind, address] of Object.entries(addresses)) {
        await page.goto(`${address}/index.html`);
        const list = await copy(/pin list/);
        w.write("conta.sha256", list);
        await paste(w, `${kind}-all`, `cp ../conta.sha256 . && ${/run: (.*)/.exec(list)[1]}`);
        assert.deepEqual(
          [...w.contents(`${kind}-all`).values()].sort(),
          ["first", "second", "wanted", list].sort(),
        );
        await page.getByRole("searchbox").fill("touch");
        await paste(w, kind, await copy(/conta get line/));
        assert.deepEqual([...w.contents(kind)], [[name, "wanted"]]);
      }
      const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.getByRole("link", { name: "raw" }).click(),
      ]);
      assert.deepEqual([download.suggestedFilename(), w.text(await download.path())], [
        name,
        "wanted",
      ]);
    } finally {
      await browser.close();
    }
  },
  ["chromium", "tmux"],
);
