import { delimiter, join, resolve } from "node:path";
import { messageOf, UsageError } from "./base/errors.ts";
import { quote } from "./base/text.ts";
import { BUILT_IN_ENTRY_POINTS } from "./client/entry_points.ts";
import { statIfAny } from "./disk/open_file.ts";
import type { CertificateSettings } from "./net/certificates.ts";
import type { LoginSettings } from "./net/credentials.ts";
import type { AwsSettings } from "./net/s3/access.ts";
import { isWindows } from "./platform/mod.ts";
import { native } from "./platform/native.ts";

export interface Config extends LoginSettings, CertificateSettings {
  /** `meta.json` URLs or local paths, in order. */
  entryPoints: readonly string[];
  cache: string;
  /** Whether `load` and `open` keep a gzip download as it came. */
  compressedCache: boolean;
  /** Read-only folders of `<sha1>[.gz]`, tried after the cache. */
  searchPaths: readonly string[];
  offline: boolean;
  /** Silence after which a host or a lock holder is given up on. */
  timeoutSeconds: number;
  /** Connections at once. */
  jobs: number;
  aws: AwsSettings;
  /** The entries of `NO_PROXY`. */
  noProxy: readonly string[];
  /** Object repositories, as locations, in order. */
  objectRepositories: readonly string[];
  /** The root of the URL cache, if it is not the default one. */
  urlCacheRoot: string | undefined;
  /** Like `offline`, for the URL cache alone. */
  urlCacheOffline: boolean;
  /** Whether a cached `file://` URL is compared with its source. */
  revalidateFiles: boolean;
  s3Region: string;
  /** Names the URL cache's folder under `/scratch.local`. */
  userName: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

const YES = /^(1|true|yes|on)$/i;
const NO = /^(0|false|no|off)$/i;

/** The settings that `env`, by default this process's, asks for under `overrides`. An empty variable counts as unset. */
export function configFromEnv(
  env?: Environment,
  overrides: Partial<Config> = {},
): Config {
  const read = (name: string): string | undefined => readVariable(env, name);
  const list = (name: string, separator: string | RegExp): string[] =>
    (read(name) ?? "").split(separator).map((item) => item.trim()).filter(Boolean);

  const offline = read("CONTA_OFFLINE") ?? "0";
  if (!YES.test(offline) && !NO.test(offline)) {
    throw new UsageError(`CONTA_OFFLINE is ${quote(offline)}: set it to 1 or 0`);
  }
  const timeoutSeconds = Number(read("CONTA_TIMEOUT") ?? 15);
  if (!(timeoutSeconds > 0 && Number.isFinite(timeoutSeconds))) {
    const given = quote(read("CONTA_TIMEOUT") ?? "");
    throw new UsageError(`CONTA_TIMEOUT is ${given}: set it to a number of seconds, such as 15`);
  }
  const urlCacheRoot = overrides.urlCacheRoot ?? read("EARTHSCIDATADIR");
  const inHome = (path: string): string | undefined =>
    below(isWindows ? read("USERPROFILE") : read("HOME"), path);
  const hfHome = read("HF_HOME") ??
    below(read("XDG_CACHE_HOME") ?? inHome(".cache"), "huggingface");
  return {
    entryPoints: overrides.entryPoints ??
      (read("CONTA_INDEX") ? list("CONTA_INDEX", ",") : BUILT_IN_ENTRY_POINTS),
    cache: faithful(resolve(overrides.cache ?? read("CONTA_CACHE") ?? defaultCache(read))),
    compressedCache: overrides.compressedCache ?? read("CONTA_COMPRESSED_CACHE") !== "0",
    searchPaths: (overrides.searchPaths ?? list("CONTA_SEARCH_PATHS", delimiter)).map((p) =>
      resolve(p)
    ),
    offline: overrides.offline ?? YES.test(offline),
    timeoutSeconds: overrides.timeoutSeconds ?? timeoutSeconds,
    jobs: parseJobs(String(overrides.jobs ?? read("CONTA_JOBS") ?? 16), "CONTA_JOBS"),
    authTokens: overrides.authTokens ?? list("CONTA_AUTH_TOKENS", ";"),
    netrcFile: overrides.netrcFile ?? read("NETRC") ?? inHome(".netrc"),
    hfToken: overrides.hfToken ?? read("HF_TOKEN"),
    hfTokenFile: overrides.hfTokenFile ?? read("HF_TOKEN_PATH") ?? below(hfHome, "token"),
    hfEndpoint: overrides.hfEndpoint ?? read("HF_ENDPOINT") ?? "https://huggingface.co",
    aws: overrides.aws ?? {
      accessKeyId: read("AWS_ACCESS_KEY_ID"),
      secretAccessKey: read("AWS_SECRET_ACCESS_KEY"),
      sessionToken: read("AWS_SESSION_TOKEN"),
      profile: read("AWS_PROFILE"),
      region: read("AWS_REGION") ?? read("AWS_DEFAULT_REGION"),
      endpoint: read("AWS_ENDPOINT_URL_S3") ?? read("AWS_ENDPOINT_URL"),
      credentialsFile: read("AWS_SHARED_CREDENTIALS_FILE") ?? inHome(".aws/credentials"),
      configFile: read("AWS_CONFIG_FILE") ?? inHome(".aws/config"),
    },
    noProxy: overrides.noProxy ?? [...list("no_proxy", /[,\s]/), ...list("NO_PROXY", /[,\s]/)],
    certFile: overrides.certFile ?? read("SSL_CERT_FILE"),
    certFolders: overrides.certFolders ?? list("SSL_CERT_DIR", delimiter),
    objectRepositories: overrides.objectRepositories ?? list("CONTA_OBJECTS", ","),
    urlCacheRoot: urlCacheRoot && faithful(resolve(urlCacheRoot)),
    urlCacheOffline: overrides.urlCacheOffline ?? YES.test(read("EARTHSCI_OFFLINE") ?? ""),
    revalidateFiles: overrides.revalidateFiles ?? !NO.test(read("EARTHSCI_REVALIDATE_FILE") ?? ""),
    s3Region: overrides.s3Region ?? read("EARTHSCI_S3_REGION") ?? read("AWS_REGION") ?? "us-east-2",
    userName: overrides.userName ?? read("USER") ?? read("LOGNAME") ?? "shared",
  };
}

function below(folder: string | undefined, path: string): string | undefined {
  return folder && join(folder, path);
}

function readVariable(env: Environment | undefined, name: string): string | undefined {
  try {
    return (env ? env[name] : native.variable(name))?.trim() || undefined;
  } catch (cause) {
    if (!/valid unicode/.test(messageOf(cause))) throw cause;
    throw new UsageError(`${name} is not UTF-8: give it a value that is`, { cause });
  }
}

export function parseJobs(text: string, setting: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new UsageError(`${setting} is ${quote(text)}: give a whole number of at least 1`);
}

/** The runtime has put U+FFFD in place of bytes that are not UTF-8, which would name another folder. */
function faithful(path: string): string {
  const [garbled] = /^.*\ufffd[^/]*/s.exec(path) ?? [];
  if (!garbled || statIfAny(garbled)) return path;
  throw new UsageError(`${quote(garbled)} is not UTF-8: keep the cache in a folder whose path is`);
}

function defaultCache(read: (name: string) => string | undefined): string {
  const base = isWindows
    ? read("LOCALAPPDATA")
    : read("XDG_CACHE_HOME") ?? below(read("HOME"), ".cache");
  if (base) return join(base, "conta");
  throw new UsageError(
    `there is no place for the cache: set CONTA_CACHE or ${isWindows ? "LOCALAPPDATA" : "HOME"}`,
  );
}
