import { UsageError } from "../../base/errors.ts";
import { printable, quote } from "../../base/text.ts";
import { isUrl } from "../../net/location.ts";
import { add as addPaths } from "../../project/add.ts";
import { Edit } from "../../project/edit.ts";
import type { Invocation } from "../command.ts";
import { projectOrNew } from "../project_access.ts";

export async function add(call: Invocation): Promise<void> {
  const { operands, flag, value, reporter } = call;
  const [output, hasUrl] = [value("output"), operands.some(isUrl)];
  if (
    hasUrl !== (output !== undefined) || (hasUrl && operands.length > 1) ||
    (flag("sha256") && !hasUrl)
  ) {
    throw new UsageError('give paths, or one URL with "-o PATH"\nSee "conta add --help".');
  }
  const project = await projectOrNew(call);
  const connection = call.connect(project);
  using edit = await Edit.begin(project, connection.services);
  if (output !== undefined) {
    const { addUrl } = await import("../../project/add_url.ts");
    const options = {
      sha256: value("sha256"),
      keepQuery: flag("keep-query"),
      allowHtml: flag("allow-html"),
    };
    return reporter.note(
      `pinned ${quote(await addUrl(edit, connection, operands[0], output, options))} with its URL`,
    );
  }

  const { added, changed, removed } = await addPaths(edit, operands, flag("allow-secrets"));
  const groups = [["pinned", added], ["updated", changed], ["unpinned", removed]] as const;
  for (const [verb, names] of groups) {
    for (const name of names) reporter.detail(`${verb} ${printable(name)}`);
  }
  const parts = groups.filter(([, names]) => names.length > 0)
    .map(([verb, names]) =>
      `${verb} ${names.length === 1 ? quote(names[0]) : `${names.length} files`}`
    );
  reporter.note(parts.join(", ") || "nothing has changed");
}
