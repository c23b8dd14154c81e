import { UsageError } from "../../base/errors.ts";
import { compareCodePoints, firstFew, indented, printable, quote } from "../../base/text.ts";
import { isUrl } from "../../net/location.ts";
import { add as addPaths } from "../../project/add.ts";
import { type Changes, planAdd } from "../../project/adding/plan.ts";
import { lookAt } from "../../project/clone/open.ts";
import { Edit } from "../../project/edit.ts";
import { ensureHooks } from "../../project/git/hooks/upkeep.ts";
import type { Invocation } from "../command.ts";
import { projectOrNew } from "../project_access.ts";
import { printLines } from "../stdout.ts";

const VERBS = [
  { key: "added", will: "pin", did: "pinned" },
  { key: "changed", will: "update", did: "updated" },
  { key: "removed", will: "unpin", did: "unpinned" },
] as const;

export async function add(call: Invocation): Promise<void> {
  const { operands, flag, value } = call;
  const [output, hasUrl] = [value("output"), operands.some(isUrl)];
  if (
    hasUrl !== (output !== undefined) || (hasUrl && (operands.length > 1 || flag("dry-run"))) ||
    (flag("sha256") && !hasUrl)
  ) {
    throw new UsageError(
      'give paths, or one URL with "-o PATH" and no --dry-run\nSee "conta add --help".',
    );
  }
  if (output !== undefined) return await addFromUrl(call, output);

  const project = await projectOrNew(call);
  const { services } = call.connect(project);
  const options = {
    allowSecrets: flag("allow-secrets"),
    allowIgnored: flag("allow-ignored"),
    isDryRun: flag("dry-run"),
  };
  if (options.isDryRun) {
    const { changes, toStage } = await planAdd(await lookAt(project, services), operands, options);
    const lines = (verb: string, names: string[]): string[] =>
      shown(names).map((name) => `${verb.padEnd(7)} ${name}`);
    return printLines([
      ...VERBS.flatMap(({ key, will }) => lines(will, changes[key])),
      ...lines("stage", toStage),
    ]);
  }
  using edit = await Edit.begin(project, services);
  report(call, await addPaths(edit, operands, options));
  await ensureHooks(edit);
}

async function addFromUrl(call: Invocation, output: string): Promise<void> {
  const { addUrl } = await import("../../project/add_url.ts");
  const project = await projectOrNew(call);
  const connection = call.connect(project);
  using edit = await Edit.begin(project, connection.services);
  const name = await addUrl(edit, connection, call.operands[0], output, {
    sha256: call.value("sha256"),
    keepQuery: call.flag("keep-query"),
    allowHtml: call.flag("allow-html"),
  });
  call.reporter.note(`pinned ${quote(name)} with its URL`);
  await ensureHooks(edit);
}

function report({ reporter, flag }: Invocation, changes: Changes): void {
  const groups = VERBS.filter(({ key }) => changes[key].length > 0);
  if (groups.length === 0) reporter.note("nothing has changed");
  for (const { key, did } of groups) {
    const names = changes[key];
    const list = (flag("verbose") ? indented : firstFew)(shown(names));
    reporter.note(
      names.length === 1 ? `${did} ${quote(names[0])}` : `${did} ${names.length} files:${list}`,
    );
  }
}

function shown(names: readonly string[]): string[] {
  return names.toSorted(compareCodePoints).map(printable);
}
