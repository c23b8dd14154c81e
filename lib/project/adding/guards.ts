// What stops `add` before it has changed anything: files that are likely not meant to be published.
import { ContaError } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import { firstFew, printable, quote } from "../../base/text.ts";
import { OpenFile } from "../../disk/open_file.ts";
import { relativeName } from "../../disk/paths.ts";
import { IGNORE_FILE, ignoredBelow } from "../../worktree/ignored.ts";
import { refuseLfsPointer } from "../../worktree/lfs_pointer.ts";
import { reservedProblem } from "../../worktree/names.ts";
import { quoteRaw, rawBytes } from "../../worktree/raw_names.ts";
import { SecretGuard } from "../../worktree/secrets.ts";
import { walk } from "../../worktree/walk.ts";
import { type Rule, samplesOfFolder } from "../git/rules.ts";
import { projectNameProblem } from "../pins/names.ts";
import type { Project } from "../project.ts";
import type { Candidate, Search } from "../files/search.ts";
import type { Workspace } from "../files/survey.ts";
import type { Claims } from "./claims.ts";
import type { Targets } from "./targets.ts";

/** The list must hold nothing that the next command would refuse to read. */
export function refuseBadNames(chosen: readonly Candidate[]): void {
  const findings = new Findings(false);
  for (const { name } of chosen) {
    const problem = projectNameProblem(name);
    if (problem) {
      findings.problems.add(
        `${quote(name)} cannot be pinned: as some system reads it, it ${problem}`,
      );
    }
  }
  findings.throwIfAny(`Nothing was pinned. Rename those, or list them in ${IGNORE_FILE}.`);
}

export function refuseSecrets(
  project: Project,
  chosen: readonly Candidate[],
  allowSecrets: boolean,
): void {
  const guard = new SecretGuard(allowSecrets);
  for (const { name, stats } of chosen) {
    if (!guard.checkBelow(project.root, name, stats) || !stats.isDirectory()) continue;
    const isIgnored = ignoredBelow(project.path(name), project.root);
    for (
      const entry of walk(project.path(name), (entry) => !guard.check(entry, project.root, false))
    ) {
      if (!isIgnored(entry) && !reservedProblem(rawBytes(entry.name).toString())) continue;
      throw new ContaError(
        `${quote(name)} is pinned as a whole, so it cannot leave out ${
          quoteRaw(entry.path)
        }: move that out`,
      );
    }
  }
  guard.throwIfAny();
}

/** A file that git is told to ignore, where its neighbours are not, is often a secret. */
export function refuseSingledOut(
  { project, copy }: Workspace,
  chosen: readonly Candidate[],
  { targets, claims, search }: { targets: Targets; claims: Claims; search: Search },
): void {
  const hits = new Map<Rule, string[]>();
  const ruleFor = (name: string, samples: readonly string[]): Rule | undefined =>
    search.rules.singlingOut(name, false, samples, search.isWanted);
  function check(name: string, samples: readonly string[]): void {
    const rule = ruleFor(name, samples);
    if (rule) hits.getOrInsert(rule, []).push(name);
  }
  for (const { name, stats } of chosen) {
    if (!stats.isDirectory() && !copy.held.has(name)) check(name, claims.samplesFor(name));
    for (const entry of stats.isDirectory() ? walk(project.path(name)) : []) {
      if (entry.stats.isDirectory()) continue;
      check(`${name}/${rawBytes(entry.path)}`, samplesOfFolder(name));
    }
  }
  // As in `conta add model.pt`. But a shell's "*" names files too, so naming one is not enough.
  const isAllThatWasNamed = (rule: Rule, names: readonly string[]): boolean =>
    names.every((name) => targets.paths.has(name)) &&
    targets.paths.values().every((name) => ruleFor(name, claims.samplesFor(name)) === rule);
  const found = [...hits].filter(([rule, names]) => !isAllThatWasNamed(rule, names));
  if (found.length === 0) return;
  const lines = found.map(([{ path, line, text }, [first, ...others]]) => {
    const file = relativeName(project.root, path).replace(/^\.\.\/.*/s, () => path);
    const rest = others.length > 0 ? ` and ${others.length} more` : "";
    return printable(`${file}:${line}: ${text}  ignores ${quote(first)}${rest}`);
  });
  throw new ContaError(
    `git is told to ignore files that this would publish:${firstFew(lines)}\n` +
      `Nothing was pinned. To leave them out, list them in ${IGNORE_FILE}. If they are your data, ` +
      `list them there after a "!", as in "!*.pt", or give --allow-ignored.`,
  );
}

/** `add` finds these as it copies. A dry run has to look. */
export function refuseLfsPointers(project: Project, chosen: readonly Candidate[]): void {
  for (const { name, stats } of chosen) {
    using file = stats.size < 1024 ? OpenFile.tryOpen(project.path(name)) : undefined;
    if (file) refuseLfsPointer(file);
  }
}
