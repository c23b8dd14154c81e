import { Slots } from "../base/concurrency.ts";
import type { Reporter } from "../base/reporter.ts";
import type { Config } from "../config.ts";
import type { Place } from "../disk/write.ts";
import { readFileUrl } from "./file.ts";
import { httpTransport } from "./http.ts";
import { withRedirectsAndTokens } from "./redirects.ts";
import { parseTokens } from "./tokens.ts";
import { type Reply, type Request, showUrl, SourceError, type Transport } from "./transport.ts";

/** What this run has learnt about a host. */
export interface Host {
  dead: boolean;
  failuresInARow: number;
  /** It asked not to be contacted before this time. */
  quietUntil: number;
  /** The end of the last wait that the user was told of, so parallel jobs say it once. */
  announcedUntil: number;
}

/** The transport of one run, with its connection limit and its memory of hosts. */
export class Network {
  readonly connections: Slots;
  readonly #http: Transport;
  readonly #hosts = new Map<string, Host>();

  /** `scratch` is where ranges that arrive early may wait. Without it there is one stream. */
  constructor(
    readonly config: Config,
    readonly reporter: Reporter,
    readonly scratch?: () => Place,
  ) {
    this.connections = new Slots(config.jobs);
    this.#http = withRedirectsAndTokens(httpTransport(config), parseTokens(config.authTokens));
  }

  async send(request: Request): Promise<Reply> {
    const { url } = request;
    if (url.protocol === "file:") return readFileUrl(request);
    if (this.config.offline) {
      throw new SourceError(url, "permanent", "not tried, because of --offline or CONTA_OFFLINE");
    }
    const release = await this.connections.take();
    try {
      const reply = await this.#http(request);
      const range = request.headers?.range ? ` (${request.headers.range})` : "";
      this.reporter.detail(`${request.method ?? "GET"} ${showUrl(url)}${range}: ${reply.status}`);
      return {
        ...reply,
        [Symbol.dispose]() {
          reply[Symbol.dispose]();
          release();
        },
      };
    } catch (error) {
      release();
      throw error instanceof SourceError ? error.at(url) : error;
    }
  }

  host({ origin }: URL): Host {
    const host = this.#hosts.get(origin) ??
      { dead: false, failuresInARow: 0, quietUntil: 0, announcedUntil: 0 };
    this.#hosts.set(origin, host);
    return host;
  }
}
