import { lazy } from "../../base/concurrency.ts";
import { Client } from "../../client/client.ts";
import type { Outputs } from "../../client/outputs.ts";
import { withSlashes } from "../../disk/paths.ts";
import { hashOfFile } from "../../formats/objects/hash.ts";
import { overlap } from "../../net/location.ts";
import type { Connection } from "../connect.ts";
import type { Project } from "../project.ts";
import type { Workspace } from "./survey.ts";

/** The one overwrite rule, with what this working copy remembers as its evidence. */
export function projectOutputs(
  { project, copy }: Workspace,
  connection: Connection,
  force: boolean,
): Promise<Outputs> {
  const nameOf = (path: string): string => withSlashes(path.slice(project.path("x").length - 1));
  return connection.client.outputs({
    root: project.root,
    force: force ? "everything" : undefined,
    isFromList: true,
  }, {
    digestsOf: (file, isFresh) =>
      copy.stamps[isFresh ? "freshDigestsOf" : "digestsOf"](nameOf(file.path), file),
    isUnchanged({ path, digests }) {
      const held = copy.held.get(nameOf(path));
      // What was added here may be the only copy, however unchanged it is.
      return held?.isFetched === true &&
        [digests.sha256, hashOfFile(digests, true)].includes(held.hash);
    },
    // The caller notes it, since only the caller knows the pin.
    recordPlaced() {},
    copies: acceptedOnly(project, connection),
  });
}

/** Asking a store for a copy tells it the hash of a file of the user's, and a short secret can be guessed from that. */
function acceptedOnly(project: Project, { settings, services, client }: Connection): Client {
  return new Client(
    settings,
    services,
    lazy(async () => {
      const origins = await client.origins();
      const strangers = project.storesWithTrust().filter(({ trust }) => trust === "none");
      const isDoubted = (url: URL): boolean => strangers.some((store) => overlap(store.url, url));
      return { ...origins, repositories: origins.repositories.filter((url) => !isDoubted(url)) };
    }),
  );
}
