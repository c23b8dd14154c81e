import assert from "node:assert/strict";
import { COMMANDS } from "../../lib/cli/table.ts";
import { blob, entry, serveBlobs, serveIndex } from "../support/blobs.ts";
import { e2e, until } from "../support/world.ts";

e2e("every command has help with an example, and there is a version", async (w) => {
  const overview = (await w.ok("--help")).out;
  for (const { name } of COMMANDS) {
    assert.match(
      (await w.ok(`${name} --help`)).out,
      new RegExp(`^Usage: conta ${name}[^]*Example:\\n.*conta `),
    );
    assert.ok(overview.includes(`  ${name} `));
  }
  assert.match((await w.ok("help pack")).out, /pack checkout/);
  assert.match((await w.ok("--version")).out, /^conta \d+\.\d+\.\d+\n$/);
});

e2e("wrong usage exits 2 and says what was probably meant", async (w) => {
  const hash = "ab".repeat(32);
  for (
    const [args, message, env] of [
      [[], /give a command/],
      ["cache", /cache prune/],
      ["gte x", /Did you mean "get"/],
      ["cache purne", /Did you mean "cache prune"/],
      ["prune", /Did you mean "cache prune"/],
      [`${hash}0`, /is not a command/],
      ["sync --chekc", /Did you mean "--check"/],
      ["get", /needs <ref>/],
      [["get", ""], /empty argument/],
      [`get ${hash} file`, /takes <ref>/],
      [`get ${hash} -o`, /needs a value/],
      ["get ABCDEF12", /conta search ABCDEF12/],
      [`get ${hash.slice(1)}g`, /conta search/],
      [`-j 0 get ${hash}`, /-j is "0"/],
      ["-C absent build", /cannot enter "absent"/],
      [`get ${hash}`, /CONTA_TIMEOUT is "soon"/, { CONTA_TIMEOUT: "soon" }],
    ]
  ) await w.fails(args, 2, message, { env });
});

e2e("an option before the command may be spelled in any usual way", async (w) => {
  w.write("subj/.keep", "");
  for (
    const spelling of [
      "-C subj",
      "-Csubj",
      "-qC subj",
      "-qCsubj",
      "--directory subj",
      "--directory=subj",
    ]
  ) {
    const { out } = await w.ok(`${spelling} cache dir`, { env: { CONTA_CACHE: "here" } });
    assert.equal(out, `${w.dir}/subj/here\n`);
  }
});

e2e("a .env in the working directory is not read", async (w) => {
  w.write(".env", "CONTA_TIMEOUT=soon\n");
  w.write("bunfig.toml", 'preload = ["./absent.js"]\n');
  await w.ok("cache dir");
});

e2e(
  "search matches words in any order and case, or a hash prefix, and fetches the index once",
  async (w) => {
    const blobs = [
      blob("Straße Train-10.glb", 2048),
      blob("strasse train-9.glb", 10),
      blob("other\x1b[2J", 5),
    ];
    const host = w.host();
    const entries = blobs.map((each) => ({
      ...entry(each),
      first_indexed_at: "2026-10-10T18:42:00Z",
    }));
    w.env.CONTA_INDEX = serveIndex(host, { shards: { main: serveBlobs(host, blobs) }, entries });
    const found = async (words) => JSON.parse((await w.ok(`search --json ${words}`)).out);
    assert.deepEqual(await found("TRAIN strasse"), [entries[1], entries[0]]);
    assert.deepEqual(await found(blobs[2].sha1.slice(0, 6).toUpperCase()), [entries[2]]);
    assert.deepEqual(await found(`sha256:${blobs[0].sha256}`), [entries[0]]);
    assert.deepEqual(await found("train absent"), []);
    assert.equal(host.requests.length, 2);
    await w.gets(blobs[0]);
    assert.equal(
      (await w.ok("search")).out,
      [
        `${blobs[2].sha256}      5 B  2026-10-10  -       other\\u001b[2J\n`,
        `${blobs[1].sha256}     10 B  2026-10-10  -       strasse train-9.glb\n`,
        `${blobs[0].sha256}  2.0 KiB  2026-10-10  cached  Straße Train-10.glb\n`,
      ].join(""),
    );
  },
);

e2e(
  "a log gets one plain line for a download, none with -q, and each request with -v",
  async (w) => {
    const blobs = ["a", "b", "c"].map((name) => blob(name));
    w.store(blobs).data.script = () => ({ pace: [6000, 50] });
    assert.match(
      (await w.gets(blobs[0])).err,
      /^conta: fetched a \(58.6 KiB in [\d.]+ s\) from [\d.:]+\n$/,
    );
    assert.equal((await w.ok(`get -q ${blobs[1].sha1}`)).err, "");
    assert.match((await w.ok(`get -v ${blobs[2].sha1}`)).err, /GET http:.*gz: 200/);
  },
);

/** Runs `command` in a terminal, and gives a way to read the screen with its colours. */
async function terminal(w, command) {
  const tmux = `tmux -S ${w.dir}/tmux.sock`;
  w.write("pane.sh", `${command}\necho finished; exec sleep 200`);
  await w.sh(`${tmux} new-session -d -x 70 -y 20 'bash pane.sh'`);
  w.cleanup.defer(() =>
    new Deno.Command("sh", { args: ["-c", `${tmux} kill-server`] }).outputSync()
  );
  return async () => (await w.sh(`${tmux} capture-pane -p -e -J`)).out;
}

e2e("a terminal shows progress with speed and time left, and keeps only the result", async (w) => {
  const large = blob(`long-${"name".repeat(30)}`, 3 << 20);
  const { promise, resolve } = Promise.withResolvers();
  w.store([large]).data.script = () => ({
    pace: [32_768, 50],
    stallAfter: 1 << 20,
    until: promise,
  });
  const screen = await terminal(
    w,
    `conta get ${large.sha256} -o out; conta get ${large.sha256}; NO_COLOR=1 conta gte`,
  );
  await until(async () =>
    /^\[=+ +\] +\d+% of 2\.\d MiB +[\d.]+ .iB\/s +[\d.]+ s left +long-\w+\s*$/.test(await screen())
  );
  resolve();
  await until(async () => (await screen()).includes("finished"));
  const lines = (await screen()).split("\n");
  assert.match(lines[0], /^conta: fetched long-/);
  assert.ok(
    lines[1].includes("\x1b[31m") && lines[1].includes("binary data would garble"),
    lines[1],
  );
  assert.match(lines[2], /^conta: "gte"/);
}, ["tmux"]);

e2e(
  "ingest, scan and cache verify show progress on a terminal",
  async (w) => {
    await w.sh(
      "conta init main store/data/{sha1} && head -c 40000000 /dev/zero > zeros && mkdir cache",
    );
    // Slow reads make the work long enough to watch on any machine.
    const slowly =
      "strace -f -o /dev/null -e trace=pread64 -e inject=pread64:delay_enter=10000 conta";
    const screen = await terminal(
      w,
      `${slowly} ingest --no-gzip main store zeros; ${slowly} scan main store; cp store/data/* cache; ${slowly} cache verify`,
    );
    for (const label of ["ingesting", "scanning", "verifying"]) {
      await until(
        async () => new RegExp(`% of.*/s.*left +${label}`).test(await screen()),
        label,
      );
    }
  },
  ["tmux", "strace"],
  true,
);

e2e("bash completes commands, subcommands and options", async (w) => {
  const complete = async (...words) =>
    (await w.sh(
      `set +eu; source <(conta completions bash); COMP_WORDS=(conta ${
        words.join(" ")
      }); COMP_CWORD=${words.length}; _conta; echo "\${COMPREPLY[@]}"`,
    )).out;
  assert.deepEqual([
    await complete("s"),
    await complete("-q", "cache", "p"),
    await complete("sync", "x", "--c"),
  ], ["sync search status store scan site\n", "prune\n", "--check\n"]);
});

e2e(
  "fish completes commands, subcommands and options",
  async (w) => {
    const complete = async (line) =>
      (await w.sh(
        `fish -c 'conta completions fish | source; complete -C "conta ${line}"' | cut -f1`,
      )).out;
    assert.deepEqual([
      await complete("ref"),
      await complete("cache pr"),
      await complete("cache prune --max"),
    ], ["refresh\n", "prune\n", "--max-size\n"]);
  },
  ["fish"],
  true,
);

e2e(
  "zsh completes commands, subcommands and options",
  async (w) => {
    w.write(
      ".home/.zshrc",
      "autoload compinit; compinit -u; source <(conta completions zsh); PS1='ready> '",
    );
    const screen = await terminal(w, "zsh -d");
    await until(async () => (await screen()).includes("ready>"));
    await w.sh(`tmux -S tmux.sock send-keys 'conta cac' Tab pr Tab '' --max Tab`);
    await until(async () => (await screen()).includes("conta cache prune --max-size"));
  },
  ["zsh", "tmux"],
  true,
);
