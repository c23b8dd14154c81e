import { hostOf } from "./location.ts";
import { discard, isRead, SourceError, type Transport } from "./transport.ts";

const REDIRECT_LIMIT = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** The others turn a request into a GET, whose success would pass for that of an upload. */
const REDIRECTS_OF_A_WRITE = new Set([307, 308]);

/** Follows redirects. Each hop is a request of its own, so `inner` chooses its credential. */
export function withRedirects(inner: Transport): Transport {
  return async (request) => {
    const followed = isRead(request) ? REDIRECTS : REDIRECTS_OF_A_WRITE;
    const cookies = new Cookies();
    let { url } = request;
    let realm: string | undefined;
    let accessAdvice: string | undefined;
    for (let hops = 0;; hops++) {
      const headers = { ...request.headers, ...request.conditions?.(url), ...cookies.for(url) };
      const reply = await inner({ ...request, url, headers });
      realm ??= reply.realm;
      accessAdvice ??= reply.accessAdvice;
      const location = reply.headers.get("location");
      if (!followed.has(reply.status) || location === null) {
        return { ...reply, realm, accessAdvice };
      }
      await discard(reply);
      cookies.keep(url, reply.headers);

      const refusal = (reason: string): SourceError =>
        new SourceError(request.url, "permanent", reason, reply);
      // A signed write is for the endpoint that the user chose, and no other.
      if (url.protocol === "s3:" && !isRead(request)) {
        throw refusal("refused a redirect of a write");
      }
      const next = URL.parse(withBytesEscaped(location), url);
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

/** A header arrives with one character for each byte, which a URL would encode as UTF-8 again. */
function withBytesEscaped(header: string): string {
  return header.replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** Some hosts redirect until a cookie comes back. Each goes only to the origin that set it. */
class Cookies {
  readonly #byOrigin = new Map<string, Map<string, string>>();

  keep(url: URL, headers: Headers): void {
    for (const line of headers.getSetCookie()) {
      const pair = line.split(";")[0].trim();
      this.#byOrigin.getOrInsert(hostOf(url), new Map()).set(pair.split("=")[0], pair);
    }
  }

  for(url: URL): { cookie?: string } {
    const pairs = this.#byOrigin.get(hostOf(url));
    return pairs ? { cookie: [...pairs.values()].join("; ") } : {};
  }
}
