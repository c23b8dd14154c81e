// The marker tells a store from an empty mount point, or from a host that answers every URL alike.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Backend, readSmall, uploadOf } from "../backends/backend.ts";
import { ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { lstatIfAny, statIfAny } from "../disk/open_file.ts";
import { DOCUMENT_LIMIT, formatMarker, parseMarker } from "../formats/bundles/documents.ts";
import { recogniseImpostor } from "../net/diagnosis.ts";
import { urlBelow } from "../net/location.ts";
import { NotServedError, SourceError } from "../net/transport.ts";
import { BUNDLES, CATALOGUES, DOCUMENT, LIST, MARKER, NOTES, OBJECTS, OWN } from "./layout.ts";

/** With no id, there is a file of that name and it is damaged. */
export async function readMarker(backend: Backend): Promise<{ id?: string } | undefined> {
  const seen = await readSmall(backend, MARKER, DOCUMENT_LIMIT);
  if (!seen) return undefined;
  const url = urlBelow(backend.url, MARKER);
  const impostor = recogniseImpostor(seen.bytes, url);
  if (impostor) throw new SourceError(url, "permanent", impostor);
  return { id: parseMarker(seen.bytes.toString()) };
}

/** Resolves to the id, which is another writer's if that one came first. */
export async function writeMarker(backend: Backend, isDamaged: boolean): Promise<string> {
  const bytes = formatMarker(crypto.getRandomValues(new Uint8Array(16)).toHex());
  await backend.create(MARKER, uploadOf(bytes, DOCUMENT), isDamaged);
  const id = (await readMarker(backend))?.id;
  if (id) return id;
  throw new NotServedError(urlBelow(backend.url, MARKER));
}

/** Whether a folder has anything of a store's. One that has not may be a share that is not mounted. */
export function isBareFolder(url: URL): boolean {
  return url.protocol === "file:" &&
    ![OWN, OBJECTS].some((name) => statIfAny(join(fileURLToPath(url), name)));
}

/** Whoever can write to the folder, by a commit too, could otherwise choose where a push writes. */
export function refuseLinksIn(url: URL): void {
  if (url.protocol !== "file:") return;
  const link = [OWN, MARKER, LIST, BUNDLES, CATALOGUES, NOTES]
    .map((name) => join(fileURLToPath(url), name))
    .find((path) => lstatIfAny(path)?.isSymbolicLink());
  if (link) throw new ContaError(`${quote(link)} is a link, which a store may not hold: remove it`);
}
