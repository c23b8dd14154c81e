// How conta reaches a machine: the archive, the install task, the action and the workflows.
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { blob, sha256 } from "../support/blobs.ts";
import { blocks } from "../support/docs.ts";
import { e2e, PROJECT } from "../support/world.ts";

const SYSTEM = { RUNNER_OS: "Linux" };
const ARCHIVE = `conta-linux-${process.arch}.tar.gz`;
/** Building needs the user's own package caches and settings. */
const BUILDING = {
  ...Deno.env.toObject(),
  PATH: `${dirname(Deno.execPath())}:${Deno.env.get("PATH")}`,
};

/** Runs the action's script as a runner would, and gives what it told the runner. */
async function setUp(w, host, env = {}) {
  const files = Object.fromEntries(
    ["PATH", "ENV", "OUTPUT"].map((name) => [`GITHUB_${name}`, w.write(`runner/${name}`, "")]),
  );
  const inputs = { VERSION: "v1", RELEASES: host.url, SHA256: "", TOKEN: "", CACHE: "false" };
  const result = await w.spawn(["bash", `${PROJECT}/.github/actions/setup/install.sh`], {
    env: { ...SYSTEM, RUNNER_TEMP: w.path("runner"), ...files, ...inputs, ...env },
  }).done;
  const [path, variables, outputs] = Object.values(files).map(w.text);
  return { ...result, path: path.trim(), variables, outputs };
}

e2e(
  "a clone installs and packages an executable that does the main job elsewhere",
  async (w) => {
    // The files as they are now, so that uncommitted work is tested too.
    await w.sh(`mkdir origin; git -C '${PROJECT}' ls-files -co --exclude-standard |
    tar -C '${PROJECT}' -c --ignore-failed-read -T - | tar -x -C origin
    cd origin; git init -q; git add -A; git -c user.name=test -c user.email=test@example.org commit -qm all
    git clone -q "file://$PWD" ../clone`);
    const env = { ...BUILDING, PREFIX: w.path("prefix"), DENO_INSTALL_ROOT: w.path("global") };
    const [fromSource] = /deno install -g [^`]*/.exec(w.text("clone/docs/install.md"));
    await w.sh(
      `${fromSource}; deno task install; deno task package; cd dist; sha256sum -c SHA256SUMS`,
      { cwd: "clone", env },
    );
    // Large enough to need the worker, which is a further entry point of each build.
    const large = blob("large", 25 << 20);
    w.store([large]);
    async function doesTheMainJob(conta) {
      await w.sh(`rm -rf cache p; mkdir -p p/data; cd p; ${conta} get ${large.sha256} > data/file
        ${conta} store add ../objects; ${conta} add data; ${conta} push; rm -r data ../cache; ${conta} sync`);
      assert.ok(w.read("p/data/file").equals(large.bytes));
    }
    await doesTheMainJob(w.path("global/bin/conta"));

    await w.sh(`mkdir releases; mv clone/dist releases/v1; rm -rf clone`);
    const releases = w.host();
    releases.root = w.path("releases");
    const { code, err, path } = await setUp(w, releases, { BUILD: "bun" });
    assert.equal(code, 0, err);
    for (const conta of [w.path("prefix/bin/conta"), `${path}/conta`]) await doesTheMainJob(conta);
  },
  ["linux", "git", "npx", "curl"],
  true,
);

e2e(
  "the action refuses a wrong archive, and caches only on request",
  async (w) => {
    await w.sh(`tar -czf ${ARCHIVE} -C .bin conta`);
    const host = w.host();
    const hash = sha256(w.read(ARCHIVE));
    host.files.set(`/v1/${ARCHIVE}`, w.read(ARCHIVE)).set(
      "/v1/SHA256SUMS",
      `${hash}  ${ARCHIVE}\n`,
    );
    for (
      const [env, cache] of [
        [{ SHA256: hash.toUpperCase(), CACHE: "true" }, true],
        [{ CACHE: "auto" }, false],
        [{ TOKEN: "secret@host" }, false],
        [{ HF_TOKEN: "secret" }, false],
        [{ TOKEN: "secret@host", CACHE: "true" }, true],
      ]
    ) {
      const { outputs, variables, err } = await setUp(w, host, env);
      assert.equal(outputs, `cache=${cache}\nfolder=${w.cache}\n`, err);
      assert.equal(variables, env.TOKEN ? "CONTA_AUTH_TOKENS=secret@host\n" : "");
    }
    assert.match(
      w.text(`${PROJECT}/.github/actions/setup/action.yml`),
      /^ {2}cache:\n( {4}.*\n)+ {4}default: "false"/m,
    );
    const refuses = async (env, message) => {
      const { code, err, path } = await setUp(w, host, env);
      assert.deepEqual([code, path], [1, ""]);
      assert.match(err, message);
    };
    await refuses({ SHA256: sha256("other") }, /has the SHA-256/);
    await refuses({ VERSION: "main" }, /give the tag of a release/);
    host.files.set("/v1/SHA256SUMS", "");
    await refuses({}, /has the SHA-256/);
  },
  ["linux", "curl", "openssl"],
  true,
);

e2e(
  "the workflows, the docs' too, pass actionlint, and the scripts shellcheck",
  async (w) => {
    await w.sh(`git init -q; cp -r '${PROJECT}/.github' .`);
    for (const page of ["publishing", "recipes"]) {
      // As a local action, so that its inputs are checked as well.
      const workflow = blocks(`docs/${page}.md`, "yaml")[0].replace(/OWNER\/conta(\S+)@\S+/, ".$1");
      w.write(`.github/workflows/${page}.yml`, workflow);
    }
    await w.sh(
      `actionlint; shellcheck '${PROJECT}/install.sh' .github/actions/setup/install.sh '${PROJECT}/.ci/run'`,
    );
  },
  ["actionlint", "shellcheck", "git"],
  true,
);

e2e(
  "install.sh picks the platform, and installs nothing that does not start",
  async (w) => {
    const host = w.host();
    host.root = w.path("releases");
    const platforms = [
      ["Linux", "aarch64", "GNU libc", "conta-linux-arm64", "conta"],
      ["Linux", "x86_64", "musl libc", "conta-bun-linux-x64-musl", "conta"],
      ["Darwin", "arm64", "", "conta-macos-arm64", "conta"],
      ["MINGW64_NT-10.0", "x86_64", "", "conta-windows-x64", "conta.exe"],
      ["Darwin", "x86_64", "", "conta-macos-x64", "conta"],
    ];
    for (const [, , , name, program] of platforms) {
      w.write(
        `build/${program}`,
        name === "conta-macos-x64" ? "\x7fELF, cut short" : `#!/bin/sh\necho ${name}\n`,
        0o755,
      );
      await w.sh(`mkdir -p releases/latest/download; cd releases/latest/download
      tar -czf ${name}.tar.gz -C ../../../build ${program}; sha256sum *.tar.gz > SHA256SUMS`);
    }
    const install = (system, processor, libc) => {
      w.write(
        ".bin/uname",
        `#!/bin/sh\nif [ "$1" = -s ]; then echo ${system}; else echo ${processor}; fi\n`,
        0o755,
      );
      w.write(".bin/ldd", `#!/bin/sh\necho ${libc} >&2; exit 1\n`, 0o755);
      return w.spawn(["sh"], {
        stdin: w.read(`${PROJECT}/install.sh`),
        env: { CONTA_RELEASES: `${host.url}/download` },
      }).done;
    };
    for (const [system, processor, libc, name, program] of platforms.slice(0, -1)) {
      const { code, err } = await install(system, processor, libc);
      assert.deepEqual(
        [code, w.text(`.home/.local/bin/${program}`).includes(name)],
        [0, true],
        err,
      );
    }
    const before = w.contents(".home/.local/bin");
    for (
      const [system, message] of [["Darwin", /does not start/], [
        "FreeBSD",
        /no release for FreeBSD/,
      ]]
    ) {
      const { code, err } = await install(system, "x86_64", "");
      assert.deepEqual(
        [code, message.test(err), w.contents(".home/.local/bin")],
        [1, true, before],
        err,
      );
    }
  },
  ["linux", "curl"],
  true,
);

// The output is built on a stand-in for Deno's runtime, so it is never run.
e2e(
  "the flags of deno compile embed the worker and the product's packages, and no test package",
  async (w) => {
    const { tasks: { compile }, imports } = JSON.parse(w.text(`${PROJECT}/deno.json`));
    const env = { ...BUILDING, DENORT_BIN: "/bin/true", NO_COLOR: "1" };
    const { out, err } = await w.sh(compile.replace("dist/conta", w.path("stand-in")), {
      cwd: PROJECT,
      env,
    });
    const embedded = Object.keys(imports).filter((name) => (out + err).includes(`─ ${name}/`));
    assert.deepEqual(Object.keys(imports).filter((name) => !embedded.includes(name)), [
      "fast-check",
      "husky",
      "playwright-core",
    ]);
    const bytes = w.read("stand-in");
    assert.ok(
      bytes.includes("The far side of threads.ts") && bytes.length < 8_000_000,
      `${bytes.length} bytes`,
    );
    assert.ok(bytes.includes('"code_cache_key":null'));
  },
  ["linux"],
  true,
);
