// What the hooks and the filter add to git's commands, against the same commands with git-lfs.
import { GIT_ENV } from "../support/projects.ts";
import { type Contestant, type Rig, table } from "./rig.ts";
import { writeTree } from "./team.ts";

const CHANGE = "head -c 50000 /dev/urandom > data/0/0.bin";

export async function git(rig: Rig): Promise<void> {
  Object.assign(rig.env, GIT_ENV);
  rig.write(".home/.gitconfig", "[init]\ndefaultBranch = main\n[gc]\nauto = 0\n");
  writeTree(rig);
  const history = (add: string): string => `
    commit() { ${add}; git add -A; git commit -qm "$1"; }
    commit data; git branch base
    for n in $(seq 200); do ${CHANGE}; commit $n; done
    git switch -q base; touch code; commit code; git switch -q main; git tag tip; sleep 3; git status`;
  await rig.sh(`git lfs install --skip-repo
    for name in lfs ours; do git init -q $name; cp -r data $name/; done
    (cd lfs; git lfs track 'data/**'; ${history(":")})
    (cd ours; conta store add ../store; ${history("conta add data")})`);

  function compare(
    name: string,
    script: string,
    more: Partial<Contestant> = {},
    theirs = script,
  ): Promise<void> {
    const inside = (folder: string, command: string, first = ":"): Contestant => ({
      ...more,
      prepare: `cd ${folder}; ${more.prepare ?? ":"}`,
      check: `cd ${folder}; ${more.check ?? ":"}`,
      command: `(${first}; cd ${folder}; ${command})`,
    });
    return rig.compare(
      name,
      "",
      inside("lfs", theirs),
      (conta) => inside("ours", script, rig.forHooks(conta)),
    );
  }
  table("Case", "git-lfs", "Bun / git-lfs", "Deno / git-lfs", "Target");
  await compare(
    "`conta status`, against `git status`",
    "conta status",
    { repeat: 5 },
    "git status",
  );
  await compare("`git status`", "git status", { repeat: 5 });
  await compare("`git add -A`, nothing changed", "git add -A", { repeat: 5 });
  const atTip = { prepare: "git switch -q main; git reset -q --hard tip; git status" };
  await compare("`git commit`, of code", "git commit -q --allow-empty -m x", atTip);
  const follows = { ...atTip, check: "[ ! -e conta.toml ] || conta sync --check" };
  await compare("`git switch`, one file changed", "git switch -q base", follows);
  await compare("`git reset --hard`, one file changed", "git reset -q --hard HEAD~", follows);
  await compare("`git rebase` of 20 such commits", "git rebase -qf HEAD~20", follows);
  await compare(
    "`conta log`, of 201 versions",
    "conta log data/0/0.bin",
    atTip,
    "git log data/0/0.bin",
  );
  await compare(
    "`conta diff`, of two commits",
    "conta diff HEAD~9 HEAD",
    atTip,
    "git diff HEAD~9 HEAD",
  );
}
