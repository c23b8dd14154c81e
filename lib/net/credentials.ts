import { unescape } from "node:querystring";
import { UsageError } from "../base/errors.ts";
import { discard, type Transport } from "./transport.ts";

/** A credential and the one host it is for. */
export interface Token {
  /** `host` or `host:port`. Without a port it is for the scheme's own. */
  host: string;
  authorization: string;
}

export function parseTokens(entries: readonly string[]): Token[] {
  return entries.map((entry, index) => {
    const [, secret, host] = /^([\x20-\x7e]+)@([^@/\s]+)\/?$/.exec(entry) ?? [];
    if (!host || !URL.canParse(`https://${host}`)) {
      throw new UsageError(
        `token ${index + 1} in CONTA_AUTH_TOKENS or HF_TOKEN is malformed: ` +
          `write token@host or token@host:port, with ";" between them`,
      );
    }
    const authorization = secret.includes(":") ? basic(secret) : `Bearer ${secret}`;
    return { host: host.toLowerCase(), authorization };
  });
}

/** Gives each request its own origin's credential, and no other. */
export function withCredentials(inner: Transport, tokens: readonly Token[]): Transport {
  return async (request) => {
    // `fetch` refuses a URL that holds a login.
    const url = new URL(request.url);
    url.username = url.password = "";
    const authorization = authorizationIn(request.url) ?? authorizationFor(url, tokens);
    if (!authorization) return await inner({ ...request, url });

    const reply = await inner({ ...request, url, headers: { ...request.headers, authorization } });
    if (reply.status !== 401 || request.body) return { ...reply, realm: url.host };
    // Hugging Face turns a bad token away even from public files.
    await discard(reply);
    const anonymous = await inner({ ...request, url });
    return anonymous.status < 400 ? anonymous : { ...anonymous, realm: url.host };
  };
}

/** The credential for `url`, if it would not cross a network in the clear. */
export function authorizationFor(url: URL, tokens: readonly Token[]): string | undefined {
  const secure = url.protocol === "https:";
  if (!secure && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) return undefined;
  const withPort = `${url.hostname}:${url.port || (secure ? 443 : 80)}`;
  return tokens.find(({ host }) => host === url.host || host === withPort)?.authorization;
}

function authorizationIn(url: URL): string | undefined {
  if (!url.username && !url.password) return undefined;
  return basic(`${unescape(url.username)}:${unescape(url.password)}`);
}

function basic(userAndPassword: string): string {
  return `Basic ${Buffer.from(userAndPassword).toString("base64")}`;
}
