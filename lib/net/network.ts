import { type Clock, lazy, Slots, systemClock } from "../base/concurrency.ts";
import type { Reporter } from "../base/reporter.ts";
import { filesAtOnce } from "../disk/limits.ts";
import type { Destination } from "../disk/write.ts";
import { withComplaints } from "./complaints.ts";
import { type LoginSettings, readTokens, withCredentials } from "./credentials.ts";
import { readFileUrl } from "./file.ts";
import { type HttpSettings, httpTransport } from "./http.ts";
import { withHubEndpoint } from "./hugging_face.ts";
import { showUrl } from "./location.ts";
import { withRedirects } from "./redirects.ts";
import type { HostState } from "./retry.ts";
import type { AwsSettings, StoreSettings } from "./s3/access.ts";
import { parseEndpoint } from "./s3/address.ts";
import { type Reply, type Request, SourceError, type Transport } from "./transport.ts";

export interface NetworkSettings extends LoginSettings, HttpSettings {
  offline: boolean;
  jobs: number;
  aws: AwsSettings;
  /** A project's stores, which may have endpoints of their own. */
  stores?: readonly StoreSettings[];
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
  /** As in the settings. */
  stores?: readonly StoreSettings[];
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
  const { offline, timeoutSeconds } = settings;
  const jobs = filesAtOnce(settings.jobs);
  const connections = new Slots(jobs);
  const remote = withConnectionLimit(withRedirects(oneHop(settings, reporter)), connections);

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
    stores: settings.stores,
    hosts: new Map(),
    scratch,
  };
}

/** One exchange, with the credentials that belong to its URL. */
function oneHop(settings: NetworkSettings, reporter: Reporter): Transport {
  const wire = withComplaints(httpTransport(settings));
  const hub = parseEndpoint(settings.hfEndpoint, "HF_ENDPOINT");
  const tokens = readTokens(settings, hub, reporter);
  const http = withHubEndpoint(withCredentials(wire, tokens, reporter), hub);
  const s3 = lazy(async () => {
    const { withS3 } = await import("./s3/transport.ts");
    return withS3(wire, settings.aws, settings.stores ?? []);
  });
  return async (request) => (request.url.protocol === "s3:" ? await s3() : http)(request);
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
