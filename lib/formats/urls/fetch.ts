import { ContaError, UsageError } from "../../base/errors.ts";
import type { Fetched, Job } from "./job.ts";
import { lookUpUrl } from "./look_up.ts";
import type { Manifest } from "./manifest.ts";
import { useKey } from "./store.ts";

/** Resolves to the URL's entry, downloading it if the ladder says so. */
export async function fetchUrl(job: Job): Promise<Fetched> {
  if (mustStayUncached(job)) {
    throw new UsageError(
      `${job.address.shown} carries a credential, which must not enter a shared cache. ` +
        `Use "-o FILE", or move the credential to CONTA_AUTH_TOKENS.`,
    );
  }
  const fetched = await serveOrDownload(job);
  if (job.store.root === job.cache.path("urls")) job.cache.noteUse(useKey(job.key));
  // Another track records the whole URL.
  return { ...fetched, manifest: { ...fetched.manifest, url: job.address.recorded } };
}

/** For a caller that only copies the content, which therefore need not be cached. */
export async function fetchToCopy(
  job: Job,
): Promise<Omit<Fetched, "manifest"> & { manifest: Manifest | null }> {
  if (!mustStayUncached(job)) return await fetchUrl(job);
  const { downloadUncached } = await import("./download_entry.ts");
  return { content: await downloadUncached(job), manifest: null, outcome: "downloaded" };
}

/** Offline nothing is written, so an entry that another track made may still be served. */
function mustStayUncached({ address, offline }: Job): boolean {
  return address.hasLogin && !offline;
}

async function serveOrDownload(job: Job): Promise<Fetched> {
  const found = await lookUpUrl(job);
  if (found?.verdict === "serve") return { ...found, outcome: "hit" };
  found?.content[Symbol.dispose]();
  if (job.offline) throw offlineMiss(job, found?.manifest);
  const { downloadEntry } = await import("./download_entry.ts");
  return await downloadEntry(job, found?.version);
}

function offlineMiss({ address, key, options }: Job, cached?: Manifest): ContaError {
  const state = cached
    ? `is cached with the SHA-256 ${cached.sha256_content}, not ${options.sha256}`
    : "is not cached";
  return new ContaError(
    `${address.shown} (key ${key}) ${state}. Fetch it once without --offline, CONTA_OFFLINE and EARTHSCI_OFFLINE.`,
  );
}
