// Pushed means readable: stores that are damaged, absent, changed or lying, and the outbox.
import assert from "node:assert/strict";
import { catalogueOf, parseBlock, parseHead } from "../../lib/formats/bundles/catalogue.ts";
import { decodePiece } from "../../lib/formats/bundles/piece.ts";
import { noise, sha256 } from "../support/blobs.ts";
import { Clone, GIT_ENV } from "../support/projects.ts";
import { bucket, Interceptor, plainPut, READER, s3Request, webdav } from "../support/servers.ts";
import { entriesIn } from "../support/store_format.ts";
import { asUser, e2e } from "../support/world.ts";

const GIT = ["git"];
const FILES = { "data/a": "a", "data/sub/b": "b" };
const OWN = "store/conta-store";

/** A new clone with a new cache gets every file. */
async function assertReadable(w, one) {
  await w.sh("rm -rf new new.cache");
  await Clone.of(w, "new");
  await w.sh(`diff -r ${one.name}/data new/data`);
}

const flip = (w, path, at) => {
  const bytes = w.read(path);
  bytes[at < 0 ? bytes.length + at : at] ^= 1;
  w.write(path, bytes);
};
const largestIn = (w, folder) =>
  w.files(folder).map((name) => `${folder}/${name}`).sort((a, b) =>
    w.stat(b).size - w.stat(a).size
  )[0];

e2e("damage to any file of a store shows, and the next push mends it", async (w) => {
  const one = await Clone.start(w, { ...FILES, "data/large": noise(3_000_000, "l") });
  const harms = [
    (path) => w.write(path, ""),
    (path) => w.write(path, w.read(path).subarray(0, 100)),
    (path) => flip(w, path, 50),
    (path) => w.remove(path),
  ];
  await w.sh("cp -a store sound; cp -a one/.git/conta known");
  for (const folder of ["bundles", "catalogues"]) {
    for (const harm of harms) {
      await w.sh("rm -r store one/.git/conta; cp -a sound store; cp -a known one/.git/conta");
      harm(largestIn(w, `${OWN}/${folder}`));
      assert.ok(
        (await one.status("--remote")).unpushed.includes("data/large"),
        `${folder}: ${harm}`,
      );
      assert.match((await one.ok("push")).err, /pushed \d file/);
      await assertReadable(w, one);
    }
  }
}, GIT);

e2e("rot that moves no time is named by sync, and mended by push with the path", async (w) => {
  const one = await Clone.start(w, FILES);
  const bundle = largestIn(w, `${OWN}/bundles`);
  await w.sh(`cp -p ${bundle} times`);
  flip(w, bundle, 0);
  await w.sh(`touch -r times ${bundle}`);
  const two = await Clone.of(w, "two", ":");
  await two.fails("sync", 1, /data\/a: [^]*its copy is damaged[^]*"conta push" with its path/);
  assert.deepEqual(two.files(), { "sub/b": "b" });
  assert.match((await one.ok("push data/a")).err, /pushed 1 file/);
  // Its cache has the bad bytes, and they do not stand in the way.
  await two.ok("sync");
  assert.deepEqual(two.files(), one.files());
}, GIT);

for (const canList of [true, false]) {
  e2e(
    `a bad single object is no copy, where push ${canList ? "can" : "cannot"} list`,
    async (w) => {
      const files = new Map();
      const store = canList
        ? w.path("store")
        : `${(await Interceptor.start(w, plainPut(files))).url}/s`;
      const one = await Clone.start(w, FILES, store);
      const texts = ["empty", "half", "flipped"].map((word) => word.repeat(3));
      for (const [at, text] of texts.entries()) {
        await w.ok(["object", "put", "good", w.write(`one/data/${at}`, text)]);
        const good = w.read(`good/o/${sha256(text)}`);
        const bad = [
          Buffer.alloc(0),
          good.subarray(0, -4),
          Buffer.concat([good.subarray(0, -1), Buffer.from("!")]),
        ][at];
        if (canList) w.write(`store/o/${sha256(text)}`, bad);
        else files.set(`/s/o/${sha256(text)}`, bad);
      }
      await one.commit(":");
      assert.match((await one.sh("git push -q")).err, /pushed 3 files/);
      await assertReadable(w, one);
    },
    GIT,
  );
}

e2e("a web server that lies about a write fails the push, and the outbox keeps all", async (w) => {
  const server = await Interceptor.start(w, await webdav(w));
  const one = await Clone.start(w, FILES, `${server.url}/s`);
  const isUpload = ({ method, target }) => method === "PUT" && target.includes("/bundles/");
  const lies = [
    [(request) => request.method === "MOVE" && { status: 207 }, /HTTP 207/],
    [(request) => request.method === "MOVE" && { status: 201 }, /does not serve it/],
    [(request) => {
      if (!isUpload(request)) return;
      request.body = request.body.subarray(0, request.body.length >> 1);
      request.headers["content-length"] = `${request.body.length}`;
    }, /serves \d+ of its \d+ bytes/],
    [
      (request) => void (isUpload(request) && (request.body[0] ^= 1)),
      /not serve it as it was sent/,
    ],
    [
      () => ({ status: 200, headers: { "content-type": "text/html" }, body: "<html>Sign in" }),
      /may be a login/,
    ],
  ];
  await one.commit("echo -n only > data/new");
  for (const [script, message] of lies) {
    server.script = script;
    await one.fails("push", 1, message);
    assert.deepEqual([await one.status(), w.stored(one.outbox)], [{ unpushed: ["data/new"] }, [
      sha256("only"),
    ]]);
  }
  server.script = () => {};
  await one.sh("git push -q");
  assert.deepEqual(w.files(`${one.outbox}/conta-store/bundles`), []);
  await assertReadable(w, one);
}, ["git", "rclone"]);

e2e("an unmounted share gets no new store, and is not blamed on a teammate", async (w) => {
  const one = await Clone.start(w, FILES, w.path("mount/store"));
  const two = await Clone.of(w, "two", ":");
  await one.commit("echo -n n > data/new");
  await w.sh("mv mount away; mkdir mount");
  for (const clone of [one, two]) {
    for (const command of ["push", "status --remote"]) {
      await clone.fails(command, 1, /no store at .*mount that.*conta store add/);
    }
  }
  assert.doesNotMatch((await two.fails("sync", 1, /is its disk mounted/)).err, /pushed/);
  await w.fails("push", 1, /no store at .*push --to/, {
    cwd: "one",
    env: { CONTA_OBJECTS: w.path("mount/x") },
  });
  await w.sh("rmdir mount; mv away mount");
  await one.sh("git push -q");
  await assertReadable(w, one);
}, GIT);

e2e(
  "on a host only the clone that named a store starts it, and missing keys are said to be that",
  async (w) => {
    const { location } = await bucket(w);
    await w.sh(
      `mkdir a b; conta -C a store add ${location}; cp a/conta.toml b; echo x > a/x; echo y > b/y
    conta -C a add x; conta -C b add y`,
    );
    await w.fails("-C b push", 1, /no store at s3:.*conta store add s3:/);
    await w.sh("conta -C a push; conta -C b push; mkdir c; cp a/conta.* c; rm -r cache");
    const none = { env: { AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "" } };
    assert.doesNotMatch(
      (await w.fails("-C c sync", 1, /set AWS_ACCESS_KEY_ID/, none)).err,
      /pushed/,
    );
    await w.ok("-C c sync", { env: READER });
    await w.fails(`-C c get ${sha256("absent")}`, 3, /may not have pushed/, {
      env: { ...READER, ...GIT_ENV },
    });
  },
  ["weed", "curl"],
);

e2e("a linked worktree anywhere means the same store by a relative folder", async (w) => {
  const one = await Clone.start(w, FILES, "../store");
  await one.sh(`git worktree add -qb work ../deep/er/linked; cd ../deep/er/linked
    echo -n n > data/new; conta add; git commit -qam new; git push -q ../../../origin.git work`);
  assert.deepEqual([w.stored().includes(sha256("n")), w.exists("deep/er/store")], [true, false]);
}, GIT);

e2e("what is pushed is known for each store", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two");
  await one.commit("echo -n n > data/new");
  await one.sh(
    "conta push --to ../other; echo -n m > data/more; conta add; CONTA_OBJECTS=../other conta push",
  );
  assert.deepEqual(await one.status(), { unpushed: ["data/more", "data/new"] });
  await one.sh("git commit -qam more; git push -q");
  await assertReadable(w, one);

  // A clone that added none of it changes the store.
  await two.sh(
    `git pull -q; conta store add ${w.path("next")}; conta store remove ${
      w.path("store")
    }; git commit -qam move`,
  );
  assert.equal((await two.status()).unpushed.length, 4);
  await two.sh("rm .git/conta/clone/pushed.json; if git push -q; then exit 1; fi");
  await two.sh("conta push --all; git push -q; rm -r ../store");
  assert.deepEqual(await two.status(), {});
  await assertReadable(w, two);
}, GIT);

e2e("a store that was started afresh is not taken for the old one", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(`rm -r ../store; conta store add ${w.path("store")}`);
  assert.deepEqual(await one.status(), { unpushed: Object.keys(FILES) });
  await one.sh("git commit -q --allow-empty -m none; git push -q");
  await assertReadable(w, one);
}, GIT);

e2e("unpushed versions outlast the cache, and another project's push and prune", async (w) => {
  const one = await Clone.start(w, FILES);
  for (const text of [1, 2]) await one.commit(`echo -n ${text} > data/v`);
  await one.sh(
    `mkdir ../p; cd ../p; echo -n 1 > v; conta store add ../p.store; conta add v; conta push
    conta cache prune --max-size 0; rm -r ../one.cache; cd ../one; git push -q`,
  );
  assert.ok(w.stored().includes(sha256("1")));
}, GIT);

e2e("the outbox lets go of what nothing has pinned for 30 days, and of nothing else", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("git switch -qc gone; echo -n reflog > data/v");
  await one.sh(`git switch -q main; git branch -qD gone
    echo -n stash > data/v; conta add; git stash -q; conta sync
    git worktree add -q ../linked; (cd ../linked; echo -n linked > data/v; conta add)
    for text in staged dropped listed; do echo -n $text > data/v; conta add; [ $text != staged ] || git add -A; done`);
  const notes = `${one.outbox}/notes.json`;
  async function after(days) {
    w.write(notes, w.text(notes).replace(/\b\d{13}\b/g, (ms) => `${ms - days * 86_400_000}`));
    await one.ok("add");
    return w.stored(one.outbox);
  }
  const kept = ["reflog", "stash", "linked", "staged", "listed"];
  for (const days of [40, 29]) {
    assert.deepEqual(await after(days), [...kept, "dropped"].map(sha256).sort());
  }
  assert.deepEqual(await after(2), kept.map(sha256).sort());
}, GIT);

e2e("a lost version names its commits, and the rest can be pushed", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(
    `for text in lost kept; do echo -n $text > data/v; conta add; git commit -qam "v is $text"; done
    rm -r ../${one.outbox}`,
  );
  const message =
    /data\/v: this version is lost[^]*needed from commit \w+ v is lost\n.*until before commit \w+ v is kept[^]*--skip-lost/;
  assert.match((await one.sh("if git push -q; then exit 1; fi")).err, message);
  assert.ok(w.stored().includes(sha256("kept")));
  assert.match((await one.ok("push --skip-lost")).err, /left out 1 earlier version/);
  // It excuses no commit that is itself being pushed.
  await one.sh("if git push -q origin HEAD~:refs/heads/old; then exit 1; fi; git push -q");
  await assertReadable(w, one);
}, GIT);

e2e("a dead URL that only an earlier commit pins does not block git's push", async (w) => {
  const host = w.host();
  const one = await Clone.start(w, FILES);
  await one.commit(
    `echo 'old ${
      sha256("old")
    }' > ../registry; conta import pooch ../registry --base-url ${host.url}`,
  );
  await one.sh("if git push -q; then exit 1; fi");
  await one.commit("conta rm old");
  assert.match((await one.sh("git push -q")).err, /left out 1 earlier version, which their URLs/);
}, GIT);

e2e("a fetched file goes only once a copy is seen or made", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two");
  await w.sh("rm -r store two.cache");
  await two.ok("rm data/a");
  assert.equal((await two.ok(`get ${sha256("a")}`)).out, one.text("data/a"));
}, GIT);

e2e("a push writes through no link in a store", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("echo -n n > data/new");
  await w.sh(`echo thesis > thesis; ln -sf ../../thesis ${OWN}/catalogues.json`);
  await one.fails("push", 1, /is a link/);
  assert.equal(w.text("thesis"), "thesis\n");
}, GIT);

e2e(
  "a damaged block hides only its own files, and no catalogue is deleted for a damaged one",
  async (w) => {
    const many = Object.fromEntries(
      Array.from({ length: 1200 }, (_, at) => [`data/${at}`, `${at}`]),
    );
    const one = await Clone.start(w, many);
    const first = largestIn(w, `${OWN}/catalogues`);
    const sound = w.read(first);
    flip(w, first, -20);
    const two = await Clone.of(w, "two", ":");
    await two.fails("sync", 1, /a catalogue that may name it is damaged/);
    assert.ok(w.files("two/data").length > 800);

    // As after a merge whose writer was killed before it had deleted anything.
    const entries = parseHead(sound, sound.length).blocks
      .flatMap((block) => parseBlock(decodePiece(block, sound.subarray(block.start, block.end))));
    const merged = await catalogueOf(entries, [first.slice(-64)]);
    w.write(first, sound);
    flip(w, w.write(`${OWN}/catalogues/${sha256(merged)}`, merged), -20);
    const three = await Clone.of(
      w,
      "three",
      "echo -n n > n; conta add n; conta push n; conta sync",
    );
    assert.deepEqual([three.files(), w.exists(first)], [one.files(), true]);
  },
  GIT,
);

/** Has the store say that `hash` lies where the file "a" does. */
async function misstate(w, hash, fields = {}) {
  const { piece: { start, length, ...piece } } = entriesIn(w.path("store")).find((each) =>
    each.hash === sha256("a")
  );
  const place = { ...piece, encoding: "plain", start, end: start + length };
  const bytes = await catalogueOf([{
    hash,
    kind: "file",
    size: 1,
    piece: place,
    needs: [],
    ...fields,
  }]);
  w.write(`${OWN}/catalogues/${sha256(bytes)}`, bytes);
}

e2e(
  "a wrong entry gives no wrong byte, and does not stand in the way of the right one",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await misstate(w, sha256("n"));
    const two = await Clone.of(w, "two");
    await two.fails(`get ${sha256("n")}`, 1, /its copy is damaged/);
    await misstate(w, sha256("huge"), { size: 2 ** 40, needs: [{ name: sha256(""), size: 1 }] });
    for (const command of [`path ${sha256("huge")}`, `get ${sha256("huge")} -o huge`]) {
      await two.fails(command, 1, /unpacks to 1.0 TiB/);
    }
    await one.commit("echo -n n > data/new");
    assert.match((await one.sh("conta status --remote; git push -q")).err, /pushed 1 file/);
    await assertReadable(w, one);
  },
  GIT,
);

e2e(
  "git's push sends earlier versions that went elsewhere, and looks at what went before",
  async (w) => {
    const one = await Clone.start(w, FILES);
    for (const text of [1, 2]) await one.commit(`echo -n ${text} > data/v`);
    const { err } = await one.sh(
      `conta push data/a --to ../trial; CONTA_OBJECTS=${w.path("trial")} git push -q`,
    );
    assert.match(err, /other clones will not find these files/);
    const pushNothing = "git commit -q --allow-empty -m none; git push -q";
    await one.sh(pushNothing);
    assert.ok(w.stored().includes(sha256("1")));

    await one.sh(`rm ../${OWN}/bundles/*; ${pushNothing}`);
    await assertReadable(w, one);
    assert.match((await one.sh(`rm -r ../store; ${pushNothing}`)).err, /could not confirm/);
  },
  GIT,
);

e2e("a store in the working tree is the main one's, and outlasts a linked one", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(
    `git worktree add -qb work ../linked; cd ../linked; conta store add ./own; conta store remove ${
      w.path("store")
    }
    echo -n n > data/new; conta add; conta push data/new; git commit -qam own; cd ../one; git worktree remove ../linked`,
  );
  assert.deepEqual([w.stored("one/own"), (await one.sh("git status --porcelain")).out], [[
    sha256("n"),
  ], ""]);
}, GIT);

e2e(
  "a mirror is sent no file through a link, and is mended by a clone that lacks the file",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.ok("push --to ../stick");
    flip(w, largestIn(w, "stick/conta-store/bundles"), 0);
    const two = await Clone.of(w, "two", "conta push --to ../stick");
    await Clone.of(w, "three", "rm -r ../two.cache; CONTA_OBJECTS=../stick conta sync");

    w.write("outside/pin", "1234");
    await two.sh(`ln -s ../outside way; echo '${sha256("1234")}  way/pin' >> conta.sha256`);
    await two.fails("push --to ../stick", 3, /way\/pin: cannot get/);
  },
  GIT,
);

e2e(
  "a list that the host does not keep fails the push, and so does a copy of a store with a gap",
  async (w) => {
    const server = await Interceptor.start(w, await webdav(w));
    const one = await Clone.start(w, FILES, `${server.url}/s`);
    await one.commit("echo -n n > data/new");
    server.script = ({ headers }) =>
      headers.destination?.endsWith("catalogues.json") && { status: 201 };
    await one.fails("push", 1, /does not serve conta-store\/catalogues.json as it was written/);
    assert.deepEqual(await one.status("--remote"), { unpushed: ["data/new"] });

    w.remove(largestIn(w, "dav/s/conta-store/bundles"));
    await w.fails("upload dav/s copy", 1, /lacks bundles of \d file/);
    await one.sh("conta push --all --to ../copy; conta upload ../copy ../again");
  },
  ["git", "rclone"],
);

e2e(
  "a bundle that is cut short spares the files before the cut, and passes no check",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const bundle = largestIn(w, `${OWN}/bundles`);
    w.write(bundle, w.read(bundle).subarray(0, 1));
    const two = await Clone.of(w, "two", "! conta sync");
    assert.deepEqual(two.files(), { a: "a" });
    assert.match((await one.sh("rm -r ../one.cache; conta push data/a")).err, /pushed 1 file/);
    assert.deepEqual(w.files("one.cache/conta.d/bundles"), []);
  },
  GIT,
);

e2e("an outbox with a damaged catalogue gives up no bundle, and says so", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.commit("echo -n n > data/new");
  w.write(`${one.outbox}/conta-store/catalogues/${sha256("")}`, "CONTAC01");
  assert.match((await one.ok("push")).err, /is damaged, so the outbox keeps all its bundles/);
  assert.equal(w.files(`${one.outbox}/conta-store/bundles`).length, 1);
}, GIT);

for (const isS3 of [true, false]) {
  e2e(
    `a new version is not built on a damaged bundle ${isS3 ? "of S3's" : "in a folder"}`,
    async (w) => {
      const { location, url } = isS3 ? await bucket(w) : { location: w.path("store") };
      const one = await Clone.start(w, { "data/large": noise(2_000_000, "l") }, location);
      const two = await Clone.of(w, "two", "conta hooks install; conta sync");
      const name = w.files("one.cache/conta.d/bundles").find((each) => /\/0-\d{7}-/.test(each))
        .slice(0, 64);
      if (isS3) {
        const { bytes } = await s3Request(`${url}/conta-store/bundles/${name}`);
        await s3Request(
          `${url}/conta-store/bundles/${name}`,
          "PUT",
          `@${w.write("junk", Buffer.alloc(bytes.length))}`,
        );
      } else {
        await two.sh(`conta push; cp -p ../${OWN}/bundles/${name} ../times`);
        flip(w, `${OWN}/bundles/${name}`, 1000);
        await w.sh(`touch -r times ${OWN}/bundles/${name}`);
      }
      await two.commit("echo more >> data/large");
      await two.sh("git push -q");
      await assertReadable(w, two);
      assert.deepEqual(await one.status(), {});
    },
    isS3 ? ["git", "weed", "curl"] : GIT,
  );
}

e2e("an outbox from before git init outlasts git clean", async (w) => {
  const p = new Clone(w, "p");
  p.write(FILES);
  await p.sh(
    "conta add data; git init -q; git add -A; git commit -qm first; git clean -qxdf; conta sync",
  );
  assert.deepEqual(p.files(), { a: "a", "sub/b": "b" });
}, GIT);

e2e("users share a folder whatever their umasks, and even if it is sticky", async (w) => {
  await w.sh("mkdir -m 1777 store; mkdir 1234 1235; chown 1234 1234; chown 1235 1235");
  for (const [round, uid] of [1234, 1235, 1234].entries()) {
    await w.sh(
      `umask 077; conta store add ../store; echo ${round} > ${round}; conta add ${round}; conta push`,
      {
        cwd: `${uid}`,
        under: asUser(uid),
        env: { CONTA_CACHE: w.path(`${uid}/cache`), HOME: w.path(`${uid}`) },
      },
    );
  }
  assert.deepEqual(
    w.files("store").filter((name) => (w.stat(`store/${name}`).mode & 0o044) !== 0o044),
    [],
  );
}, ["root", "setpriv"]);

e2e(
  "a catalogue that cannot be read stays in the list, and fails a copy of the store",
  async (w) => {
    const one = await Clone.start(w, FILES);
    const catalogue = largestIn(w, `${OWN}/catalogues`);
    flip(w, catalogue, 50);
    await one.ok("push");
    assert.ok(w.text(`${OWN}/catalogues.json`).includes(catalogue.slice(-64)));
    await w.fails("upload store copy", 1, /is damaged, so the copy may lack files/);
    await w.sh(`rm ${catalogue}; conta upload store copy`);
  },
  GIT,
);

e2e("a shared store's content goes to the store's group alone, and stays sticky", async (w) => {
  await w.sh(
    "mkdir -m 1770 store; chgrp 4321 store; mkdir p; cd p; umask 077; echo x > x; conta store add ../store; conta add x; conta push",
  );
  const seen = [`${OWN}/bundles`, largestIn(w, `${OWN}/bundles`)].map(w.stat).map((
    { mode, gid },
  ) => [mode & 0o7777, gid]);
  assert.deepEqual(seen, [[0o1770, 4321], [0o640, 4321]]);
}, ["root"]);
