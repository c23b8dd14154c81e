/**
 * conta as a library. It needs a package only for s3:// and for a conta.toml, so any Deno or Bun program can import this file.
 *
 * ```ts
 * const bytes = await load(sha256);
 * const [scene, model] = await resolve([sceneHash, modelHash], { offline: true });
 * ```
 * @module
 */
import { type Reporter, silentReporter } from "./base/reporter.ts";
import type { Client } from "./client/client.ts";
import { parseReference, type Reference } from "./client/reference.ts";
import { type Config, configFromEnv } from "./config.ts";
import { fetchUrl } from "./formats/urls/fetch.ts";
import { type FetchOptions, planFetch } from "./formats/urls/job.ts";
import type { Outcome } from "./formats/urls/ladder.ts";
import type { Manifest } from "./formats/urls/manifest.ts";
import { connect, type Connection } from "./project/connect.ts";
import { sink } from "./streams/bytes.ts";

export { type Config, configFromEnv } from "./config.ts";
export { ContaError, DiskError, ManyErrors, NotListedError, UsageError } from "./base/errors.ts";
export type { Reporter, Task } from "./base/reporter.ts";
export type { FetchOptions, Manifest, Outcome };

/** A reference as on the command line, or an entry of a `metadata.json`. */
export type Ref = string | { hash: string };

/** What is not given comes from the environment, as on the command line. */
export interface Options extends Partial<Config> {
  /** Silent by default. */
  reporter?: Reporter;
}

function setUp({ reporter = silentReporter, ...overrides }: Options): Connection {
  return connect(configFromEnv(undefined, overrides), reporter);
}

function clientFor(options: Options): Client {
  return setUp(options).client;
}

function referenceOf(ref: Ref): Reference {
  return parseReference(typeof ref === "string" ? ref : ref.hash);
}

/** The verified bytes, in memory. */
export async function load(ref: Ref, options: Options = {}): Promise<Uint8Array<ArrayBuffer>> {
  using content = await clientFor(options).bytes(referenceOf(ref));
  const bytes = new Uint8Array(content.digests.size);
  let filled = 0;
  await content.stream().pipeTo(sink((chunk) => {
    bytes.set(chunk, filled);
    filled += chunk.length;
  }));
  return bytes;
}

/** The bytes as a stream, all verified before the first is given. Read it to its end, or cancel it. */
export async function open(ref: Ref, options: Options = {}): Promise<ReadableStream<Uint8Array>> {
  const content = await clientFor(options).bytes(referenceOf(ref));
  const close = (): void => content[Symbol.dispose]();
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  // A failure reaches the caller through the stream.
  content.stream().pipeTo(writable).then(close, close);
  return readable;
}

/** The path of a plain, verified file, fit for seeking and mmap. A list is fetched in parallel. */
export async function resolve(ref: Ref, options?: Options): Promise<string>;
export async function resolve(refs: Ref[], options?: Options): Promise<string[]>;
export async function resolve(
  refs: Ref | Ref[],
  options: Options = {},
): Promise<string | string[]> {
  const paths = await clientFor(options).paths([refs].flat().map(referenceOf));
  return Array.isArray(refs) ? paths : paths[0];
}

/** Updates the cached index from the first entry point that verifies. */
export async function refresh(options: Options = {}): Promise<{ changed: boolean }> {
  const { changed } = await (await clientFor(options).indexes()).refresh();
  return { changed };
}

/** Caches the file at `url` in the EarthSciIO shared cache, as `conta fetch` does. */
export async function fetch(
  url: string,
  options: Options & FetchOptions = {},
): Promise<{ path: string; manifest: Manifest; outcome: Outcome }> {
  const { settings, services } = setUp(options);
  const { content, manifest, outcome } = await fetchUrl(
    await planFetch(settings, services, url, options),
  );
  using _content = content;
  return { path: content.file.path, manifest, outcome };
}
