import { realpathSync } from "node:fs";
import { ContaError, ignoring } from "../base/errors.ts";
import { Findings } from "../base/findings.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { lockFolder } from "../disk/lock.ts";
import { namesIn } from "../disk/open_file.ts";
import { readTextIfAny } from "../disk/read.ts";
import { replaceFiles } from "../disk/replace.ts";
import {
  conclude,
  generate,
  generatedFiles,
  NOTHING_CHANGED,
  readRepository,
  type Repository,
} from "./repository.ts";

/** Keeps other maintainer commands out of the repository, and out of `others`, until disposed. */
export async function lockRepository(reporter: Reporter, ...others: string[]): Promise<Disposable> {
  using locks = new DisposableStack();
  // One order for everyone, so that two commands cannot each hold what the other waits for.
  for (const folder of [...new Set([".", ...others].map((path) => realpathSync(path)))].sort()) {
    const onWait = (): void =>
      reporter.note(`waiting for another conta command in ${quote(folder)}`);
    locks.use(await lockFolder(folder, onWait));
  }
  return locks.move();
}

/**
 * Writes `sources` and the index made from them, or nothing if there is a problem. Sources go
 * first, so that after a crash any command can finish the job.
 */
export async function commit(
  repository: Repository,
  sources: Iterable<readonly [path: string, content: string | Uint8Array]>,
  findings: Findings,
  reporter: Reporter,
): Promise<void> {
  const built = generate(repository, findings);
  conclude(findings, reporter, NOTHING_CHANGED);
  await replaceFiles([...sources, ...generatedFiles(built)]);
}

export async function build(reporter: Reporter): Promise<void> {
  using _lock = await lockRepository(reporter);
  const findings = new Findings();
  await commit(readRepository(findings, resolvedMetas()), [], findings, reporter);
}

/** Two builds give two hashes, so every merge conflicts in meta.json. Either side will do for a start. */
function resolvedMetas(): Map<string, string> {
  const resolved = new Map<string, string>();
  for (const path of namesIn("version").map((name) => `version/${name}/meta.json`)) {
    const text = ignoring(ContaError, () => readTextIfAny(path)) ?? "";
    const [ours, theirs] = ["$1", "$2"].map((side) => text.replace(CONFLICT, side));
    const withoutHash = (meta: string): string => meta.replace(/[0-9a-f]{64}/g, "");
    if (ours === text) continue;
    if (withoutHash(ours) !== withoutHash(theirs)) {
      throw new ContaError(
        `${path}: has git's conflict markers around more than the hash: resolve them by hand`,
      );
    }
    resolved.set(path, ours);
  }
  return resolved;
}

const CONFLICT = /^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*\n?/gms;
