import { isCount, isHex, isRecord, parseJsonIfValid, unicodeEscape } from "../../base/text.ts";

export const SCHEMA = "earthsciio/manifest/v1";

/** `meta/<key>.json`. The Rust track rejects any other key. */
export interface Manifest {
  auth_realm: string | null;
  bytes: number;
  etag: string | null;
  fetched_at: string;
  last_modified: string | null;
  schema: string;
  sha256_content: string;
  source_loader: string | null;
  url: string;
}

export function parseManifest(text: string): Manifest | undefined {
  const value = parseJsonIfValid(text.replace(/^\ufeff/, ""));
  if (!isRecord(value)) return undefined;
  const optional = (field: unknown): string | null => typeof field === "string" ? field : null;
  const { bytes, fetched_at, url } = value;
  const sha256_content = optional(value.sha256_content)?.toLowerCase();
  if (
    !isCount(bytes) || typeof fetched_at !== "string" || typeof url !== "string" ||
    !isHex(sha256_content, 64)
  ) {
    return undefined;
  }
  return {
    auth_realm: optional(value.auth_realm),
    bytes,
    etag: optional(value.etag),
    fetched_at,
    last_modified: optional(value.last_modified),
    schema: SCHEMA,
    sha256_content,
    source_loader: optional(value.source_loader),
    url,
  };
}

/** The Python track's bytes: keys sorted, two spaces, ASCII only. */
export function formatManifest(manifest: Manifest): string {
  return `${
    JSON.stringify(manifest, Object.keys(manifest).sort(), 2).replace(/[^\n -~]/g, unicodeEscape)
  }\n`;
}
