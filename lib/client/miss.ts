// The order of sources for what the cache lacks: repositories, indexes, then the pin's own URL.
import { ContaError, DiskError, NotListedError, UsageError } from "../base/errors.ts";
import { indented } from "../base/text.ts";
import type { Content } from "../disk/content.ts";
import { type CachedObject, openPlainFile } from "../formats/objects/cached.ts";
import type { UrlSettings } from "../formats/urls/job.ts";
import { DamagedCopyError, SourceError } from "../net/transport.ts";
import { isNotFound } from "../backends/remote.ts";
import type { Finder } from "../store/finder.ts";
import type { BlobContext } from "./fetch_blob.ts";
import type { Indexes } from "./indexes.ts";
import type { Form } from "./local_copies.ts";
import type { Origins } from "./origins.ts";
import { type BlobReference, formatReference, type Reference } from "./reference.ts";

export interface MissContext extends BlobContext {
  settings: UrlSettings;
  origins: Origins;
  /** Undefined where nothing can have bundles. */
  finder: Finder | undefined;
  indexes(): Promise<Indexes>;
}

const NOT_PUSHED = 'Whoever pinned it may not have pushed it: ask them to run "conta push".';

const DAMAGED = 'Whoever has the file can mend that, by running "conta push" with its path.';

/** Every source answered, and what they have of it is damaged. */
export class NoGoodCopyError extends ContaError {}

export async function missObject(
  context: MissContext,
  reference: Reference,
): Promise<CachedObject> {
  const { origins } = context;
  const found = await fromStores(context, reference);
  if (!Array.isArray(found)) return found;
  if (origins.repositories.length === 0 && !origins.sourceOf) {
    throw new ContaError(
      `cannot get object:${reference.hex}: it is not cached. Set CONTA_OBJECTS to a repository's URL or folder.`,
    );
  }
  if (origins.sourceOf) throw notInProject(context, reference, found);
  throw new ContaError(
    `cannot get object:${reference.hex}:${
      linesOf(found)
    }\nCheck the hash and CONTA_OBJECTS, or tell the publisher.`,
  );
}

export async function missBlob(
  context: MissContext,
  reference: BlobReference,
  form: Form,
): Promise<Content> {
  const { origins, cache } = context;
  const found = reference.kind === "sha256" ? await fromStores(context, reference) : [];
  if (!Array.isArray(found)) return await openPlainFile(found, cache.receipts);

  const failures: ContaError[] = [];
  const note = (error: unknown): undefined => {
    const isFinal = error instanceof UsageError || error instanceof DiskError;
    if (isFinal || !(error instanceof ContaError)) throw error;
    failures.push(error);
  };
  if (origins.entryPoints.length > 0 || !origins.sourceOf) {
    const { fetchBlob } = await import("./fetch_blob.ts");
    const content = await fetchBlob(context, await context.indexes(), reference, form).catch(note);
    if (content) return content;
  }
  const source = origins.sourceOf?.(reference.hex);
  const object = source && await (await import("./download_once.ts"))
    .downloadPinned(context.settings, context, source, reference.hex).catch(note);
  if (object) {
    origins.fetched?.fromUrl.add(reference.hex);
    return await openPlainFile(object, cache.receipts);
  }

  if (origins.sourceOf) throw notInProject(context, reference, [...found, ...failures]);
  if (found.length === 0) throw failures[0];
  const Failure = [...found, ...failures].every(isNo) ? NotListedError : ContaError;
  throw new Failure(
    `no repository gave ${reference.hex}:${linesOf(found)}\n${failures[0].message}`,
  );
}

/** The object, or why each repository did not give it. */
async function fromStores(
  context: MissContext,
  reference: Reference,
): Promise<CachedObject | SourceError[]> {
  const { finder, origins } = context;
  if (!finder) return [];
  const { fromRepositories } = await import("./repositories.ts");
  return await fromRepositories(context, finder, origins, reference);
}

function notInProject(
  { offline }: MissContext,
  reference: Reference,
  failures: readonly ContaError[],
): ContaError {
  const what = `cannot get ${formatReference(reference)}:${linesOf(failures)}`;
  if (failures.length === 0) {
    return new ContaError(
      `${what} it is not cached, and the project has no store. Name one with "conta store add".`,
    );
  }
  if (failures.every(isNo)) return new NotListedError(`${what}\n${NOT_PUSHED}`);
  if (offline) return new ContaError(`${what}\nRun the command once while online.`);
  if (failures.every((failure) => isNo(failure) || failure instanceof DamagedCopyError)) {
    return new NoGoodCopyError(`${what}\n${DAMAGED}`);
  }
  const isDamaged = failures.some((failure) => failure instanceof DamagedCopyError);
  return new ContaError(`${what}\n${isDamaged ? DAMAGED : "Mend that, or try again later."}`);
}

/** Whether the source answered, and said that it has no such thing. */
function isNo(failure: ContaError): boolean {
  return failure instanceof NotListedError ||
    (failure instanceof SourceError && isNotFound(failure));
}

function linesOf(failures: readonly Error[]): string {
  return indented(failures.flatMap(({ message }) => message.split("\n")));
}
