import { ContaError, ignoring } from "../../base/errors.ts";
import { sha256Hex } from "../../streams/digests.ts";
import { gitIfAny, isInGit } from "../git/run.ts";
import type { Project } from "../project.ts";

/** The same for the SSH and HTTPS addresses of one repository, and without any login. */
export function plainAddress(url: string): string {
  return url.replace(/^[a-z+]+:\/\/([^/]*@)?/i, "").replace(/^[^/@]*@([^/:]*):\/?/, "$1/")
    .replace(/(\.git)?\/*$/, "");
}

/** A hash of the address that git pushes to, since a store may be public and the address not. */
export function repositoryId({ root, places }: Project, remote?: string): Promise<string> {
  const origin = (): string | undefined =>
    isInGit(root)
      ? ignoring(ContaError, () => gitIfAny(root, "config", "remote.origin.url"))
      : undefined;
  return sha256Hex(plainAddress(remote ?? origin() ?? places.mainTop));
}
