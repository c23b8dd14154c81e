import { fileURLToPath } from "node:url";
import { ContaError } from "../../base/errors.ts";
import { totalSize } from "../../base/reporter.ts";
import { counted, formatSize, printable, quote } from "../../base/text.ts";
import { isInside } from "../../disk/paths.ts";
import { upload as uploadFolder } from "../../maintain/upload/upload.ts";
import { parseDestination } from "../../net/destination.ts";
import { showUrl } from "../../net/location.ts";
import { SourceError } from "../../net/transport.ts";
import { openBackend } from "../../backends/open.ts";
import type { Invocation } from "../command.ts";
import { keysOf } from "../pack_access.ts";
import { printLines } from "../stdout.ts";

export async function upload(call: Invocation): Promise<void> {
  const { operands: [folder, location], flag, reporter } = call;
  const url = parseDestination(location, "<location>");
  if (url.protocol === "file:" && isInside(fileURLToPath(url), folder)) {
    throw new ContaError(
      `${quote(location)} lies inside ${quote(folder)}: name a place outside it`,
    );
  }
  const hasKey = flag("key-file") || process.env.CONTA_PACK_KEY;
  const options = {
    jobs: call.config().jobs,
    dryRun: flag("dry-run"),
    cipher: hasKey ? (await keysOf(call)).cipher : undefined,
  };
  const sent = await uploadFolder(
    folder,
    await openBackend(url, call.services()),
    options,
    call.services(),
  )
    .catch((cause: unknown) => {
      if (!(cause instanceof SourceError)) throw cause;
      const next = "Run the command again to send the rest.";
      throw new ContaError(`cannot upload: ${cause.message}\n${next}`, { cause });
    });

  if (options.dryRun) printLines(sent.map(({ name }) => printable(name)));
  const amount = `${counted(sent.length, "file")} (${formatSize(totalSize(sent))})`;
  const verb = options.dryRun ? "would upload" : "uploaded";
  reporter.note(
    sent.length > 0 ? `${verb} ${amount} to ${showUrl(url)}` : `${showUrl(url)} is up to date`,
  );
}
