// A static host on loopback that misbehaves on request. It speaks HTTP itself, to control each byte.
import { readFileSync, statSync } from "node:fs";
import { sleep } from "../../lib/base/concurrency.ts";

export interface Seen {
  method: string;
  path: string;
  /** With the query. */
  target: string;
  headers: Headers;
  /** How many requests for this path came before. */
  nth: number;
  at: number;
  sent: number;
}

/** Departures from what a static host would answer. */
export interface Script {
  status?: number;
  headers?: Record<string, string | undefined>;
  /** Served in place of the file. */
  body?: Uint8Array | string;
  ignoreRange?: boolean;
  framing?: "chunked" | "close";
  /** Close without answering, or never answer. */
  reset?: boolean;
  silent?: boolean;
  /** After so many bytes of the body: close, or wait for `until` (by default for ever). */
  cutAfter?: number;
  stallAfter?: number;
  /** Cut at once, without the pause in which the client reads what was sent. */
  abrupt?: boolean;
  until?: Promise<unknown>;
  /** Send so many bytes, then pause for so many milliseconds. */
  pace?: [number, number];
  delayMs?: number;
}

export class Host {
  files = new Map<string, Uint8Array | string>();
  /** A folder to serve where `files` has no such path. */
  root?: string;
  requests: Seen[] = [];
  connections = 0;
  peakInFlight = 0;
  script: (request: Seen) => Script | false | undefined = () => undefined;
  readonly url: string;
  readonly authority: string;
  #listener: Deno.Listener;
  #open = new Set<Deno.Conn>();
  #inFlight = 0;
  #stopped = Promise.withResolvers<void>();

  constructor(tls?: { cert: string; key: string }) {
    const address = { hostname: "127.0.0.1", port: 0 };
    const listener = this.#listener = tls
      ? Deno.listenTls({ ...address, ...tls })
      : Deno.listen(address);
    this.authority = `127.0.0.1:${listener.addr.port}`;
    this.url = `${tls ? "https" : "http"}://${this.authority}`;
    (async () => {
      for await (const connection of listener) this.#serve(connection);
    })().catch(() => {});
  }

  /** The requests whose path contains `part`. */
  seen(part = ""): Seen[] {
    return this.requests.filter(({ path }) => path.includes(part));
  }

  stop(): void {
    this.#stopped.resolve();
    for (const each of [this.#listener, ...this.#open]) closeQuietly(each);
  }

  async #serve(connection: Deno.Conn): Promise<void> {
    this.connections++;
    this.#open.add(connection);
    const buffer = new Uint8Array(65536);
    try {
      if ("setNoDelay" in connection) (connection as Deno.TcpConn).setNoDelay(true);
      for (let text = "";;) {
        const count = await connection.read(buffer);
        if (count === null) return;
        text += new TextDecoder().decode(buffer.subarray(0, count));
        if (!text.endsWith("\r\n\r\n")) continue;
        const request = this.#record(text);
        text = "";
        this.peakInFlight = Math.max(this.peakInFlight, ++this.#inFlight);
        if (!await this.#answer(connection, request).finally(() => this.#inFlight--)) return;
      }
    } catch (error) {
      // The client may go away at any time, but a mistake in a test's script must show.
      if (error instanceof TypeError || error instanceof ReferenceError) throw error;
    } finally {
      this.#open.delete(connection);
      closeQuietly(connection);
    }
  }

  #record(text: string): Seen {
    const [first, ...lines] = text.trim().split("\r\n");
    const [method, target] = first.split(" ");
    const headers = new Headers();
    for (const [name, value] of lines.map((line) => line.split(/: ?(.*)/))) {
      headers.append(name, value);
    }
    const path = decodeURIComponent(target.split("?")[0]);
    const nth = this.requests.filter((other) => other.path === path).length;
    const request = { method, path, target, headers, nth, at: Date.now(), sent: 0 };
    this.requests.push(request);
    return request;
  }

  #file(path: string): Uint8Array | string | undefined {
    const onDisk = this.root && statSync(this.root + path, { throwIfNoEntry: false })?.isFile();
    return this.files.get(path) ?? (onDisk ? readFileSync(this.root + path) : undefined);
  }

  /** Whether the connection stays open. */
  async #answer(connection: Deno.Conn, request: Seen): Promise<boolean> {
    const script = this.script(request) || {};
    if (script.silent) await this.#stopped.promise;
    if (script.reset || script.silent) return false;
    if (script.delayMs) await sleep(script.delayMs);

    const file = script.body ?? (script.status ? "" : this.#file(request.path));
    let body = typeof file === "object" ? file : Buffer.from(file ?? "");
    let status = script.status ?? (file === undefined ? 404 : 200);
    const headers: Record<string, string | undefined> = {};
    const range = /^bytes=(\d+)-(\d*)$/.exec(request.headers.get("range") ?? "");
    const ifRange = request.headers.get("if-range");
    const isCurrent = !ifRange ||
      [script.headers?.etag, script.headers?.["last-modified"]].includes(ifRange);
    if (range && status === 200 && !script.ignoreRange && isCurrent) {
      const [start, end] = [
        Number(range[1]),
        Math.min(body.length, range[2] ? Number(range[2]) + 1 : Infinity),
      ];
      status = start < body.length ? 206 : 416;
      headers["content-range"] = `bytes ${
        status === 206 ? `${start}-${end - 1}` : "*"
      }/${body.length}`;
      body = body.subarray(start, end);
    }
    if (!script.framing) headers["content-length"] = String(body.length);
    else if (script.framing === "chunked") headers["transfer-encoding"] = "chunked";
    else headers.connection = "close";
    const lines = Object.entries({ ...headers, ...script.headers }).filter(([, value]) =>
      value !== undefined
    );
    await send(
      connection,
      `HTTP/1.1 ${status} X\r\n${lines.map((line) => `${line.join(": ")}\r\n`).join("")}\r\n`,
    );
    if (request.method === "HEAD") return true;

    const pause = script.cutAfter ?? script.stallAfter;
    while (request.sent < body.length) {
      if (request.sent === script.cutAfter) {
        return await sleep(script.abrupt ? 0 : 400).then(() => false);
      }
      if (request.sent === script.stallAfter) {
        await Promise.race([this.#stopped.promise, script.until ?? this.#stopped.promise]);
      }
      const limit = pause !== undefined && request.sent < pause ? pause : body.length;
      const piece = body.subarray(
        request.sent,
        Math.min(limit, request.sent + (script.pace?.[0] ?? 1 << 18)),
      );
      if (script.framing === "chunked") await send(connection, `${piece.length.toString(16)}\r\n`);
      await send(connection, piece);
      if (script.framing === "chunked") await send(connection, "\r\n");
      request.sent += piece.length;
      if (script.pace) await sleep(script.pace[1]);
    }
    if (script.framing === "chunked") await send(connection, "0\r\n\r\n");
    return script.framing !== "close";
  }
}

async function send(connection: Deno.Conn, data: Uint8Array | string): Promise<void> {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  for (let written = 0; written < bytes.length;) {
    written += await connection.write(bytes.subarray(written));
  }
}

function closeQuietly(resource: { close(): void }): void {
  try {
    resource.close();
  } catch { /* It is closed already. */ }
}
