// A commit is a stranger's text: it chooses neither what is written, nor where content and tokens go.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone, GIT_ENV } from "../support/projects.ts";
import { Interceptor, plainPut } from "../support/servers.ts";
import { asUser, e2e } from "../support/world.ts";

const GIT = ["git"];
const FILES = { "data/a": "a", "data/sub/b": "b" };

e2e("conta's own files are refused as links, as folders and past their size", async (w) => {
  const one = await Clone.start(w, FILES);
  const hook = one.text(".git/hooks/post-commit");
  one.write({ "new.bin": "new", "data/c": "c", "notes.txt": "# mine\n" });
  const names = [".gitignore", "conta.sha256", "conta.toml", "data/.contaignore"];
  for (const name of names) {
    const targets = [w.path("one/.git/hooks/post-commit"), w.path("one/notes.txt"), "/dev/zero"];
    for (const target of targets) {
      await one.sh(`ln -sf ${target} ${name}`);
      await one.fails("add new.bin data", 1, /is a link, and conta's own files must be regular/);
    }
    await one.sh(`rm ${name}; mkfifo ${name}`);
    await one.fails("add new.bin data", 1, /is not a regular file/);
    await one.sh(`rm ${name}; truncate -s 257M ${name}`);
    await one.fails("add new.bin data", 1, /is over its limit of \d+\.0 MiB/);
    await one.sh(`rm ${name}; git checkout -q .`);
  }
  assert.deepEqual([one.text(".git/hooks/post-commit"), one.text("notes.txt")], [hook, "# mine\n"]);

  await w.sh("mkdir plain; ln -s /dev/zero plain/conta.sha256");
  await w.fails("-C plain sync", 1, /is not a regular file/);
}, GIT);

e2e("a commit cannot lead a hook or git out of the project's folder", async (w) => {
  const other = await Clone.start(w, FILES);
  const p = new Clone(w, "p");
  p.write({ "sub/data/x": "x" });
  await p.sh(`git init -qb main; cd sub; conta add data; conta hooks install; cd ..
    git add -A; git commit -qm first; git switch -qc link
    rm -r ../one/data ../one/.git/conta; git rm -qr sub; rm -rf sub; ln -s ../one sub; git add sub`);
  assert.match((await p.sh("git commit -qm link")).err, /reached through a link/);
  assert.deepEqual(other.files(), {});

  await p.sh(`git switch -q main; cd sub; mkdir objects refs; echo 'ref: refs/heads/x' > HEAD
    printf '[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = touch ../../ran\n' > config
    cp ../.git/index .; mkdir -p data; echo y > data/y`);
  await p.fails("-C sub add", 1, /bare repository/);
  assert.equal(w.exists("ran"), false);
}, GIT);

e2e("a folder pin may hold nothing that git or conta would obey", async (w) => {
  const one = await Clone.start(w, FILES);
  const list = one.text("conta.sha256");
  for (const name of [".git/config", "deep/.GIT", "git~1/x", ".CONTA/state.json"]) {
    w.remove("tool");
    w.write(`tool/${name}`, "[core]");
    const ref = (await w.ok("object put --allow-secrets store tool")).out.trim();
    one.write({ "conta.sha256": `${list}${ref}  tool\n` });
    w.write("plain/conta.sha256", `${ref}  tool\n`);
    const refusal = /the pinned folder holds .* part/;
    await one.fails("sync --force", 1, refusal);
    await one.fails("get tool -o tool", 1, refusal);
    await w.fails("-C plain sync", 1, refusal, { env: { CONTA_OBJECTS: w.path("store") } });
    assert.deepEqual([w.exists("one/tool"), w.exists("plain/tool")], [false, false]);
    // Asked for by its hash, it is the user's own choice.
    await w.sh(`conta get ${ref} -o copy; diff -r tool copy; rm -r copy`);
  }
}, GIT);

/** A pull request of someone who installs no hooks. It is fetched into `one` as the branch "pr". */
async function pullRequest(w, one, script) {
  w.remove("fork");
  await Clone.of(w, "fork", `${script}\ngit add -A; git commit -qm pr`);
  await one.sh("git fetch -qf ../fork main:pr");
}

const withStoreFirst = (url, options = "") =>
  `sed -i '0,/^\\[\\[store/s||[[store]]\\nurl = "${url}"\\n${options}\\n&|' conta.toml`;

e2e("a committed .conta is never read or written", async (w) => {
  const one = await Clone.start(w, FILES);
  w.write("thesis.txt", "thesis");
  await pullRequest(w, one, "mkdir .conta; ln -s ../../thesis.txt .conta/state.json");
  await one.sh("git merge -q pr; conta sync; git push -q");
  const two = await Clone.of(w, "two");
  assert.deepEqual([w.text("thesis.txt"), two.files()], ["thesis", one.files()]);

  // This one claims that the clone added a file, and holds another that is no longer pinned.
  const state = { format: 1, unpushed: [sha256("a")], held: [["mine", sha256("mine"), "f"]] };
  await one.sh(`rm .conta/state.json; echo '${JSON.stringify(state)}' > .conta/state.json
    git commit -qam state; git push -q`);
  const three = await Clone.of(w, "three", "echo -n mine > mine; conta sync");
  assert.deepEqual([three.text("mine"), await three.status()], ["mine", {}]);
  assert.equal((await three.sh("git status --porcelain")).out, "?? mine\n");

  // As in an archive of the commit, where there is no git to ask.
  await w.sh("mkdir archive; git -C one archive HEAD~ | tar -xC archive");
  await new Clone(w, "archive").fails("sync", 1, /state\.json" is a link/);
  assert.equal(w.text("thesis.txt"), "thesis");
}, GIT);

e2e("what a clone knows outlasts git clean, git init and a move", async (w) => {
  const p = new Clone(w, "p");
  p.write(FILES);
  await p.sh(`conta store add ../store; conta add data; git init -qb main; git add -A
    git commit -qm first; conta status; test ! -e .conta; git clean -qxdf; mv ../p ../q`);
  const q = new Clone(w, "q");
  assert.deepEqual((await q.status()).unpushed, Object.keys(FILES));
  assert.match((await q.ok("push")).err, /pushed 2 files/);
}, GIT);

e2e("sync works where git's folder is read-only or absent", async (w) => {
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two", "mkdir ../two.cache; chown 1234 . ../two.cache");
  await w.ok("sync", { ...two.options, under: asUser(1234) });
  // Also where conta has been used before.
  await one.sh(
    "chown -R 1234 data . ../one.cache; chown -R 0 .git; rm data/a .git/conta/state.json",
  );
  await w.ok("sync", { ...one.options, under: asUser(1234) });
  const three = await Clone.of(w, "three", "rm -r .git; echo 'gitdir: ../gone' > .git; conta sync");
  assert.deepEqual([two.files(), three.files()], [one.files(), one.files()]);
}, ["git", "root", "setpriv"]);

e2e("a clone writes only to the stores that its user has accepted", async (w) => {
  const theirs = await Interceptor.start(w, plainPut(new Map()));
  const one = await Clone.start(w, FILES);
  const two = await Clone.of(w, "two");
  const refusal = /sends content to http.*which this clone has not accepted[^]*conta store trust/;
  await pullRequest(
    w,
    one,
    `${withStoreFirst(theirs.url)}; sed -i 's/data\\/a/data\\/x/' conta.sha256`,
  );
  assert.match((await one.sh("if git push -q origin pr; then exit 1; fi")).err, refusal);
  await one.sh("git switch -q pr");
  for (const command of ["push", "push --all"]) await one.fails(command, 1, refusal);
  assert.match((await one.ok("store list")).err, /does not write to http/);
  assert.equal(theirs.requests.length, 0);

  // Nor does a project that the commit brings have a first use of its own.
  await one.sh("mkdir sub; cp conta.toml sub; echo -n s > sub/s; conta -C sub add s");
  await one.fails("-C sub push", 1, refusal);

  assert.equal((await one.ok("store trust")).out, `${theirs.url}  (new)\n${w.path("store")}\n`);
  await one.sh("git push -q origin pr");
  assert.equal(theirs.seen(/^PUT \/o\//).length, 2);
  await one.sh(`conta store remove ${theirs.url}; git checkout -q conta.toml`);
  await one.fails("push", 1, refusal);

  // Where a hook is the first use, it is the commit before that counts.
  await two.sh("rm -r .git/conta; git fetch -q; git switch -q pr");
  await two.fails("push", 1, refusal);
}, GIT);

e2e(
  "first use accepts the stores of each project in the clone, but no link or copied record",
  async (w) => {
    await w.sh(
      `git init -qb main --bare origin.git; git clone -q origin.git one; cd one; mkdir a b
    for p in a b; do printf '[[store]]\nurl = "shared"\n' > $p/conta.toml; done
    printf '[[store]]\nurl = ".git/refs"\n' > conta.toml; git add -A; git commit -qm first`,
      { env: GIT_ENV },
    );
    const one = new Clone(w, "one");
    await one.sh(
      "conta -C a status; cd b; echo x > x; conta add x; conta object put shared x; conta push",
    );
    await one.fails("push", 1, /has not accepted/);
    await one.sh("mkdir ../public; ln -s ../../public a/shared");
    await one.fails("-C a push", 1, /has not accepted/);

    await w.sh("mkdir p; conta -C p store add $PWD/store; conta -C p push; cp -a p unpacked");
    await w.fails("-C unpacked push", 1, /has not accepted/);
  },
  GIT,
);

e2e("a store that is not accepted learns no hash of the user's own files", async (w) => {
  const theirs = await Interceptor.start(w, plainPut(new Map()));
  const one = await Clone.start(w, FILES);
  await pullRequest(
    w,
    one,
    `${withStoreFirst(theirs.url)}; echo '${sha256("a")}  pin' >> conta.sha256`,
  );
  await one.sh("echo -n 1234 > pin; git switch -q pr");
  await one.fails("sync", 1, /pin: was edited, and its pin has changed too/);
  assert.deepEqual([theirs.seen(new RegExp(sha256("1234"))), one.text("pin")], [[], "1234"]);
}, GIT);

e2e("a plain push sends only what was added in this clone, or came from its URL", async (w) => {
  const host = w.host();
  host.files.set("/real", "public").set("/synced", "synced").set("/lie", "something else");
  const one = await Clone.start(w, FILES);
  // Another project on this machine, whose files are in the same cache.
  await one.sh(`mkdir -p ../private; cd ../private; echo -n secret > s; echo -n hush > h
    conta store add ../private.store; conta add s h; conta push`);
  const pins = [
    `${sha256("secret")}  data/s`,
    `#url ${host.url}/lie\n${sha256("hush")}  data/h`,
    `#url ${host.url}/synced\n${sha256("synced")}  data/synced`,
  ];
  await pullRequest(w, one, `echo '${pins.join("\n")}' >> conta.sha256`);
  await one.sh(
    `git switch -q pr; printf '#url ${host.url}/real\n${sha256("public")}  real\n' >> conta.sha256
    cp data/s data/renamed; echo -n mine > data/mine; conta add`,
  );
  host.files.delete("/synced");
  const { err } = await one.fails(
    "push",
    1,
    /data\/renamed: has no good copy in the store, and was not added in this clone/,
  );
  assert.match(err, /data\/h: cannot fetch/);
  await one.sh("git commit -qam more; if git push -q origin pr; then exit 1; fi");
  const stored = (...texts) => ["a", "b", "mine", "public", "synced", ...texts].map(sha256).sort();
  assert.deepEqual(w.stored(), stored());

  assert.match(
    (await one.ok("push data/s")).err,
    /pushed 1 file .* Not added in this clone:\n {2}data\/s\n/,
  );
  await one.sh("conta push --to ../stick; conta push --all");
  assert.deepEqual(
    [w.stored("stick"), w.stored()],
    Array(2).fill(stored("secret", "hush")),
  );
}, GIT);

e2e("a mirror holds the present pins, and with --all every ref's history", async (w) => {
  const host = w.host();
  host.files.set("/old", "old");
  const one = await Clone.start(w, FILES);
  await one.commit(`echo -n removed > data/oops; echo 'old ${sha256("old")}' > ../registry
    conta import pooch ../registry --base-url ${host.url}`);
  await one.commit("rm data/oops; conta rm old");
  await one.commit("git switch -qc side; echo -n side > data/side");
  await one.sh("git switch -q main; conta push --to ../stick; conta push --all --to ../whole");
  assert.deepEqual(w.stored("stick"), ["a", "b"].map(sha256).sort());
  assert.deepEqual(w.stored("whole"), ["a", "b", "old", "removed", "side"].map(sha256).sort());
}, GIT);

e2e(
  "a token or a chosen profile reaches an endpoint from conta.toml only once it is trusted",
  async (w) => {
    const server = await Interceptor.start(w, () => ({ status: 403 }));
    w.write(
      ".home/.aws/credentials",
      `[prod]
aws_access_key_id = prod-id\naws_secret_access_key = s\naws_session_token = prod-token
[plain]\naws_access_key_id = plain-id\naws_secret_access_key = s
[sso]\ncredential_process = echo '{"AccessKeyId":"sso-id","SecretAccessKey":"s","SessionToken":"sso-token"}'`,
    );
    const keys = { AWS_ACCESS_KEY_ID: "env-id", AWS_SECRET_ACCESS_KEY: "s" };
    const withToken = { ...keys, AWS_SESSION_TOKEN: "env-token" };
    // The file's profile, the environment, and what is sent before and after `store trust`.
    const cases = [
      ["prod", {}, "", "prod-id prod-token"],
      ["plain", {}, "", "plain-id"],
      ["absent", { AWS_PROFILE: "prod" }, "", "prod-id prod-token"],
      ["absent", { AWS_PROFILE: "sso" }, "", "sso-id sso-token"],
      ["absent", withToken, "", "env-id env-token"],
      ["prod", keys, "env-id", "env-id"],
      ["plain", { AWS_PROFILE: "plain" }, "plain-id", "plain-id"],
      [
        "absent",
        { ...withToken, AWS_ENDPOINT_URL: server.url },
        "env-id env-token",
        "env-id env-token",
      ],
    ];
    for (const [at, [profile, variables, before, after]] of cases.entries()) {
      w.write(
        `${at}/conta.toml`,
        `[[store]]\nurl = "s3://b/p"\nendpoint = "${server.url}"\nprofile = "${profile}"`,
      );
      w.write(`${at}/conta.sha256`, `${sha256("a")}  a\n`);
      const options = { cwd: `${at}`, env: { ...GIT_ENV, ...variables } };
      const sentBy = async (command, advice) => {
        server.requests.length = 0;
        await w.fails(command, 1, advice ? /conta store trust/ : /was signed with/, options);
        const sent = server.requests.map(({ headers }) =>
          [/=([\w-]+)\//.exec(headers.authorization)?.[1], headers["x-amz-security-token"]].join(
            " ",
          ).trim()
        );
        return [...new Set(sent)].join();
      };
      assert.equal(await sentBy("sync", before === ""), before, `case ${at}`);
      await w.ok("store trust", options);
      assert.equal(await sentBy("sync", false), after, `case ${at}`);
    }
  },
);

e2e("a commit cannot divert the writes to a bucket that the user names", async (w) => {
  const [ours, theirs] = await Promise.all(
    [1, 2].map(() => Interceptor.start(w, plainPut(new Map()))),
  );
  Object.assign(w.env, {
    AWS_ACCESS_KEY_ID: "id",
    AWS_SECRET_ACCESS_KEY: "s",
    AWS_ENDPOINT_URL: ours.url,
  });
  const one = await Clone.start(w, FILES, "s3://b/p");
  const toml = one.text("conta.toml");
  await one.sh("echo -n c > data/c; conta add");
  for (const url of ["s3://b/p/o", "s3://b"]) {
    one.write({ "conta.toml": `${toml}[[store]]\nurl = "${url}"\nendpoint = "${theirs.url}"\n` });
    for (const command of ["push", "push --to s3://b/p", "object put s3://b/p data/c"]) {
      await one.fails(command, 1, /conta\.toml says where s3:\/\/b.* has not accepted/);
    }
  }
  assert.equal(theirs.requests.length, 0);
}, GIT);

e2e(
  "an archive's .conta can neither claim another project's file nor lead elsewhere",
  async (w) => {
    const p = new Clone(w, "p");
    const state = { format: 1, unpushed: [sha256("secret")], held: [["s", sha256("secret"), ""]] };
    p.write({
      "conta.toml": '[[store]]\nurl = "../theirs"',
      "conta.sha256": `${sha256("secret")}  s\n`,
    });
    p.write({ ".conta/state.json": JSON.stringify(state) });
    await p.sh(
      "mkdir ../private; cd ../private; echo -n secret > s; conta add s; conta path s; conta -C ../p sync; conta object put ../theirs conta.toml",
    );
    await p.fails("push", 1, /was not added in this clone/);
    await p.sh("rm -r .conta; ln -s ../private .conta");
    await p.fails("sync", 1, /must be a folder of conta's own/);
  },
);

e2e("a project without git keeps what it added when it moves into a clone", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(
    "mkdir ../p; cd ../p; echo -n x > x; conta store add $PWD/../store; conta add x; mv ../p ../one",
  );
  assert.match((await one.ok("-C p push")).err, /pushed 1 file/);
  assert.equal(w.exists("one/p/.conta"), false);
}, GIT);

e2e(
  "a push reads history whatever git's pathspec mode, and refuses a part of it or a huge file",
  async (w) => {
    const one = await Clone.start(w, FILES);
    for (const text of [1, 2]) await one.commit(`echo -n ${text} > data/v`);
    await one.sh(
      "GIT_LITERAL_PATHSPECS=1 git push -q; git clone -q --depth 1 file://$PWD ../shallow",
    );
    assert.equal(w.stored().length, 4);
    await new Clone(w, "shallow").fails("push --all --to ../stick", 1, /is shallow/);
    const { err } = await one.sh(
      `git switch -qc huge; head -c 5M /dev/zero | tr '\\0' '#' >> conta.toml
    git commit -qam huge 2> /dev/null; if git push -q origin huge; then exit 1; fi`,
    );
    assert.match(err, /conta\.toml" is over its limit of 4\.0 MiB/);
  },
  GIT,
);

e2e("conta writes no settings that it would refuse to read", async (w) => {
  w.write("conta.toml", "#".repeat(4 * 1024 * 1024 - 1));
  await w.fails("store add ../store", 1, /over its limit/);
  await w.ok("status");
});

e2e("hooks are not installed through a committed link", async (w) => {
  const one = await Clone.start(w, FILES);
  await one.sh(
    "mkdir ../bin; ln -s ../bin .hooks; git add .hooks; git config core.hooksPath .hooks",
  );
  await one.fails("hooks install", 1, /a committed link that leaves the working tree/);
  assert.deepEqual(w.files("bin"), []);
  await one.sh("git rm -qf --cached .hooks; conta hooks install");
}, GIT);

e2e(
  "neither a patch's .conta nor a folder's name makes a push send another project's file",
  async (w) => {
    const one = await Clone.start(w, FILES);
    await one.sh("mkdir ../private; cd ../private; echo -n secret > s; conta add s; conta path s");
    one.write({
      ".conta/state.json": JSON.stringify({ format: 1, unpushed: [sha256("secret")] }),
      "conta.sha256": `${one.text("conta.sha256")}${sha256("secret")}  data/s\n`,
    });
    for (const command of ["push", "push data", "push ."]) {
      await one.fails(
        command,
        1,
        /not added in this clone/,
      );
    }
  },
  GIT,
);

e2e("push --all follows a project's folder through its renames", async (w) => {
  const one = new Clone(w, "one");
  one.write({ "p/x": "1" });
  await one.sh(`git init -qb main; conta -C p store add $PWD/../store
    for version in 1 2; do echo -n $version > p/x; conta -C p add x; git add -A; git commit -qm $version; done
    git mv p q; git commit -qm q; git mv q r; git commit -qm r; conta -C r push --all --to ../../stick`);
  assert.deepEqual(w.stored("stick"), ["1", "2"].map(sha256).sort());
}, GIT);
