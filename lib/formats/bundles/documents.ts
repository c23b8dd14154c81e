// A store's small JSON files: its marker, the list of its catalogues, and a repository's note.
import { ContaError } from "../../base/errors.ts";
import { isCount, isHex, isRecord, listOf, parseJsonIfValid } from "../../base/text.ts";

export const DOCUMENT_LIMIT = 4 * 1024 * 1024;

/** The size of each, by its SHA-256. */
export type CatalogueFiles = Map<string, number>;

export class NewerStoreError extends ContaError {}

function fieldsOf(text: string): Record<string, unknown> | undefined {
  const value = parseJsonIfValid(text);
  if (!isRecord(value) || !isCount(value.format) || value.format === 0) return undefined;
  if (value.format === 1) return value;
  throw new NewerStoreError(
    `the store has format ${value.format}, and this conta knows only 1: install a newer conta`,
  );
}

function documentOf(fields: Record<string, unknown>): Buffer<ArrayBuffer> {
  return Buffer.from(`${JSON.stringify({ format: 1, ...fields })}\n`);
}

export function formatMarker(id: string): Buffer<ArrayBuffer> {
  return documentOf({ id });
}

/** The store's id, or undefined if this is no marker. */
export function parseMarker(text: string): string | undefined {
  const id = fieldsOf(text)?.id;
  return isHex(id, 32) ? id : undefined;
}

export function formatList(files: CatalogueFiles): Buffer<ArrayBuffer> {
  const names = [...files.keys()].sort();
  return documentOf({ catalogues: names.map((name) => ({ name, size: files.get(name) })) });
}

/** Undefined if this is no list. */
export function parseList(text: string): CatalogueFiles | undefined {
  const catalogues = fieldsOf(text)?.catalogues;
  if (!Array.isArray(catalogues)) return undefined;
  const files: CatalogueFiles = new Map();
  for (const item of listOf(catalogues)) {
    if (!isRecord(item) || !isHex(item.name, 64) || !isCount(item.size)) return undefined;
    files.set(item.name, item.size);
  }
  return files;
}

export function formatNote(repository: string): Buffer<ArrayBuffer> {
  return documentOf({ repository });
}
