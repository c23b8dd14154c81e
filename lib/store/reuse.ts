// Which pieces of a file's earlier versions a new one may build on.
import { readSpan } from "../backends/backend.ts";
import { mapUntilFailure } from "../base/concurrency.ts";
import { DataError, ignore } from "../base/errors.ts";
import { type Entry, hasRecipe } from "../formats/bundles/catalogue.ts";
import { type Bundle, decodeAndCheck, type Piece, storedBytes } from "../formats/bundles/piece.ts";
import { parseRecipe } from "../formats/bundles/recipe.ts";
import type { Catalogues } from "./catalogues.ts";
import { type Checks, namedByHash, type StoredFile } from "./checks.ts";
import { bundlePath } from "./layout.ts";
import { worthJoining } from "./tiers.ts";

/** A bundle from which a file takes this much is worth its request. */
const THIN_BYTES = 2 * 1024 * 1024;

export function storedBundle(bundle: Bundle): StoredFile {
  return namedByHash(bundlePath(bundle), bundle.size);
}

/** Those of the first of `versions` that is there, by hash. */
export async function reusablePieces(
  catalogues: Catalogues,
  checks: Checks,
  versions: readonly string[],
): Promise<Map<string, Piece>> {
  // Rot in these would spread to the new version. A folder is cheap to read, so it is read each time.
  const scrutiny = checks.backend.url.protocol === "file:" ? "read" : "rely";
  const found = await catalogues.lookUp(new Set(versions));
  for (const entry of versions.flatMap((hash) => found.get(hash) ?? []).filter(hasRecipe)) {
    const pieces = await piecesOf(checks, entry).catch(ignore(DataError));
    if (!pieces) continue;
    const sound = await mapUntilFailure(
      withoutThin([...Map.groupBy(pieces, ({ bundle }) => bundle.name).values()]),
      4,
      async (group) => await checks.isSound(storedBundle(group[0].bundle), scrutiny) ? group : [],
    );
    return new Map(sound.flat().map((piece) => [piece.hash, piece]));
  }
  return new Map();
}

/** Each edit leaves a few pieces in a bundle of its own. Storing them again keeps a file from scattering. */
function withoutThin(groups: readonly Piece[][]): Piece[][] {
  const thin = groups.filter((group) => storedBytes(group) < THIN_BYTES);
  const joined = new Set(worthJoining(thin, storedBytes));
  return groups.filter((group) => !joined.has(group));
}

async function piecesOf({ backend }: Checks, { piece }: Entry): Promise<Piece[] | undefined> {
  const stored = await readSpan(backend, bundlePath(piece.bundle), piece);
  return stored && parseRecipe(await decodeAndCheck(piece, stored)).pieces;
}
