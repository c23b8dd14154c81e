import { unescape } from "node:querystring";
import { ContaError, UsageError } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { readTextIfAny } from "../disk/read.ts";
import { HUGGING_FACE } from "./hugging_face.ts";
import { parseNetrc } from "./netrc.ts";
import { discard, isRead, type Transport } from "./transport.ts";

/** A credential and the one host it is for. */
export interface Token {
  /** `host` or `host:port`. Without a port it is for the scheme's own. */
  host: string;
  authorization: string;
  /** `.netrc` knows no ports. */
  isForAnyPort?: boolean;
  /** Where the user put it. */
  source: string;
}

export interface LoginSettings {
  /** `token@host[:port]` or `user:password@host[:port]`. Of two for one host, the first wins. */
  authTokens: readonly string[];
  netrcFile: string | undefined;
  /** Hugging Face's token, else the file that its login writes, and where its hub is. */
  hfToken: string | undefined;
  hfTokenFile: string | undefined;
  hfEndpoint: string;
}

/** All the user's logins, those that win first. */
export function readTokens(settings: LoginSettings, hub: URL, reporter: Reporter): Token[] {
  const read = (path: string | undefined): string => {
    try {
      return (path && readTextIfAny(path)) ?? "";
    } catch (error) {
      if (!(error instanceof ContaError)) throw error;
      // Other programs own these files, and most downloads need neither.
      reporter.warn(`${error.message}; its logins are not used`);
      return "";
    }
  };
  const tokens = parseTokens(settings.authTokens);
  const hfToken = settings.hfToken ?? read(settings.hfTokenFile).trim();
  if (hfToken) {
    const source = settings.hfToken ? "HF_TOKEN" : quote(settings.hfTokenFile ?? "");
    if (!/^[\x21-\x7e]+$/.test(hfToken)) {
      throw new UsageError(`the token in ${source} is malformed: give one word`);
    }
    tokens.push({ host: hub.host, authorization: `Bearer ${hfToken}`, source });
  }
  for (const { machine, login, password } of parseNetrc(read(settings.netrcFile))) {
    const authorization = basic(`${login}:${password}`);
    tokens.push({ host: machine, authorization, isForAnyPort: true, source: ".netrc" });
  }
  return tokens;
}

export function parseTokens(entries: readonly string[]): Token[] {
  return entries.map((entry, index) => {
    const [, secret, host] = /^([\x20-\x7e]+)@([^@/\s]+)\/?$/.exec(entry) ?? [];
    if (!host || !URL.canParse(`https://${host}`)) {
      throw new UsageError(
        `token ${index + 1} in CONTA_AUTH_TOKENS is malformed: ` +
          `write token@host or token@host:port, with ";" between them`,
      );
    }
    const authorization = secret.includes(":") ? basic(secret) : `Bearer ${secret}`;
    return { host: host.toLowerCase(), authorization, source: "CONTA_AUTH_TOKENS" };
  });
}

/** Gives each request its own origin's credential, and no other. */
export function withCredentials(
  inner: Transport,
  tokens: readonly Token[],
  reporter: Reporter,
): Transport {
  const warned = new Set<string>();
  return async (request) => {
    // `fetch` refuses a URL that holds a login.
    const url = new URL(request.url);
    url.username = url.password = "";
    const authorization = authorizationIn(request.url) ?? authorizationFor(url, tokens);
    if (!authorization) {
      return { ...await inner({ ...request, url }), accessAdvice: howToLogIn(url, tokens) };
    }
    const source = authorizationIn(request.url) ? "the URL" : tokenFor(url, tokens)?.source;
    const token = `the token for ${url.host} in ${source}`;
    const used = { realm: url.host, accessAdvice: `${token} may be wrong or lack access` };
    const reply = await inner({ ...request, url, headers: { ...request.headers, authorization } });
    if (reply.status !== 401 || !isRead(request)) return { ...reply, ...used };

    // Hugging Face turns a bad token away even from public files.
    await discard(reply);
    const anonymous = await inner({ ...request, url });
    if (anonymous.status >= 400) return { ...anonymous, ...used, complaint: reply.complaint };
    if (!warned.has(token)) reporter.warn(`${token} was refused, but the file came without it`);
    warned.add(token);
    return anonymous;
  };
}

/** The credential for `url`, if it would not cross a network in the clear. */
export function authorizationFor(url: URL, tokens: readonly Token[]): string | undefined {
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  return url.protocol === "https:" || isLoopback ? tokenFor(url, tokens)?.authorization : undefined;
}

function tokenFor(url: URL, tokens: readonly Token[]): Token | undefined {
  const withPort = `${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`;
  return tokens.find(({ host, isForAnyPort }) =>
    host === url.host || host === withPort || (isForAnyPort && host === url.hostname)
  );
}

function howToLogIn(url: URL, tokens: readonly Token[]): string {
  if (tokenFor(url, tokens)) return `the token for ${url.host} is never sent over http: use https`;
  if (url.origin === HUGGING_FACE) return 'if it is private, set HF_TOKEN or run "hf auth login"';
  return `if it is private, put a token for ${url.host} in CONTA_AUTH_TOKENS or .netrc`;
}

function authorizationIn(url: URL): string | undefined {
  if (!url.username && !url.password) return undefined;
  return basic(`${unescape(url.username)}:${unescape(url.password)}`);
}

function basic(userAndPassword: string): string {
  return `Basic ${Buffer.from(userAndPassword).toString("base64")}`;
}
