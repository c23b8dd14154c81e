// The list of a store's catalogues, for readers who cannot list a folder.
import { type Backend, blameFile, readSmall, type Seen } from "../backends/backend.ts";
import { sleep } from "../base/concurrency.ts";
import { ContaError, DataError, ignore } from "../base/errors.ts";
import {
  type CatalogueFiles,
  DOCUMENT_LIMIT,
  formatList,
  parseList,
} from "../formats/bundles/documents.ts";
import type { Catalogues } from "./catalogues.ts";
import { DOCUMENT, LIST } from "./layout.ts";

/** Each round that is lost means that another writer has got further. */
const ROUNDS = 30;
const SAME_TIMES = 4;

export interface SeenList {
  seen: Seen | undefined;
  /** Undefined if there is no list, or it is damaged. */
  files: CatalogueFiles | undefined;
}

export async function readList(backend: Backend): Promise<SeenList> {
  const seen = await readSmall(backend, LIST, DOCUMENT_LIMIT).catch(blameFile)
    .catch(ignore(DataError));
  return { seen, files: seen && parseList(seen.bytes.toString()) };
}

/**
 * Returns once the list has been seen to name just the live catalogues. A writer whose listing was
 * out of date finds that out by its next one, so this needs no conditional write. `latest` is the
 * list as `catalogues` last read it.
 */
export async function publishList(catalogues: Catalogues, latest: () => SeenList): Promise<void> {
  const served: string[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const live = new Map((await catalogues.live()).map(({ name, size }) => [name, size]));
    const { seen, files = [] } = latest();
    // Others may be able to read one that this writer cannot.
    for (const [name, size] of files) {
      if (catalogues.damaged.has(name) && catalogues.files.get(name) === size) live.set(name, size);
    }
    const bytes = formatList(live);
    if (seen ? seen.bytes.equals(bytes) : live.size === 0) return;
    // No other writer explains the same wrong list so many times in a row.
    served.push(`${seen?.bytes}`);
    if (served.length > SAME_TIMES && new Set(served.slice(-SAME_TIMES - 1)).size === 1) break;
    await catalogues.backend.replace(LIST, { ...DOCUMENT, bytes }, seen);
    await sleep(Math.random() * 20 * round);
    catalogues.forget();
  }
  throw new ContaError(
    `the store does not serve ${LIST} as it was written: others keep changing it, or a cache in ` +
      `front of the store is stale. Try again later.`,
  );
}
