import { UsageError } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { HUGGING_FACE } from "../net/hugging_face.ts";
import type { Network } from "../net/network.ts";
import type { Store } from "./store.ts";

export interface StoreContext {
  /** A folder never asks for it. */
  network(): Promise<Network>;
  reporter: Reporter;
}

export async function openStore(url: URL, { network, reporter }: StoreContext): Promise<Store> {
  if (url.protocol === "file:") return new (await import("./folder.ts")).FolderStore(url, reporter);
  if (url.protocol === "s3:") return new (await import("./s3.ts")).S3Store(url, await network());
  if (url.origin === HUGGING_FACE) {
    throw new UsageError(
      'Hugging Face takes no PUT: write to a folder, and send that with "hf upload"',
    );
  }
  return new (await import("./http.ts")).HttpStore(url, await network());
}
