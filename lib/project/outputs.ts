import type { Client } from "../client/client.ts";
import type { Outputs } from "../client/outputs.ts";
import { withSlashes } from "../disk/paths.ts";
import { hashOfFile } from "../formats/objects/hash.ts";
import type { Workspace } from "./survey.ts";

/** The one overwrite rule, with what this working copy remembers as its evidence. */
export function projectOutputs(
  { project, copy }: Workspace,
  client: Client,
  force: boolean,
): Promise<Outputs> {
  const nameOf = (path: string): string => withSlashes(path.slice(project.path("x").length - 1));
  return client.outputs({
    root: project.root,
    force: force ? "everything" : undefined,
    isFromList: true,
  }, {
    digestsOf: (file) => copy.stamps.digestsOf(nameOf(file.path), file),
    isUnchanged({ path, digests }) {
      const held = copy.held.get(nameOf(path));
      // What was added here may be the only copy, however unchanged it is.
      return held?.isFetched === true &&
        [digests.sha256, hashOfFile(digests, true)].includes(held.hash);
    },
    // The caller notes it, since only the caller knows the pin.
    recordPlaced() {},
  });
}
