import type { Route, Runtime, StreamedBody } from "./runtime.ts";

const MOST_CHUNK_BYTES = 512 * 1024;

const clients = new Map<string, Deno.HttpClient>();

/**
 * A client takes its proxies and CA store from the environment when it is made, and from nowhere
 * else. The variables are put back, because a program that uses the library owns them.
 */
function makeClient({ isDirect, certificates }: Route): Deno.HttpClient {
  const everyHost = "*,0.0.0.0/0,::/0";
  const settings = Object.entries({
    DENO_TLS_CA_STORE: Deno.env.get("DENO_TLS_CA_STORE") ??
      (certificates ? "mozilla" : "mozilla,system"),
    ...(isDirect && { NO_PROXY: everyHost, no_proxy: everyHost }),
  }).map(([name, value]) => ({ name, value, before: Deno.env.get(name) }));
  for (const { name, value } of settings) Deno.env.set(name, value);
  try {
    // HTTP/2 would put all ranges on one connection, and hosts cap each connection.
    return Deno.createHttpClient({ http2: false, caCerts: certificates });
  } finally {
    for (const { name, before } of settings) {
      if (before === undefined) Deno.env.delete(name);
      else Deno.env.set(name, before);
    }
  }
}

/** Deno sends a stream in chunks, which S3 refuses, but a Blob with its length. */
function asBlob(body: StreamedBody): Blob {
  return Object.defineProperties(new Blob(), {
    size: { value: body.size },
    stream: { value: () => body.stream() },
  });
}

export const denoRuntime: Runtime = {
  tryLock(path) {
    const file = Deno.openSync(path);
    let outcome: "busy" | "unsupported" = "busy";
    try {
      if (file.tryLockSync(true)) return file;
    } catch {
      outcome = "unsupported";
    }
    file.close();
    return outcome;
  },

  fetch(url, init, body, route) {
    const key = `${route.isDirect} ${route.certificates?.length}`;
    const client = clients.getOrInsertComputed(key, () => makeClient(route));
    const options = { ...init, client, ...(body && { body: asBlob(body) }) };
    return fetch(url, options);
  },

  // A plain reader gives at most 64 KiB at a time, and every step of the pipeline pays by the chunk.
  readerOf(body, size) {
    const reader = body.getReader({ mode: "byob" });
    let buffer = new ArrayBuffer(Math.min(Math.max(size, 1024), MOST_CHUNK_BYTES));
    return async () => {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return undefined;
      buffer = value.buffer;
      return value.slice();
    };
  },
};
