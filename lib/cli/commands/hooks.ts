import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { ContaError, throwIfAny } from "../../base/errors.ts";
import { silentReporter } from "../../base/reporter.ts";
import { createServices } from "../../cache/services.ts";
import { placesOf } from "../../project/clone/places.ts";
import { parseGitCommand } from "../../project/git/command.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";
import { printLines } from "../stdout.ts";

export async function install(call: Invocation): Promise<void> {
  const { installHooks } = await import("../../project/git/hooks/upkeep.ts");
  await installHooks((await requireProject(call)).places, call.reporter);
}

export async function remove(call: Invocation): Promise<void> {
  const { removeHooks } = await import("../../project/git/hooks/install.ts");
  await removeHooks((await call.project())?.places ?? placesOf(process.cwd()));
  call.reporter.note(
    'removed conta from git\'s hooks. Only "conta hooks install" brings them back',
  );
}

/** What the installed hooks and drivers call, from the top of git's working tree. */
export async function run(call: Invocation): Promise<void> {
  const [event, which, ...args] = call.operands;
  if (event === "merge-list" || event === "merge-settings") {
    const drivers = await import("../../project/git/hooks/merge_driver.ts");
    return (event === "merge-list" ? drivers.driveListMerge : drivers.driveSettingsMerge)(args);
  }
  const { refuseLinkedRoot, serveProjects } = await import("../../project/git/hooks/served.ts");
  // The hooks of a642cc7 name one project each.
  const prefixes = which === "all"
    ? await serveProjects(placesOf(resolve()))
    : [which.replace(/^\.\/?/, "")];
  if (event === "pre-push") return await prePush(call, prefixes, args);

  const { afterUpdate } = await import("../../project/git/hooks/after_update.ts");
  const command = parseGitCommand(process.env.CONTA_GIT_COMMAND);
  const errors: unknown[] = [];
  for (const prefix of prefixes) {
    try {
      refuseLinkedRoot(prefix);
      await afterUpdate(
        resolve(prefix),
        { event, args, command, here: whereTyped() },
        call.connect,
      );
    } catch (error) {
      errors.push(error);
    }
  }
  throwIfAny(errors);
}

/** What the filter on conta.toml calls. If conta itself fails, git goes on as without it. */
export async function witness(call: Invocation): Promise<void> {
  const [file, words] = call.operands;
  const { testify, WouldDestroyError } = await import("../../project/git/witness/testify.ts");
  try {
    const services = createServices(call.config(), silentReporter);
    printLines(
      await testify(resolve(dirname(file)), services, parseGitCommand(words), whereTyped()),
    );
  } catch (error) {
    if (error instanceof WouldDestroyError) {
      printLines([(await import("../../project/git/hooks/dispatcher.ts")).REFUSAL]);
    }
    // `conta status` tells of any other, and a prompt must not at every line.
    if (error instanceof WouldDestroyError || !(error instanceof ContaError)) throw error;
  }
}

function whereTyped(): string {
  return process.env.GIT_PREFIX ?? "";
}

async function prePush(
  call: Invocation,
  prefixes: readonly string[],
  args: readonly string[],
): Promise<void> {
  const { beforePush } = await import("../../project/git/hooks/before_push.ts");
  const { describePush } = await import("../../project/push.ts");
  for (const pushed of await beforePush(prefixes, args, readFileSync(0, "utf8"), call.connect)) {
    if (pushed.files > 0) call.reporter.note(describePush(pushed));
  }
}
