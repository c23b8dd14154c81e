import { type Clock, Slots, systemClock } from "../base/concurrency.ts";
import type { Reporter } from "../base/reporter.ts";
import type { Destination } from "../disk/write.ts";
import { parseTokens, withCredentials } from "./credentials.ts";
import { readFileUrl } from "./file.ts";
import { httpTransport } from "./http.ts";
import { withRedirects } from "./redirects.ts";
import type { HostState } from "./retry.ts";
import { type Reply, type Request, showUrl, SourceError, type Transport } from "./transport.ts";

export interface NetworkSettings {
  offline: boolean;
  timeoutSeconds: number;
  jobs: number;
  authTokens: readonly string[];
  noProxy: readonly string[];
}

/** What the transfers of one run share. */
export interface Network {
  /** One attempt, with redirects and credentials but no retry. */
  transport: Transport;
  clock: Clock;
  reporter: Reporter;
  timeoutSeconds: number;
  connections: Slots;
  /** Held from before a download takes its lock until its last byte, so no holder waits idle. */
  downloads: Slots;
  /** By origin. */
  hosts: Map<string, HostState>;
  /** Where ranges that arrive early may wait. Without it, a file comes as one stream. */
  scratch?: () => Destination;
}

export function createNetwork(
  settings: NetworkSettings,
  reporter: Reporter,
  scratch?: () => Destination,
): Network {
  const { offline, timeoutSeconds, jobs, authTokens, noProxy } = settings;
  const connections = new Slots(jobs);
  const http = withCredentials(httpTransport(timeoutSeconds, noProxy), parseTokens(authTokens));
  const remote = withConnectionLimit(withRedirects(http), connections);

  async function transport(request: Request): Promise<Reply> {
    const { url, method = "GET", headers } = request;
    if (url.protocol === "file:") return readFileUrl(request);
    if (offline) {
      throw new SourceError(url, "permanent", "not tried, because of --offline or CONTA_OFFLINE");
    }
    const reply = await remote(request);
    const range = headers?.range ? ` (${headers.range})` : "";
    reporter.detail(`${method} ${showUrl(url)}${range}: ${reply.status}`);
    return reply;
  }
  const [clock, downloads] = [systemClock, new Slots(jobs)];
  return {
    transport,
    clock,
    reporter,
    timeoutSeconds,
    connections,
    downloads,
    hosts: new Map(),
    scratch,
  };
}

function withConnectionLimit(inner: Transport, connections: Slots): Transport {
  return async (request) => {
    using scope = new DisposableStack();
    scope.use(await connections.take());
    const reply = scope.use(await inner(request));
    const held = scope.move();
    return { ...reply, [Symbol.dispose]: () => held.dispose() };
  };
}
