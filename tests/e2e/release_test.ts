// How conta reaches a machine: the archive, the install task, the action and the workflows.
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { blob, sha256 } from "../support/blobs.ts";
import { blocks } from "../support/docs.ts";
import { e2e, PROJECT } from "../support/world.ts";

const SYSTEM = { RUNNER_OS: "Linux", RUNNER_ARCH: process.arch.toUpperCase() };
const ARCHIVE = `conta-linux-${process.arch}.tar.gz`;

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
    // Building needs the user's own package caches and settings.
    const env = { ...Deno.env.toObject(), PREFIX: w.path("prefix") };
    env.PATH = `${dirname(Deno.execPath())}:${env.PATH}`;
    await w.sh("deno task install; deno task package; cd dist; sha256sum -c SHA256SUMS", {
      cwd: "clone",
      env,
    });
    await w.sh(`mkdir releases; mv clone/dist releases/v1; rm -rf clone`);
    const releases = w.host();
    releases.root = w.path("releases");
    const { code, err, path } = await setUp(w, releases);
    assert.equal(code, 0, err);

    // Large enough to need the digest workers, which are a further entry point of the build.
    const large = blob("large", 25 << 20);
    w.store([large]);
    for (const conta of ["prefix/bin/conta", `${path}/conta`]) {
      await w.sh(`rm -rf cache; ${conta} get ${large.sha256} > file`);
      assert.ok(w.read("file").equals(large.bytes));
    }
  },
  ["linux", "git", "npx", "curl", "openssl"],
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
    await refuses({ VERSION: "main" }, /set the input version/);
    await refuses({ RUNNER_OS: "Windows" }, /no release for Windows/);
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
    await w.sh(`actionlint; shellcheck .github/actions/setup/install.sh '${PROJECT}/.ci/run'`);
  },
  ["actionlint", "shellcheck", "git"],
  true,
);
