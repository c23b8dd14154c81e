// Which keys, region and endpoint a bucket is reached with. Only the user's own settings count,
// and no instance-metadata address is ever asked.
import { spawn } from "node:child_process";
import { ContaError, UsageError } from "../../base/errors.ts";
import { isRecord, parseJsonIfValid, quote } from "../../base/text.ts";
import { type Endpoint, isRegion, parseEndpoint } from "./address.ts";
import { type Profile, readProfile } from "./profiles.ts";

/** The `AWS_*` variables. */
export interface AwsSettings {
  accessKeyId?: string;
  secretAccessKey?: string;
  sessionToken?: string;
  profile?: string;
  region?: string;
  endpoint?: string;
  credentialsFile?: string;
  configFile?: string;
}

/**
 * How far the user has accepted a store that a committed file names. From "first use" on it may be
 * written to. Only with "full" does its endpoint get a token, or the profile that the file chose.
 */
export type Trust = "none" | "first use" | "full";

/** What a project says of one of its stores. */
export interface StoreSettings {
  url: URL;
  endpoint?: string;
  region?: string;
  profile?: string;
  trust: Trust;
}

export interface Keys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface Access extends Endpoint {
  signer(): Promise<Signer>;
}

export interface Signer {
  /** Absent where requests go unsigned. */
  keys?: Keys;
  /** What to say if access is denied. */
  advice: string;
}

/** Keys are renewed this long before they expire. */
const EXPIRY_MARGIN_MS = 60_000;

export function accessFor(aws: AwsSettings, store: StoreSettings | undefined): Access {
  // A project's profile need not exist on every machine, such as a CI runner.
  const projects = store?.profile && readProfile(store.profile, aws);
  const name = (projects && store.profile) || aws.profile || "default";
  const profile = projects || readProfile(name, aws);
  if (!profile && aws.profile && !aws.accessKeyId) {
    throw new UsageError(`AWS_PROFILE is ${quote(name)}, but the AWS files have no such profile`);
  }
  const region = store?.region ?? aws.region ?? profile?.get("region") ?? "us-east-1";
  if (!isRegion(region)) throw new UsageError(`${quote(region)} is not a region: mend AWS_REGION`);
  const usersOwn = aws.endpoint ?? profile?.get("endpoint_url");
  const named = store?.endpoint ?? usersOwn;
  const endpoint = named ? parseEndpoint(named, "AWS_ENDPOINT_URL or endpoint_url") : undefined;
  const signer = signerFrom(aws, name, profile ?? new Map());
  const isUsersOwn = !store?.endpoint || isSameEndpoint(store.endpoint, usersOwn);
  if (isUsersOwn || store?.trust === "full") return { region, endpoint, signer };

  const withheld = (what: string): Signer => ({
    advice:
      `the request was unsigned, since only conta.toml names this endpoint and it would get ` +
      `${what}: if it is yours, run "conta store trust"`,
  });
  const isFilesChoice = !aws.accessKeyId && name !== (aws.profile || "default");
  async function guardedSigner(): Promise<Signer> {
    if (isFilesChoice) return withheld(`the keys of the profile ${quote(name)}`);
    const found = await signer();
    // A signature is good for one request to one host, but a token is sent as it is.
    return found.keys?.sessionToken ? withheld("your session token") : found;
  }
  return { region, endpoint, signer: guardedSigner };
}

function isSameEndpoint(text: string, other = ""): boolean {
  return URL.parse(text)?.origin === URL.parse(other)?.origin;
}

function signerFrom(aws: AwsSettings, name: string, profile: Profile): Access["signer"] {
  const advice = (source: string): string =>
    `the request was signed with the keys from ${source}, which may be wrong or lack access`;
  const fixed = (found: Partial<Keys>, source: string): Access["signer"] => {
    const signer = { keys: requireKeys(found, source), advice: advice(source) };
    return () => Promise.resolve(signer);
  };
  if (aws.accessKeyId || aws.secretAccessKey) {
    return fixed(aws, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  const source = `the AWS profile ${quote(name)}`;
  if (profile.has("aws_access_key_id")) {
    return fixed({
      accessKeyId: profile.get("aws_access_key_id"),
      secretAccessKey: profile.get("aws_secret_access_key"),
      sessionToken: profile.get("aws_session_token"),
    }, source);
  }
  const command = profile.get("credential_process");
  if (command) {
    const program = `the credential_process of ${source}`;
    const keys = keysFromProcess(command, program);
    return async () => ({ keys: await keys(), advice: advice(program) });
  }
  const needsAwsCli = profile.keys().some((key) => /^(sso_|role_arn|login_session)/.test(key));
  const next = needsAwsCli
    ? `for ${source}, add another with "credential_process = aws configure export-credentials --profile NAME"`
    : "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
  const unsigned = { advice: `the request was unsigned, as no credentials were found: ${next}` };
  return () => Promise.resolve(unsigned);
}

/** A header that cannot be sent would be repeated in the runtime's error. */
function requireKeys(
  { accessKeyId, secretAccessKey, sessionToken }: Partial<Record<keyof Keys, unknown>>,
  source: string,
): Keys {
  const isWord = (value: unknown): value is string =>
    typeof value === "string" && /^[\x21-\x7e]+$/.test(value);
  if (isWord(accessKeyId) && typeof secretAccessKey === "string" && secretAccessKey) {
    if (!sessionToken) return { accessKeyId, secretAccessKey };
    if (isWord(sessionToken)) return { accessKeyId, secretAccessKey, sessionToken };
  }
  throw new UsageError(
    `the keys from ${source} are incomplete or malformed: give an id and a secret`,
  );
}

function keysFromProcess(command: string, source: string): () => Promise<Keys> {
  let current: { keys: Keys; expiresAt: number } | undefined;
  let running: Promise<Keys> | undefined;

  async function renew(): Promise<Keys> {
    const output = parseJsonIfValid((await outputOf(command, source)).trim());
    const fields = isRecord(output) ? output : {};
    const keys = requireKeys({
      accessKeyId: fields.AccessKeyId,
      secretAccessKey: fields.SecretAccessKey,
      sessionToken: fields.SessionToken,
    }, source);
    current = { keys, expiresAt: Date.parse(String(fields.Expiration)) || Infinity };
    // A failure stays in `running`, so that it is not repeated for each file.
    running = undefined;
    return keys;
  }
  return () => {
    const isFresh = current && Date.now() < current.expiresAt - EXPIRY_MARGIN_MS;
    return current && isFresh ? Promise.resolve(current.keys) : running ??= renew();
  };
}

/** Its stderr is the user's, since it may ask for a login there. */
function outputOf(command: string, source: string): Promise<string> {
  const child = spawn(command, { shell: true, stdio: ["ignore", "pipe", "inherit"] });
  const chunks: Buffer[] = [];
  child.stdout.on("data", (chunk: Buffer) => chunks.push(chunk));
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new ContaError(`${source} failed: run it yourself to see why`));
    child.on("error", fail);
    child.on(
      "close",
      (status) => status === 0 ? resolve(Buffer.concat(chunks).toString()) : fail(),
    );
  });
}
