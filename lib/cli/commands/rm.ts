import { counted, quote } from "../../base/text.ts";
import { Edit } from "../../project/edit.ts";
import { within } from "../../project/pins/names.ts";
import { removePins } from "../../project/rm.ts";
import { matcherFor } from "../../project/pins/selection.ts";
import { IGNORE_FILE } from "../../worktree/ignored.ts";
import type { Invocation } from "../command.ts";
import { requireProject } from "../project_access.ts";

export async function rm(call: Invocation): Promise<void> {
  const { operands, flag, reporter } = call;
  const project = await requireProject(call);
  const connection = call.connect(project);
  using edit = await Edit.begin(project, connection.services);
  const { names, stillIgnored } = await removePins(edit, connection, operands, {
    keep: flag("keep"),
    force: flag("force"),
  });
  reporter.note(`unpinned ${flag("keep") ? "" : "and deleted "}${counted(names.length, "file")}`);
  const [isInFolder, isMatched] = [
    within(project.settings.folders),
    matcherFor(project.settings.patterns),
  ];
  if (flag("keep") && names.some((name) => isInFolder(name) || isMatched(name))) {
    reporter.note(`"conta add" will pin what is kept again, unless ${IGNORE_FILE} names it`);
  }
  for (const name of stillIgnored) {
    reporter.note(
      `git goes on ignoring ${quote(name)}, which may cover private files. ` +
        `To give git the files, use "git add -f"`,
    );
  }
}
