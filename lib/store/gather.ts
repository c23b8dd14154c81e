// Many small pushes leave many small bundles, each of which would cost a reader a request. So a merge
// copies their files into one. The old bundles stay, since a reader or a recipe may still name them.
import { type Backend, readSpan } from "../backends/backend.ts";
import { mapAhead } from "../base/concurrency.ts";
import { DataError, ignore } from "../base/errors.ts";
import { type Entry, hasRecipe } from "../formats/bundles/catalogue.ts";
import { decodeAndCheck } from "../formats/bundles/piece.ts";
import { BundleWriter, type Sink } from "./bundle_writer.ts";
import { bundlePath } from "./layout.ts";
import { placeKey } from "./merge.ts";
import type { OpenCatalogue } from "./open_catalogue.ts";

const SMALL_BUNDLE_BYTES = 1024 * 1024;
/** With fewer, the copies would cost more than the requests. The upper limits keep a push short. */
const FEWEST_BUNDLES = 8;
const MOST_BUNDLES = 64;
const LARGEST_CATALOGUE = 1024 * 1024;

/** The entries at their new places, by the `placeKey` of the old. */
export async function gatherSmallBundles(
  backend: Backend,
  catalogues: readonly OpenCatalogue[],
  sink: Sink,
): Promise<Map<string, Entry>> {
  const few = catalogues.filter(({ decodedSize }) => decodedSize <= LARGEST_CATALOGUE);
  const entries = (await Promise.all(few.map((each) => each.entries()))).flat()
    .filter((entry) => !hasRecipe(entry) && entry.piece.bundle.size < SMALL_BUNDLE_BYTES);
  const groups = [...Map.groupBy(entries, ({ piece }) => piece.bundle.name).values()];
  const moved = new Map<string, Entry>();
  if (groups.length < FEWEST_BUNDLES) return moved;

  async function read(group: Entry[]): Promise<{ group: Entry[]; bytes?: Buffer<ArrayBuffer> }> {
    const { bundle } = group[0].piece;
    const reading = readSpan(backend, bundlePath(bundle), { start: 0, end: bundle.size });
    return { group, bytes: await reading.catch(ignore(DataError)) };
  }
  await using writer = new BundleWriter(sink);
  for await (const { group, bytes } of mapAhead(groups.slice(0, MOST_BUNDLES), 8, read)) {
    for (const entry of group.sort((a, b) => a.piece.start - b.piece.start)) {
      const { piece, kind } = entry;
      const stored = bytes?.subarray(piece.start, piece.end);
      if (!stored || !await decodeAndCheck(piece, stored).catch(ignore(DataError))) continue;
      const role = kind === "executable" ? kind : "file";
      moved.set(placeKey(entry), { ...entry, piece: await writer.append(piece, role, stored) });
    }
  }
  await writer.finish();
  return moved;
}
