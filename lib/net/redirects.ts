import { discard, SourceError, type Transport } from "./transport.ts";

const REDIRECT_LIMIT = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** The others turn a request into a GET, whose success would pass for that of an upload. */
const REDIRECTS_OF_A_WRITE = new Set([307, 308]);

/** Follows redirects. Each hop is a request of its own, so `inner` chooses its credential. */
export function withRedirects(inner: Transport): Transport {
  return async (request) => {
    const isRead = ["GET", "HEAD"].includes(request.method ?? "GET");
    const followed = isRead ? REDIRECTS : REDIRECTS_OF_A_WRITE;
    let { url } = request;
    let realm: string | undefined;
    for (let hops = 0;; hops++) {
      const headers = { ...request.headers, ...request.conditions?.(url) };
      const reply = await inner({ ...request, url, headers });
      realm ??= reply.realm;
      const location = reply.headers.get("location");
      if (!followed.has(reply.status) || location === null) return { ...reply, realm };
      await discard(reply);

      const refusal = (reason: string): SourceError =>
        new SourceError(request.url, "permanent", reason, reply);
      const next = URL.parse(location, url);
      if (!next || !/^https?:$/.test(next.protocol)) {
        throw refusal(`refused a redirect to ${next?.protocol ?? "a malformed URL"}`);
      }
      if (reply.realm && reply.url.protocol === "https:" && next.protocol === "http:") {
        throw refusal("refused a redirect from https to http, as a token is in use");
      }
      if (hops === REDIRECT_LIMIT) throw refusal(`more than ${hops} redirects`);
      // A login in the first URL is for its origin. One that a host puts in is not the user's.
      const isSameOrigin = next.origin === request.url.origin;
      next.username = isSameOrigin ? request.url.username : "";
      next.password = isSameOrigin ? request.url.password : "";
      url = next;
    }
  };
}
