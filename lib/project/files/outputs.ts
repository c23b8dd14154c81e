import type { Outputs } from "../../client/outputs.ts";
import { withSlashes } from "../../disk/paths.ts";
import type { Connection } from "../connect.ts";
import { copyKeeper } from "./copies.ts";
import type { Workspace } from "./survey.ts";

/** The one overwrite rule, with what this working copy remembers as its evidence. */
export function projectOutputs(
  workspace: Workspace,
  connection: Connection,
  force: boolean,
  mustGo: ReadonlySet<string> = new Set(),
): Promise<Outputs> {
  const { project, copy } = workspace;
  const hasCopy = copyKeeper(workspace, connection, mustGo);
  const nameOf = (path: string): string => withSlashes(path.slice(project.path("x").length - 1));
  return connection.client.outputs({
    root: project.root,
    force: force ? "everything" : undefined,
    isFromList: true,
  }, {
    digestsOf: (file, isFresh) =>
      copy.stamps[isFresh ? "freshDigestsOf" : "digestsOf"](nameOf(file.path), file),
    // However unchanged it is, it may be the only copy by now.
    isUnchanged: () => false,
    hasCopy: (occupant) => hasCopy(nameOf(occupant.path), occupant),
    // The caller notes it, since only the caller knows the pin.
    recordPlaced() {},
  });
}
