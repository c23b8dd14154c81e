import { authorizationFor, authorizationIn, type Token } from "./tokens.ts";
import { type Reply, type Request, SourceError, type Transport } from "./transport.ts";

const REDIRECT_LIMIT = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** Follows redirects and gives each hop its own origin's credential, and no other. */
export function withRedirectsAndTokens(inner: Transport, tokens: readonly Token[]): Transport {
  async function follow(request: Request, anonymous: boolean): Promise<Reply> {
    const refuse = (status: number, reason: string): SourceError =>
      new SourceError(request.url, "permanent", reason, { status });
    let url = new URL(request.url);
    let realm: string | undefined;
    for (let hops = 0;; hops++) {
      url.username = url.password = "";
      const authorization = anonymous ? undefined : (
        url.origin === request.url.origin && authorizationIn(request.url) ||
        authorizationFor(url, tokens)
      );
      if (authorization) realm ??= url.host;
      const headers = { ...request.headers, ...(authorization && { authorization }) };
      const reply = await inner({ ...request, url, headers });
      const location = reply.headers.get("location");
      if (!REDIRECTS.has(reply.status) || location === null) return { ...reply, realm };
      await discard(reply);

      const next = URL.parse(location, url);
      if (!next || !/^https?:$/.test(next.protocol)) {
        throw refuse(reply.status, `refused a redirect to ${next?.protocol ?? "a malformed URL"}`);
      }
      if (authorization && url.protocol === "https:" && next.protocol === "http:") {
        throw refuse(reply.status, "refused a redirect from https to http, as a token is in use");
      }
      if (hops === REDIRECT_LIMIT) throw refuse(reply.status, `more than ${hops} redirects`);
      url = next;
    }
  }

  return async (request) => {
    const reply = await follow(request, false);
    if (reply.status !== 401 || !reply.realm) return reply;
    // Hugging Face turns a bad token away even from public files.
    await discard(reply);
    const anonymous = await follow(request, true);
    return anonymous.status < 400 ? anonymous : { ...anonymous, realm: reply.realm };
  };
}

/** Reads a short unwanted body to its end, which keeps the connection open for the next request. */
export async function discard(reply: Reply): Promise<void> {
  using _reply = reply;
  if (Number(reply.headers.get("content-length") ?? Infinity) > 16 * 1024) return;
  while (await reply.read().catch(() => undefined));
}
