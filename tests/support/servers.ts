// Real servers that the tests start on loopback.
import * as http from "node:http";
import { sha256 } from "./blobs.ts";
import { until, World } from "./world.ts";

const claims: Deno.Listener[] = [];

/**
 * For a server that must be told its port. The system hands out ports from 32768 up, to any connection
 * at any moment, so this is a lower one. Holding its twin keeps parallel tests from choosing it too.
 * It is not tried out, since a child that another test is starting would hold it for a moment longer.
 */
export function freePort(): number {
  while (true) {
    const port = 20_000 + Math.floor(Math.random() * 10_000);
    try {
      claims.push(Deno.listen({ hostname: "127.0.0.1", port: port - 10_000 }));
      return port;
    } catch (error) {
      if (!(error instanceof Deno.errors.AddrInUse)) throw error;
    }
  }
}

export function listening(port: number): Promise<void> {
  const answers = (): Promise<boolean> =>
    Deno.connect({ hostname: "127.0.0.1", port }).then(
      (connection) => (connection.close(), true),
      () => false,
    );
  return until(answers, `a server on port ${port}`);
}

export const WRITER = { AWS_ACCESS_KEY_ID: "writer", AWS_SECRET_ACCESS_KEY: "w/rite+secret" };
export const READER = { AWS_ACCESS_KEY_ID: "reader", AWS_SECRET_ACCESS_KEY: "read-secret" };

/** SeaweedFS, which refuses anonymous requests. Resolves to its endpoint. */
export async function startSeaweed(w: World): Promise<string> {
  const ports = Object.fromEntries(
    ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`])
      .map((name) => [name, freePort()]),
  );
  const identity = (keys: typeof WRITER, actions: string[]): object => ({
    name: keys.AWS_ACCESS_KEY_ID,
    credentials: [{ accessKey: keys.AWS_ACCESS_KEY_ID, secretKey: keys.AWS_SECRET_ACCESS_KEY }],
    actions,
  });
  const identities = [
    identity(WRITER, ["Admin", "Read", "List", "Write"]),
    identity(READER, ["Read"]),
  ];
  w.write("weed/s3.json", JSON.stringify({ identities }));
  const options = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false " +
    "-master.volumeSizeLimitMB=1024 -volume.max=50 -s3 -s3.config=s3.json -s3.port.iceberg=0";
  const portOptions = Object.entries(ports).map(([name, port]) => `-${name}=${port}`);
  w.spawn(["weed", ...options.split(" "), ...portOptions], { cwd: "weed" }).done.catch(() => {});
  const endpoint = `http://127.0.0.1:${ports["s3.port"]}`;
  await listening(ports["s3.port"]);
  await until(
    async () => (await s3Request(`${endpoint}/team-data`, "PUT")).status === 200,
    "a bucket",
  );
  await until(
    async () => (await s3Request(`${endpoint}/team-data/ready`, "PUT", "x")).status === 200,
    "a volume",
  );
  return endpoint;
}

/** Signed by curl, so that what conta wrote is read by other code than its own. */
export async function s3Request(
  url: string,
  method = "GET",
  body?: string,
): Promise<{ status: number; bytes: Buffer; headers: string }> {
  const { stdout, stderr } = await new Deno.Command("curl", {
    args: [
      ...["-s", "-X", method, "--aws-sigv4", "aws:amz:us-east-1:s3", "-D", "/dev/stderr"],
      ...["-u", `${WRITER.AWS_ACCESS_KEY_ID}:${WRITER.AWS_SECRET_ACCESS_KEY}`, "--noproxy", "*"],
      ...[
        "-H",
        "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ...body ? ["--data-binary", body] : [],
        url,
      ],
    ],
  }).output();
  const headers = Buffer.from(stderr).toString();
  return { status: Number(headers.split(" ")[1]), bytes: Buffer.from(stdout), headers };
}

let shared: Promise<string> | undefined;

/** A prefix of its own in a bucket that the tests of one file share. The world gets the writer's keys. */
export async function bucket(
  w: World,
): Promise<{ location: string; endpoint: string; url: string }> {
  const endpoint = await (shared ??= startForThisFile());
  Object.assign(w.env, WRITER, { AWS_ENDPOINT_URL: endpoint });
  const path = `team-data/${crypto.randomUUID()}`;
  return { location: `s3://${path}`, endpoint, url: `${endpoint}/${path}` };
}

function startForThisFile(): Promise<string> {
  const world = new World([]);
  world.hungAfterMs = 3_600_000;
  addEventListener("unload", () => world[Symbol.dispose]());
  return startSeaweed(world);
}

/** `rclone serve webdav` on the world's `dav/`, with a login that the world's .netrc has. */
export async function webdav(w: World): Promise<string> {
  const port = freePort();
  w.write("dav/.keep", "");
  w.write(".home/.netrc", "machine 127.0.0.1 login me password dav-secret\n");
  const options = `--addr 127.0.0.1:${port} --user me --pass dav-secret`;
  w.spawn(`rclone serve webdav dav ${options}`.split(" ")).done.catch(() => {});
  await listening(port);
  return `http://127.0.0.1:${port}`;
}

export interface Exchange {
  method: string;
  /** With the query, as it was sent. */
  target: string;
  headers: http.IncomingHttpHeaders;
  /** A script may change it. */
  body: Buffer;
}

export type Answer =
  | { status: number; headers?: Record<string, string>; body?: string | Buffer }
  | "cut";

/** A server that reads each request whole, and refuses a chunked one as AWS does. */
export class Interceptor {
  readonly requests: Exchange[] = [];
  /** What it does not answer goes on. `pass` lets it see that answer first. */
  script: (
    request: Exchange,
    pass: () => Promise<Answer>,
  ) => Answer | void | false | Promise<Answer | void | false> = () => {};
  url = "";

  /** `behind` is a real server's URL, or a function that stands in for one. */
  static async start(
    w: World,
    behind: string | ((request: Exchange) => Answer),
  ): Promise<Interceptor> {
    const self = new Interceptor();
    const server = http.createServer(async (incoming, outgoing) => {
      const chunks = await Array.fromAsync<Buffer>(incoming).catch(() => undefined);
      if (!chunks) return;
      const { method = "", url: target = "", headers } = incoming;
      const request = { method, target, headers, body: Buffer.concat(chunks) };
      self.requests.push(request);
      const pass = (): Promise<Answer> =>
        typeof behind === "string" ? forward(behind, request) : Promise.resolve(behind(request));
      const answer = headers["transfer-encoding"]
        ? { status: 501 }
        : await self.script(request, pass) || await pass();
      if (answer === "cut") return void incoming.socket.destroy();
      const length = String(Buffer.byteLength(answer.body ?? ""));
      outgoing.writeHead(answer.status, { "content-length": length, ...answer.headers }).end(
        answer.body,
      );
    });
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    const address = server.address();
    const port = typeof address === "object" && address?.port;
    w.cleanup.defer(() => void server.close().closeAllConnections());
    self.url = `http://127.0.0.1:${port}`;
    return self;
  }

  seen(pattern: RegExp): Exchange[] {
    return this.requests.filter(({ method, target }) => pattern.test(`${method} ${target}`));
  }
}

/** The Host header stays, since it is signed. */
function forward(base: string, { method, target, headers, body }: Exchange): Promise<Answer> {
  return new Promise((resolve) => {
    http.request(base + target, { method, headers, agent: false }, async (reply) => {
      const kept = Object.entries(reply.headers).filter(([name]) =>
        !/^(transfer-encoding|connection)$/.test(name)
      );
      const chunks = await Array.fromAsync<Buffer>(reply).catch(() => undefined);
      if (!chunks) return resolve("cut");
      resolve({
        status: reply.statusCode ?? 0,
        headers: Object.fromEntries(kept.map(([name, value]) => [name, String(value)])),
        body: Buffer.concat(chunks),
      });
    }).on("error", () => resolve("cut")).end(body);
  });
}

/** A server with GET, HEAD and conditional PUT, and no WebDAV. */
export function plainPut(files: Map<string, Buffer>): (request: Exchange) => Answer {
  return ({ method, target, headers, body }) => {
    const file = files.get(target);
    const etag = file ? `"${sha256(file)}"` : "";
    if (method === "GET" || method === "HEAD") {
      return file ? { status: 200, headers: { etag }, body: file } : { status: 404 };
    }
    if (method !== "PUT") return { status: 405 };
    if ((headers["if-none-match"] && file) || (headers["if-match"] ?? etag) !== etag) {
      return { status: 412 };
    }
    files.set(target, body);
    return { status: 201 };
  };
}

export function s3Error(status: number, code: string, extra = ""): Answer {
  const body =
    `<?xml version="1.0"?><Error><Code>${code}</Code><Message>As scripted.</Message>${extra}</Error>`;
  return { status, headers: { "content-type": "application/xml" }, body };
}

export interface Traffic {
  requests: number;
  /** Bytes in the bodies. */
  up: number;
  down: number;
}

/** Puts a counting proxy before the world's S3 endpoint. The result measures one piece of work. */
export async function metered(
  w: World,
  endpoint: string,
): Promise<(work: () => Promise<unknown>, script?: Interceptor["script"]) => Promise<Traffic>> {
  const proxy = await Interceptor.start(w, endpoint);
  w.env.AWS_ENDPOINT_URL = proxy.url;
  return async (work, script) => {
    const traffic = { requests: 0, up: 0, down: 0 };
    proxy.script = async (request, pass) => {
      proxy.requests.length = 0;
      const answer = await script?.(request, pass) || await pass();
      traffic.requests++;
      traffic.up += request.body.length;
      if (answer !== "cut") traffic.down += answer.body?.length ?? 0;
      return answer;
    };
    await work();
    proxy.script = () => {};
    return { ...traffic };
  };
}
