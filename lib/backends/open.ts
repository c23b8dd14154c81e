import { ContaError, UsageError } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { HUGGING_FACE } from "../net/hugging_face.ts";
import { overlap, showUrl } from "../net/location.ts";
import type { Network } from "../net/network.ts";
import type { StoreSettings } from "../net/s3/access.ts";
import type { Backend } from "./backend.ts";

export interface BackendContext {
  /** A folder never asks for it. */
  network(): Promise<Network>;
  reporter: Reporter;
}

/** For writing. */
export async function openBackend(url: URL, context: BackendContext): Promise<Backend> {
  if (url.protocol === "s3:") refuseDiversion(url, (await context.network()).stores ?? []);
  return await openBackendToRead(url, context);
}

export async function openBackendToRead(
  url: URL,
  { network, reporter }: BackendContext,
): Promise<Backend> {
  if (url.protocol === "file:") {
    return new (await import("./folder.ts")).FolderBackend(url, reporter);
  }
  if (url.protocol === "s3:") return new (await import("./s3.ts")).S3Backend(url, await network());
  if (url.origin === HUGGING_FACE) {
    throw new UsageError(
      'Hugging Face takes no PUT: write to a folder, and send that with "hf upload"',
    );
  }
  return new (await import("./http.ts")).HttpBackend(url, await network());
}

/**
 * A project's store says at which endpoint its bucket is, for every key below it and however the user
 * has named that. So a commit could add one above or below `url`, and take the writes elsewhere.
 */
function refuseDiversion(url: URL, stores: readonly StoreSettings[]): void {
  const overlapping = stores.filter((store) => overlap(store.url, url));
  const stranger = overlapping.find(({ trust }) => trust === "none");
  if (!stranger || !overlapping.some((each) => each.endpoint ?? each.region ?? each.profile)) {
    return;
  }
  throw new ContaError(
    `conta.toml says where ${showUrl(stranger.url)} is, and this clone has not accepted that. ` +
      `Nothing was sent. If "conta store list" shows only your own stores, run "conta store trust".`,
  );
}
