import { readFileSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { ContaError } from "../../base/errors.ts";
import { printable, quote } from "../../base/text.ts";
import { withoutLinks } from "../../disk/paths.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";

export async function install(call: Invocation): Promise<void> {
  const { installHooks } = await import("../../project/git/hooks/install.ts");
  const folder = await installHooks((await requireProject(call)).root);
  call.reporter.note(
    `git now syncs after a checkout, merge or rebase, and uploads before a push (${
      printable(folder)
    })`,
  );
}

export async function remove(call: Invocation): Promise<void> {
  const { removeHooks } = await import("../../project/git/hooks/install.ts");
  await removeHooks((await call.project())?.root ?? process.cwd());
  call.reporter.note("removed conta from git's hooks and merge drivers");
}

/** What the installed hooks and drivers call, from the top of git's working tree. */
export async function run(call: Invocation): Promise<void> {
  const [hook, prefix, ...args] = call.operands;
  if (hook === "merge-list" || hook === "merge-settings") {
    const drivers = await import("../../project/git/hooks/merge_driver.ts");
    return (hook === "merge-list" ? drivers.driveListMerge : drivers.driveSettingsMerge)(args);
  }
  // A commit can put a link where the project's folder was.
  if (withoutLinks(prefix) !== resolve(realpathSync("."), prefix)) {
    throw new ContaError(
      `the project's folder ${quote(prefix)} is reached through a link now: make it a folder again`,
    );
  }
  if (hook === "pre-push") return await prePush(call, prefix, args);
  const { afterUpdate } = await import("../../project/git/hooks/after_update.ts");
  await afterUpdate(hook, resolve(prefix), args, call.connect);
}

async function prePush(call: Invocation, prefix: string, args: readonly string[]): Promise<void> {
  const { beforePush } = await import("../../project/git/hooks/before_push.ts");
  const { describePush } = await import("../../project/push.ts");
  for (const pushed of await beforePush(prefix, args, readFileSync(0, "utf8"), call.connect)) {
    if (pushed.files > 0) call.reporter.note(describePush(pushed));
  }
}
