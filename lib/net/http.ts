import { codeOf, messageOf } from "../base/errors.ts";
import { VERSION } from "../base/version.ts";
import { runtime } from "../platform/load.ts";
import type { Route, StreamedBody } from "../platform/runtime.ts";
import { type ByteStream, streamOf } from "../streams/bytes.ts";
import { type CertificateSettings, readCertificates } from "./certificates.ts";
import { contentLength } from "./headers.ts";
import { bypassesProxy } from "./proxy.ts";
import {
  type FailureKind,
  isRead,
  type Request,
  SourceError,
  type Transport,
} from "./transport.ts";

/** A transfer slower than this counts as stalled. */
export const TRICKLE_BYTES_PER_SECOND = 1024;

export interface HttpSettings extends CertificateSettings {
  timeoutSeconds: number;
  noProxy: readonly string[];
}

/** One HTTP exchange, given up on after silence or a trickle but never for its total time. */
export function httpTransport(settings: HttpSettings): Transport {
  const { timeoutSeconds: usualSeconds, noProxy, certFile, certFolders } = settings;
  const namesCertificates = certFile !== undefined || certFolders.length > 0;
  let certificates: string[] | undefined;
  return async (request) => {
    const { url, method, headers, body, signal } = request;
    const timeoutSeconds = patienceFor(request, usualSeconds);
    const { fetch, readerOf } = await runtime();
    const route: Route = { isDirect: bypassesProxy(url, noProxy) };
    if (namesCertificates) {
      route.certificates = url.protocol === "https:"
        ? certificates ??= readCertificates(settings, url)
        : [];
    }
    const controller = new AbortController();
    const watchdog = new Watchdog(timeoutSeconds, () => controller.abort());
    let finished = false;
    const close = (): void => {
      watchdog.stop();
      signal?.removeEventListener("abort", close);
      // Aborting closes the connection, which a finished exchange leaves for the next one.
      if (!finished) controller.abort();
    };
    signal?.addEventListener("abort", close);
    if (signal?.aborted) close();

    const upload = body instanceof Uint8Array ? undefined : body && new Upload(body, watchdog);
    const response = await watchdog.during(() =>
      fetch(
        url,
        {
          method,
          headers: { "accept-encoding": "identity", "user-agent": `conta/${VERSION}`, ...headers },
          body: body instanceof Uint8Array ? body : undefined,
          redirect: "manual",
          signal: controller.signal,
        },
        upload,
        route,
      )
    ).catch((error: unknown) => {
      close();
      if (upload?.failure) throw upload.failure;
      if (!watchdog.fired) throw connectionFailure(url, error);
      throw new SourceError(url, "silent", `no answer for ${timeoutSeconds} s (CONTA_TIMEOUT)`);
    });
    watchdog.restart();

    const read = response.body && readerOf(response.body, contentLength(response) ?? Infinity);
    finished = !read;
    let received = 0;
    const brokenOff = (): SourceError => {
      const after = `after ${received} bytes`;
      if (!watchdog.fired) {
        return new SourceError(url, "cut", `the connection was cut ${after}`, response);
      }
      const reason =
        `silent or slower than 1 KiB/s for ${timeoutSeconds} s (CONTA_TIMEOUT) ${after}`;
      return new SourceError(url, received > 0 ? "stalled" : "silent", reason, response);
    };
    const chunks = streamOf(async () => {
      if (!read) return {};
      const chunk = await watchdog.during(read).catch(() => Promise.reject(brokenOff()));
      // An abort can look like a clean end.
      if (controller.signal.aborted) throw brokenOff();
      finished = !chunk;
      if (!chunk) return {};
      received += chunk.length;
      watchdog.credit(chunk.length);
      return { value: chunk };
    }, close);
    return {
      status: response.status,
      headers: response.headers,
      url,
      body: chunks,
      [Symbol.dispose]: close,
    };
  };
}

/**
 * A server may have to find room before it answers a write. And a body's last megabytes drain from
 * the system's buffers unseen, so they get time of their own.
 */
function patienceFor(request: Request, usualSeconds: number): number {
  const { body, isSlow } = request;
  if (isRead(request)) return usualSeconds;
  const MIB = 1024 * 1024;
  const unseen = body instanceof Uint8Array ? body.length : Math.min(body?.size ?? 0, 8 * MIB);
  return usualSeconds * (isSlow ? 20 : 4 + Math.floor(2 * unseen / MIB));
}

/** A body on its way out. While it moves, the host is not silent. */
class Upload implements StreamedBody {
  readonly size: number;
  /** The body's own error, which `fetch` would report as one of the network. */
  failure: unknown;

  constructor(private readonly body: StreamedBody, private readonly watchdog: Watchdog) {
    this.size = body.size;
  }

  stream(): ByteStream {
    return ReadableStream.from(this.#chunks());
  }

  async *#chunks(): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of this.body.stream()) {
        this.watchdog.credit(chunk.length);
        yield chunk;
      }
    } catch (error) {
      throw this.failure = error;
    }
  }
}

/**
 * Fires when too few bytes came in a span of waiting. It counts its own ticks, so a slow consumer,
 * a busy event loop or a suspended laptop is not held against the host.
 */
class Watchdog {
  fired = false;
  readonly #timer: ReturnType<typeof setInterval>;
  readonly #quota: number;
  #waiting = false;
  #waitedMs = 0;
  #bytes = 0;

  constructor(seconds: number, fire: () => void) {
    const tickMs = Math.min(250, seconds * 100);
    this.#quota = seconds * TRICKLE_BYTES_PER_SECOND;
    this.#timer = setInterval(() => {
      if (this.#waiting) this.#waitedMs += tickMs;
      if (this.#waitedMs <= seconds * 1000) return;
      this.fired = true;
      fire();
    }, tickMs);
  }

  async during<T>(wait: () => Promise<T>): Promise<T> {
    this.#waiting = true;
    try {
      return await wait();
    } finally {
      this.#waiting = false;
    }
  }

  credit(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes >= this.#quota) this.restart();
  }

  restart(): void {
    this.#waitedMs = this.#bytes = 0;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}

/** Bun gives a code and Deno only text; they meet here so that both say the same. */
const CONNECTION_FAILURES: readonly [RegExp, FailureKind, string][] = [
  [
    /ALTNAME|NotValidForName|not valid for name/i,
    "permanent",
    "TLS failed: the certificate is for another host. Check the host name and HTTPS_PROXY",
  ],
  [
    /EXPIRED|NOT_YET_VALID|NotValidYet/i,
    "permanent",
    "TLS failed: the certificate is out of date. Check this machine's clock, or tell the host",
  ],
  [
    /CERT|SIGNATURE|ISSUER/i,
    "permanent",
    "TLS failed: the certificate is not trusted. Set SSL_CERT_FILE to a PEM file with its CA",
  ],
  [
    /corrupt message|WRONG_VERSION|EPROTO|fatal alert/i,
    "permanent",
    "TLS failed in the handshake. Check that the port serves https, and HTTPS_PROXY",
  ],
  [/tunnel|proxy/i, "unreachable", "the proxy refused. Check HTTPS_PROXY and NO_PROXY"],
  [/refused/i, "unreachable", "connection refused"],
  [/dns|ENOTFOUND|EAI_AGAIN|getaddrinfo/i, "unreachable", "the host name does not resolve"],
  [/unreach|no route|FailedToOpenSocket/i, "unreachable", "no route to the host"],
  [/reset|closed|broken pipe|eof/i, "transient", "the connection was reset"],
];

function connectionFailure(url: URL, error: unknown): SourceError {
  const cause = error instanceof Error && error.cause ? messageOf(error.cause) : "";
  // The runtimes repeat the URL, query and all.
  const text = `${codeOf(error) ?? ""} ${cause || messageOf(error)}`.replace(/\S*:\/\/\S*/g, "");
  const [, kind, reason] = CONNECTION_FAILURES.find(([pattern]) => pattern.test(text)) ??
    [undefined, "transient", text.trim()];
  return new SourceError(url, kind, reason);
}
