// A team's jobs in a git repository, against git-lfs, DVC and s5cmd.
import { noise, sha256 } from "../support/blobs.ts";
import { GIT_ENV } from "../support/projects.ts";
import { startSeaweed, WRITER } from "../support/servers.ts";
import {
  type Contestant,
  csv,
  EXECUTABLE,
  isWanted,
  MIB,
  models,
  type Rig,
  ROUNDS,
  table,
  writeHuge,
} from "./rig.ts";

const SAME = (folder: string): string => `diff -r data ${folder}/data`;

/** 2,000 files of 20 to 80 KB in 40 folders, and four of 25 MiB. */
export function writeTree(rig: Rig): void {
  const data = models(210 * MIB);
  let offset = 0;
  const take = (size: number): Buffer => data.subarray(offset, offset += size);
  for (let at = 0; at < 2000; at++) {
    rig.write(`data/${at % 40}/${at}.bin`, take(20_000 + at * 7919 % 60_001));
  }
  for (let at = 0; at < 4; at++) rig.write(`data/large-${at}.bin`, take(25 * MIB));
}

export async function team(rig: Rig): Promise<void> {
  Object.assign(rig.env, GIT_ENV, WRITER, { DVC_NO_ANALYTICS: "1", AWS_REGION: "us-east-1" });
  rig.write(".home/.gitconfig", "[init]\ndefaultBranch = main\n[gc]\nauto = 0\n");
  await rig.sh("git lfs install --skip-repo");
  table("Case", "Peer", "Bun / peer", "Deno / peer", "Target");
  writeTree(rig);
  await againstLfs(rig, "the tree", ["0.5 / 0.75", "0.6 / 0.75"], ROUNDS);
  await againstDvc(rig);
  await againstS5cmd(rig, "the tree", ["0.6 / 0.75", "1.25 / 1.5"]);

  await rig.sh("rm -r data");
  for (let at = 0; at < 5000; at++) {
    rig.write(`data/${at % 50}/${at}.txt`, `${at} ${sha256(`${at}`)}\n`);
  }
  await againstLfs(rig, "5,000 tiny files", ["0.25 / 0.4", "0.4 / 0.5"], Math.min(ROUNDS, 3));
  await againstS5cmd(rig, "5,000 tiny files", ["0.25 / 0.3", "0.75 / 0.75"]);
  await rig.sh("rm -r data");
  rig.write("data/noise", noise(400 * MIB, "noise"));
  await againstLfs(rig, "400 MiB of noise", ["", ""], Math.min(ROUNDS, 3));
  await rig.sh("rm -r data");
  rig.write("data/table.csv", csv(400 * MIB));
  await againstLfs(rig, "400 MiB of text", ["", ""], Math.min(ROUNDS, 3));
  if (!isWanted("`add` and `push` one file of 2 GiB")) return;
  await rig.sh("rm -r data");
  await writeHuge(rig, "data/huge");
  await againstLfs(rig, "one file of 2 GiB", ["0.75 / 1.0", ""], Math.min(ROUNDS, 3));
}

/** A repository `name` with the data in it, old enough for git and conta to trust what they hash. */
function fresh(name: string): string {
  return `rm -rf ${name} ${name}.git ${name}.store cache; git init -q --bare ${name}.git; git init -q ${name}
    git -C ${name} remote add origin "file://$PWD/${name}.git"; cp -r data ${name}/; sleep 3`;
}

async function againstLfs(
  rig: Rig,
  what: string,
  targets: string[],
  rounds: number,
): Promise<void> {
  const publish = "git add -A; git commit -qm data; git push -q origin main";
  const lfsPush: Contestant = {
    prepare: `${fresh("lfs")}; cd lfs; git lfs track 'data/**'`,
    command: `(cd lfs; ${publish})`,
  };
  const ourPush = (conta: string): Contestant => ({
    prepare: `${fresh("ours")}; conta -C ours store add $PWD/ours.store`,
    command: `(${rig.forHooks(conta)}; cd ours; ${conta} add data; ${publish})`,
    check: "conta -C ours status --remote | grep -q '^Up to date'",
  });
  if (
    !isWanted(
      `\`add\` and \`push\` ${what}`,
      `Clone and \`sync\` ${what} from a folder`,
      "`status`",
    )
  ) return;
  await rig.compare(
    `\`add\` and \`push\` ${what}`,
    targets[0],
    lfsPush,
    ourPush,
    Math.min(rounds, 5),
  );
  if (!isWanted(`\`add\` and \`push\` ${what}`)) {
    for (const each of [lfsPush, ourPush(EXECUTABLE)]) {
      await rig.time(each);
    }
  }
  const cloning = { prepare: "rm -rf clone cache", check: SAME("clone") };
  await rig.compare(
    `Clone and \`sync\` ${what} from a folder`,
    targets[1],
    { ...cloning, command: "git clone -q file://$PWD/lfs.git clone" },
    (conta) => ({ ...cloning, command: `git clone -q ours.git clone; ${conta} -C clone sync` }),
    rounds,
  );
}

async function againstDvc(rig: Rig): Promise<void> {
  if (!isWanted("`status`")) return;
  await rig.sh(
    `${
      fresh("dvc")
    }; cd dvc; dvc init -q; dvc config core.analytics false; dvc config core.check_update false
    dvc config core.site_cache_dir $PWD/../dvc.site; dvc add -q data; dvc status; cd ..; git -C lfs status; conta -C ours status`,
  );
  const ours = (conta: string): Contestant => ({
    command: `${conta} -C ours status`,
    repeat: 5,
    check: "grep -q '^Up to date' stdout",
  });
  const dvc = { command: "(cd dvc; dvc status)", check: "grep -q 'up to date' stdout" };
  await rig.compare("`status`, nothing changed", "0.1 / 0.25", dvc, ours);
  await rig.compare("`status`, against `git status`", "aim: 2", {
    command: "git -C lfs status",
    repeat: 5,
  }, ours);
}

async function againstS5cmd(rig: Rig, what: string, targets: string[]): Promise<void> {
  const [pushing, syncing] = [`\`push\` ${what} to S3`, `Clone and \`sync\` ${what} from S3`];
  if (!isWanted(pushing, syncing)) return;
  rig.env.AWS_ENDPOINT_URL = rig.env.S3_ENDPOINT_URL ??= await startSeaweed(rig);
  // A new prefix each time, so that every file is missing there.
  const prefix = "s3://team-data/$(cat prefix)";
  const newPrefix = "echo $EPOCHREALTIME > prefix";
  await rig.sh(`${fresh("ours")}; conta -C ours add data; cp -a ours/.git/conta added`);
  await rig.compare(
    pushing,
    targets[0],
    {
      prepare: newPrefix,
      command: `s5cmd cp data ${prefix}/`,
      check: `[ $(s5cmd ls "${prefix}/*" | wc -l) = $(find data -type f | wc -l) ]`,
    },
    (conta) => ({
      prepare: `${newPrefix}; rm -rf cache ours/.git/conta; cp -a added ours/.git/conta
        sed -i '/^..store/,$d' ours/conta.toml; conta -C ours store add ${prefix}`,
      command: `${conta} -C ours push`,
      check: "conta -C ours status --remote | grep -q '^Up to date'",
    }),
    Math.min(ROUNDS, 5),
  );
  await rig.sh(
    `${newPrefix}; s5cmd cp data ${prefix}/s5/; rm -r added; sed -i '/^..store/,$d' ours/conta.toml
    conta -C ours store add ${prefix}/conta; cd ours; conta push --all
    git add -A; git commit -qm data; git push -q origin main`,
  );
  const cloning = { prepare: "rm -rf clone cache", check: SAME("clone") };
  await rig.compare(syncing, targets[1], {
    ...cloning,
    command: `s5cmd cp "${prefix}/s5/*" clone/`,
  }, (conta) => ({
    ...cloning,
    command: `git clone -q ours.git clone; ${conta} -C clone sync`,
  }), Math.min(ROUNDS, 5));
}
