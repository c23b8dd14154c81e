import { UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Digests } from "../streams/digests.ts";

/** What messages call it, in place of an index's description. */
interface Named {
  name?: string;
}

export interface BlobReference extends Named {
  kind: "sha1" | "sha256";
  hex: string;
  /** The cache's name for it, where the caller happens to know that. */
  sha1?: string;
}

export type Reference = BlobReference | ({ kind: "object"; hex: string } & Named);

/** The lengths that may follow each prefix. */
const DIGITS: Record<string, number[]> = {
  "": [64, 40],
  conta: [64, 40],
  sha1: [40],
  sha256: [64],
  object: [64],
};

/** Whether it has the form of a reference, mistyped or not, and so is not meant as a path. */
export function looksLikeReference(text: string): boolean {
  return /^((conta|sha1|sha256|object):.*|[0-9a-f]{40}|[0-9a-f]{64})$/i.test(text.trim());
}

export function parseReference(text: string): Reference {
  const [, prefix = "", hex = ""] =
    /^(?:(conta|sha1|sha256|object):)?([0-9a-f]+)$/.exec(text.trim().toLowerCase()) ?? [];
  if (DIGITS[prefix].includes(hex.length)) {
    return { kind: prefix === "object" ? "object" : hex.length === 64 ? "sha256" : "sha1", hex };
  }
  const problem = hex
    ? `has ${hex.length} hex digits, not ${DIGITS[prefix].join(" or ")}`
    : "is not a SHA-256, a SHA-1 or object:<hash>";
  const start = /^(?:\w+:)?([0-9a-f]{4,8})/i.exec(text.trim())?.[1];
  throw new UsageError(
    `${quote(text)} ${problem}. Find the full hash with "conta search ${start ?? "WORD"}"`,
  );
}

export function formatReference({ kind, hex }: Reference): string {
  return kind === "object" ? `object:${hex}` : hex;
}

export function matches(reference: BlobReference, digests: Digests): boolean {
  return digests[reference.kind] === reference.hex;
}
