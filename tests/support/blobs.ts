// Test data and indexes, made without any of conta's own code.
import { createCipheriv, createHash } from "node:crypto";
import { constants, gzipSync } from "node:zlib";
import type { Host } from "./host.ts";

export interface Blob {
  name: string;
  bytes: Buffer;
  gz: Buffer;
  sha1: string;
  sha256: string;
}

export const sha256 = (data: Uint8Array | string): string =>
  createHash("sha256").update(data).digest("hex");

/** Incompressible bytes that depend only on `seed`. */
export function noise(size: number, seed: string): Buffer {
  const key = createHash("sha256").update(seed).digest();
  return createCipheriv("aes-256-ctr", key, Buffer.alloc(16)).update(Buffer.alloc(size));
}

/** Bytes that gzip to about three quarters, so that a client finds their companion worth fetching. */
export function compressible(size: number, seed: string): Buffer {
  const bytes = noise(size, seed);
  for (let at = 0; at < size; at++) bytes[at] &= 0x3f;
  return bytes;
}

/** `content` is the bytes, or how many to make up. */
export function blob(name = "blob.bin", content: Uint8Array | string | number = 60_000): Blob {
  const bytes = typeof content === "number" ? compressible(content, name) : Buffer.from(content);
  const sha1 = createHash("sha1").update(bytes).digest("hex");
  return {
    name,
    bytes,
    gz: gzipSync(bytes, { strategy: constants.Z_HUFFMAN_ONLY }),
    sha1,
    sha256: sha256(bytes),
  };
}

export function entry(
  { name, bytes, gz, sha1, sha256 }: Blob,
  shards = ["main"],
  gzip = true,
): object {
  const size = { raw: bytes.length, ...(gzip && { gz: gz.length }) };
  return { sha1, sha256, shards: shards.map((id) => ({ id, size })), description: name };
}

export function serveIndex(host: Host, index: object, prefix = ""): string {
  const text = JSON.stringify(index);
  const meta = { format: 1, index: { location: "generated/index.json", sha256: sha256(text) } };
  host.files.set(`${prefix}/meta.json`, JSON.stringify(meta)).set(
    `${prefix}/generated/index.json`,
    text,
  );
  return `${host.url}${prefix}/meta.json`;
}

export function serveBlobs(host: Host, blobs: readonly Blob[]): { type: string; url: string } {
  for (const { sha1, bytes, gz } of blobs) {
    host.files.set(`/data/${sha1}`, bytes).set(`/data/${sha1}.gz`, gz);
  }
  return { type: "huggingface", url: `${host.url}/data/{sha1}` };
}
