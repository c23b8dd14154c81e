import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ContaError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { isInside } from "../../disk/paths.ts";
import type { Destination } from "../../disk/write.ts";
import { executablesIn } from "../../formats/objects/executables.ts";
import { hashObject, ObjectSource } from "../../formats/objects/source.ts";
import { parseDestination } from "../../net/destination.ts";
import { openBackend } from "../../backends/open.ts";
import { Checks } from "../../store/checks.ts";
import { putObject } from "../../store/objects.ts";
import { SecretGuard } from "../../worktree/secrets.ts";
import type { Invocation } from "../command.ts";
import { printLines } from "../stdout.ts";

function sourceAt(path: string, allowSecrets: boolean, { services }: Invocation): ObjectSource {
  return new ObjectSource(
    path,
    new SecretGuard(allowSecrets),
    executablesIn(() => services().cache, path),
  );
}

export async function hash(call: Invocation): Promise<void> {
  printLines([await hashObject(sourceAt(call.operands[0], true, call), call.reporter)]);
}

export async function put(call: Invocation): Promise<void> {
  const { operands: [repository, path], flag, reporter } = call;
  const url = parseDestination(repository, "<repository>");
  const folder = url.protocol === "file:" ? fileURLToPath(url) : undefined;
  const source = sourceAt(path, flag("allow-secrets"), call);
  if (folder && isInside(folder, path)) {
    throw new ContaError(
      `the repository ${quote(repository)} lies inside ${quote(path)}: keep it elsewhere`,
    );
  }
  // Putting into a folder needs neither the cache nor the network.
  const backend = await openBackend(url, { reporter, network: () => call.services().network() });
  const scratch = (): Destination =>
    folder
      ? { folder: join(folder, "o"), label: `to ${quote(repository)}` }
      : call.services().cache.prepare("tmp");
  printLines([`object:${await putObject(new Checks(backend), source, scratch, reporter)}`]);
}
