import { UsageError } from "../../base/errors.ts";
import { isHex, quote } from "../../base/text.ts";
import type { Services } from "../../cache/services.ts";
import type { Content } from "../../disk/content.ts";
import type { AwsSettings } from "../../net/s3/access.ts";
import { sha256Hex } from "../../streams/digests.ts";
import { type Address, parseAddress } from "./address.ts";
import type { Outcome } from "./ladder.ts";
import type { Manifest } from "./manifest.ts";
import { rootFor, type RootSettings, UrlStore } from "./store.ts";

export interface FetchOptions {
  /** Require this content. A cached match needs no request. */
  sha256?: string;
  /** Trust a cached copy without asking the host. */
  immutable?: boolean;
  /** How long a copy that has no validators is trusted. */
  ttlMs?: number;
  /** Tried in order if the URL fails. The entry is still the URL's. */
  mirrors?: readonly string[];
  /** The manifest's `source_loader`. */
  loader?: string;
  /** Show and record the values in the URL's query, which are blanked by default. */
  keepQuery?: boolean;
  /** Accept a web page that a redirect leads to, whatever the URL's name. */
  allowHtml?: boolean;
}

export interface UrlSettings extends RootSettings {
  offline: boolean;
  urlCacheOffline: boolean;
  revalidateFiles: boolean;
  s3Region: string;
  aws: AwsSettings;
}

/** One URL to fetch, with everything about it parsed. */
export interface Job extends Services {
  store: UrlStore;
  text: string;
  key: string;
  address: Address;
  mirrors: Address[];
  options: FetchOptions;
  offline: boolean;
  revalidateFiles: boolean;
}

export interface Fetched {
  content: Content;
  manifest: Manifest;
  outcome: Outcome;
}

export async function planFetch(
  settings: UrlSettings,
  services: Services,
  text: string,
  options: FetchOptions,
): Promise<Job> {
  const store = new UrlStore(rootFor(settings, services.cache));
  const sha256 = options.sha256?.trim().toLowerCase().replace(/^sha256:/, "");
  if (options.sha256 !== undefined && !isHex(sha256, 64)) {
    throw new UsageError(`--sha256 is ${quote(options.sha256)}: give 64 hex digits`);
  }
  const [address, ...mirrors] = [text, ...options.mirrors ?? []]
    .map((each) =>
      parseAddress(each, {
        root: store.root,
        s3Region: settings.s3Region,
        s3Endpoint: settings.aws.endpoint,
        keepQuery: options.keepQuery,
      })
    );
  return {
    ...services,
    store,
    text,
    key: await sha256Hex(text),
    address,
    mirrors,
    options: { ...options, sha256 },
    offline: settings.offline || settings.urlCacheOffline,
    revalidateFiles: settings.revalidateFiles,
  };
}
